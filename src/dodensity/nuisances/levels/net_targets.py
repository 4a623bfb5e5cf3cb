"""The treatment and the outcomes as numbers, with the other columns partialled out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from dodensity.arrays import WIDE_CHUNK_ROWS, Array, chunks
from dodensity.data.rows import Rows, Schema
from dodensity.models.scaling import Scaling
from dodensity.nuisances.levels.effects import level_means

_MAX_CELLS = 10_000_000  # of the design from which the slopes are found
_REDUNDANT_CORRELATION = 0.99  # above which normal scores add nothing to the values

Scale = tuple[int, Array, Array]  # a column, some of its values, and their scores


@dataclass(frozen=True)
class NetTargets:
    """Called on rows, it gives the residuals of ridge regressions, within sites if there are any.

    The first `n_treatment` targets describe the treatment, and are regressed on the confounders.
    The others are outcomes, and are regressed on the treatment too.
    """

    schema: Schema
    scales: list[Scale]
    names: list[str]
    n_treatment: int
    scaling: Scaling | None = None
    slopes: Array | None = None  # (the treatment's columns, then the design's) x targets

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        treatment = rows.treatment
        names = [f"share in arm {treatment.arms.label(k)}" for k in range(1, len(treatment.arms))]
        names += [f"mean {name}" for name in treatment.dose_names]
        names += ["share with an outcome"] * bool(rows.schema.counts.missing_outcomes)
        n_before = len(names)
        names += [f"mean {name}" for name in rows.roles.outcomes]
        columns = _columns(rows)
        scales = [(j, *own) for j, column in enumerate(columns.T) for own in _scales(column)]
        sources = [j for j, _, _ in scales]
        names = [
            names[j].replace("mean", "rank of", j in sources[:k]) for k, j in enumerate(sources)
        ]
        net = cls(rows.schema, scales, names, sum(j < n_before for j in sources))

        sites = np.zeros(len(rows)) if rows.sites is None else rows.sites
        most = _MAX_CELLS // (len(rows.encoder.owners()) + 1)
        index = np.argsort(sites, kind="stable")[:most]  # whole sites
        net = replace(net, scaling=Scaling.of(rows.design(index)))
        targets = net._scored(columns[index])
        X, first = net._predictors(rows, index, targets), net.n_treatment
        slopes = np.zeros((X.shape[1], len(scales)))
        sites, weights = np.unique(sites[index], return_inverse=True)[1], rows.weights[index]
        slopes[first:, :first] = _within_slopes(sites, weights, X[:, first:], targets[:, :first], 0)
        if (seen := rows.observed[index]).any():
            own = (sites[seen], weights[seen], X[seen], targets[seen, first:])
            slopes[:, first:] = _within_slopes(*own, first)
        return replace(net, slopes=slopes)

    def __call__(self, rows: Rows) -> Array:
        """Rows x targets, with NaN for a missing outcome."""
        assert self.slopes is not None
        targets = self._scored(_columns(rows))
        for part in chunks(len(rows), WIDE_CHUNK_ROWS):
            index = np.arange(len(rows))[part]
            targets[part] -= self._predictors(rows, index, targets[part]) @ self.slopes
        return targets

    def _scored(self, columns: Array) -> Array:
        return np.column_stack([np.interp(columns[:, j], x, y) for j, x, y in self.scales])

    def _predictors(self, rows: Rows, index: Array, targets: Array) -> Array:
        assert self.scaling is not None
        return np.c_[targets[:, : self.n_treatment], self.scaling(rows.design(index))]


def _columns(rows: Rows) -> Array:
    treatment = rows.treatment
    arms = treatment.arms.indicators(treatment.arms.codes)[:, 1:]
    observed = [rows.observed] * bool(rows.schema.counts.missing_outcomes)
    return np.column_stack([arms, treatment.doses, *observed, rows.outcomes])


def _scales(column: Array) -> list[tuple[Array, Array]]:
    """Maps to the winsorised standard scores, and to the normal scores if those differ.

    Both are offered, since a site's effect on the column may be additive or multiplicative.
    """
    known = np.sort(column[~np.isnan(column)])
    low, high = np.quantile(known, [0.01, 0.99])
    margin = high - low or np.inf
    ends = np.clip(known[[0, -1]], low - margin, high + margin)
    winsorised = np.clip(known, *ends)
    scales = [(ends, (ends - winsorised.mean()) / winsorised.std())]
    knots = np.unique(np.quantile(known, np.linspace(0, 1, 101)))
    ranks = (known.searchsorted(knots) + known.searchsorted(knots, "right")) / 2
    scores = ndtri(np.clip(ranks / len(known), 0.002, 0.998))
    if np.corrcoef(winsorised, np.interp(known, knots, scores))[0, 1] < _REDUNDANT_CORRELATION:
        scales.append((knots, scores))
    return scales


def _within_slopes(sites: Array, weights: Array, X: Array, targets: Array, n_free: int) -> Array:
    """Ridge slopes within sites, under a prior that the columns explain about half the variance."""
    weights = weights / weights.mean()
    X = X - level_means(sites, weights, X)[sites]
    penalties = np.where(np.arange(X.shape[1]) < n_free, 1e-3, X.shape[1])
    return np.linalg.solve(X.T * weights @ X + np.diag(penalties), X.T * weights @ targets)
