"""The propensity where a few clusters are assigned whole.

The flexible learner would fit noise in so few assignments, and cross-fitting would turn that noise
into weights that unbalance the arms. A logistic regression on all clusters does the opposite: it
evens out the imbalance that they really have, by chance or not (Hirano, Imbens and Ridder 2003).
It sees no outcome of the rows that it scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from dodensity.arrays import Array, effective_size
from dodensity.data.rows import Rows
from dodensity.models.scaling import Scaling

_FEW_CLUSTERS = 100
_MAX_REFITS = 6
_LOG_ODDS_VARIANCE = np.pi**2 / 3  # the prior: the columns matter about as much as chance does


def has_few_assignments(rows: Rows) -> bool:
    """Whether each cluster has one arm, and they are few."""
    units, codes = rows.subunits, rows.treatment.arms.codes
    if rows.schema.subcluster is None or rows.sites is not None:
        return False
    n_units = units.max() + 1
    return bool(n_units <= _FEW_CLUSTERS and len(np.unique(codes * n_units + units)) == n_units)


@dataclass(frozen=True)
class ClusterLogit:
    """A ridge logistic regression, in which the rows count for as much as their clusters."""

    scaling: Scaling
    prior_scales: Array  # of the slopes
    fitted: LogisticRegression

    @classmethod
    def fit(cls, rows: Rows, X: Array) -> Self:
        """A slope that outgrows its prior gets a wider one, as if that prior had heavy tails.

        Otherwise a column that all but decides the arm would hide its lack of overlap.
        """
        n_effective = effective_size(np.bincount(rows.subunits, rows.weights))
        scaling, weights = Scaling.of(X), rows.weights * n_effective / rows.weights.sum()
        X, codes = scaling(X), rows.treatment.arms.codes
        wanted = np.full(X.shape[1], np.sqrt(_LOG_ODDS_VARIANCE / X.shape[1]))
        for _ in range(_MAX_REFITS):
            scales = wanted
            fitted = LogisticRegression(max_iter=1000).fit(X * scales, codes, sample_weight=weights)
            wanted = scales * np.maximum(np.abs(fitted.coef_).max(0), 1)
            if (wanted < 1.1 * scales).all():
                break
        return cls(scaling, scales, fitted)

    def predict_proba(self, X: Array) -> Array:
        return self.fitted.predict_proba(self.scaling(X) * self.prior_scales)
