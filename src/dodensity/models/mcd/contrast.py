"""The classifier of MCD, trained against every mismatched pair at once.

The outcome's rank under the reference distribution is cut into equal bins. Telling a row's true bin
from all others is then a multinomial logit with log-odds g(z) . phi(bin). Gradient boosting
(Friedman, 2001) learns g, and phi is a fixed spline basis.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.interpolate import BSpline

from dodensity.arrays import Array, Rng, scattered
from dodensity.learners import TrainingSet
from dodensity.learners.selection import negligible_z2
from dodensity.learners.stack import is_significant_gain
from dodensity.learners.trees import boost, lightgbm, raw_scores, screened, tree_settings

N_BINS = 64
_N_SPLINES = 8
_MIN_ROWS = 100
_MAX_ROWS = 20_000
_PATIENCE = 4
_LARGE_Z2, _LEAST_DEVIANCE = 9, 25


def _splines() -> Array:
    """Splines x bins: orthonormal, and orthogonal to a constant."""
    knots = np.r_[0, 0, np.linspace(0, 1, _N_SPLINES), 1, 1]
    ranks = (np.arange(N_BINS) + 0.5) / N_BINS
    raw = BSpline.design_matrix(ranks, knots, 2).toarray()
    # Rotated to follow cosines, so that a broad change of shape needs few of them.
    cosines = np.cos(np.pi * ranks[:, None] * np.arange(_N_SPLINES + 1))
    basis, triangle = np.linalg.qr(raw @ np.linalg.lstsq(raw, cosines)[0])
    return (basis * np.sign(np.diag(triangle))).T[1:] * np.sqrt(N_BINS)


_PHI = _splines()


def rank_bins(ranks: Array) -> Array:
    return np.minimum((ranks * N_BINS).astype(np.intp), N_BINS - 1)


def _bin_probabilities(g: Array) -> Array:
    odds = g @ _PHI.astype(g.dtype)
    odds -= odds.max(1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(1, keepdims=True)
    return odds


def _gains(g: Array, bins: Array) -> Array:
    """Each row's log-likelihood, less that of equally likely bins."""
    own = _bin_probabilities(g.astype(np.float32))[np.arange(len(g)), bins]
    return np.log(N_BINS * own.astype(float) + 1e-300)


def _may_differ(X: Array, bins: Array) -> bool:
    """Whether the ranks' shape clearly depends on a column, or on its distance from its mean.

    It is a screen that spares most fits the trees. A gain that their held-out test could confirm
    is several times the deviance asked for here.
    """
    centred = (X - X.mean(0)).astype(np.float32)
    columns = np.hstack([np.sign(centred), np.abs(centred)])
    columns -= columns.mean(0)
    sums = _PHI.astype(np.float32)[:, bins] @ columns
    z2 = sums**2 / (np.einsum("ij,ij->j", columns, columns) + 1e-6)
    return bool(np.maximum(z2 - _LARGE_Z2, 0).sum() > _LEAST_DEVIANCE - _LARGE_Z2)


@dataclass(frozen=True)
class Contrast:
    booster: lightgbm.Booster
    columns: Array

    @classmethod
    def fit(
        cls, sample: TrainingSet, ranks: Array, kept: list[int], learning_rate: float, rng: Rng
    ) -> Self | None:
        """None if no column clearly predicts the ranks. `kept` ones are never screened out."""
        some = scattered(len(ranks), _MAX_ROWS)
        sample, ranks = sample.take(some), ranks[some]
        held, bins = sample.split(5, rng) == 0, rank_bins(ranks)
        if len(ranks) < _MIN_ROWS or held.mean() > 0.5 or not _may_differ(sample.X, bins):
            return None
        weights = sample.weights / sample.weights.mean()
        own, own_weights = _PHI.T[bins[~held]], weights[~held, None]
        moments = np.vstack([_PHI, _PHI**2]).T.astype(np.float32)

        def objective(g: Array, _: Any) -> tuple[Array, Array]:
            mean, square = np.hsplit(_bin_probabilities(g.astype(np.float32)) @ moments, 2)
            # A heuristic floor against overshooting, since a diagonal Hessian omits cross terms.
            return (mean - own) * own_weights, np.maximum(square - mean**2, 0.3) * own_weights

        def gains(g: Array) -> Array:
            return weights[held] * _gains(g, bins[held])

        settings = tree_settings(
            rng,
            objective="none",
            num_class=_N_SPLINES,
            learning_rate=learning_rate,
            num_leaves=6,
            min_gain_to_split=7.0,
        )
        columns = screened(sample.X.T, ranks, ~held, kept)
        features = sample.X[:, columns].astype(np.float32)
        training = lightgbm.Dataset(features[~held], bins[~held], params=settings)
        validation = training.create_valid(features[held], bins[held], params=settings)
        least_gain = negligible_z2(len(ranks)) / 2 * held.mean()
        grown = boost(
            settings,
            training,
            validation,
            lambda g: gains(g).sum(),
            least_gain,
            _PATIENCE,
            objective,
        )
        if grown is None or not is_significant_gain(gains(grown[1]), sample.units[held]):
            return None
        return cls(grown[0], columns)

    def bin_probabilities(self, X: Array) -> Array:
        """Rows x bins."""
        return _bin_probabilities(self._g(X))

    def _g(self, X: Array) -> Array:
        return raw_scores(self.booster, X[:, self.columns].astype(np.float32))
