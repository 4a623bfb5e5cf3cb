"""The default model: a location, a scale, and MCD on what they leave."""

from dataclasses import dataclass, replace

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.models.base import ConditionalDensity
from dodensity.models.learners import (
    GAUSSIAN,
    Smooth,
    Spread,
    Stack,
    fit_smooth,
    fit_spread,
    fit_stack,
)
from dodensity.models.mcd.contrast import N_BINS, Contrast, rank_bins
from dodensity.models.mcd.marginal import Marginal
from dodensity.models.transform import Scored


class MCD(ConditionalDensity):
    """Conditional densities by Marginal Contrastive Discrimination on a pivot.

    A classifier that tells true pairs (z, u) from mismatched ones has the odds p(u | z) / p(u).
    Here u = (y - m(z)) / s(z), for a fitted location m and scale s, so the classifier only has
    to learn changes of shape. Point masses, counts, bounds and long tails are found in the data.

    Parameters
    ----------
    learning_rate
        The step size of the classifier's boosted trees.
    random_state
        Fixes the validation splits and the breaking of ties.

    References
    ----------
    Ndiaye, Meziani and Olteanu, "Learning Counterfactual Densities via Marginal Contrastive
    Discrimination".

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 3))
    >>> model = MCD().fit(X, 2 * X[:, 0] + rng.normal(size=1000))
    >>> model.quantile([[1, 0, 0]], [[0.16, 0.5, 0.84]]).round()
    array([[1., 2., 3.]])
    """

    def __init__(self, *, learning_rate: float = 0.25, random_state: int | None = 0) -> None:
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _fit_scores(self, scored: Scored, rng: Rng) -> "Pivot":
        scores, sample = scored.scores, scored.design.sample
        # Residuals are held-out ones throughout: fitted ones would make every law too narrow.
        scale, spreads = scored.spread, scored.held_out_spreads
        location, centres = fit_stack(sample, scores, GAUSSIAN, *_reweighted(scored), rng)
        if centres is not scored.held_out:
            scale, spreads = fit_spread(scored.design, scores - centres)
        pivots = (scores - centres) / spreads
        marginal = Marginal.fit(pivots, sample.weights)
        atoms = location.smooth.basis.atoms(sample.X)
        features = _contrast_features(location, atoms, location.predict(atoms))
        contrast = Contrast.fit(
            replace(sample, X=features), marginal.cdf(pivots), self.learning_rate, rng
        )
        return Pivot(location, scale, marginal, contrast)


def _reweighted(scored: Scored) -> tuple[Smooth, Array]:
    """The smooth location, refitted to trust quiet rows more if that costs nothing elsewhere."""
    spreads = scored.held_out_spreads
    if np.log(spreads).std() > 0.25:
        precision = 1 / (spreads**2 + 0.2 * np.median(spreads) ** 2)
        precision /= precision.mean()
        smooth, held_out = fit_smooth(scored.design, scored.scores, GAUSSIAN, precision=precision)
        losses = (scored.scores - [held_out, scored.held_out]) ** 2 @ scored.design.sample.weights
        if losses[0] < 1.02 * losses[1]:
            return smooth, held_out
    return scored.smooth, scored.held_out


def _contrast_features(location: Stack, atoms: Array, centres: Array) -> Array:
    return np.vstack([atoms[: len(location.smooth.basis.columns)], centres]).T


@dataclass(frozen=True)
class Pivot:
    location: Stack
    scale: Spread
    marginal: Marginal
    contrast: Contrast | None

    def at(self, X: Array) -> "PivotLaws":
        atoms = self.location.smooth.basis.atoms(X)
        centres, bins = self.location.predict(atoms), None
        if self.contrast:
            bins = self.contrast.bin_probabilities(
                _contrast_features(self.location, atoms, centres)
            )
        return PivotLaws(centres[:, None], self.scale.predict(atoms)[:, None], self.marginal, bins)


@dataclass(frozen=True)
class PivotLaws:
    centres: Array
    spreads: Array
    marginal: Marginal
    bins: Array | None  # each row's probabilities of the marginal's equal-mass bins

    def cdf(self, y: Array) -> Array:
        ranks = self.marginal.cdf((y - self.centres) / self.spreads)
        if self.bins is None:
            return ranks
        ranks *= N_BINS * (1 - 1e-12)
        k = ranks.astype(np.intp)
        ranks -= k
        k += N_BINS * np.arange(len(k))[:, None]
        ranks *= self.bins.take(k)
        return ranks + (self.bins.cumsum(1) - self.bins).take(k)

    def logpdf(self, y: Array) -> Array:
        u = (y - self.centres) / self.spreads
        logpdf = self.marginal.logpdf(u) - np.log(self.spreads)
        if self.bins is None:
            return logpdf
        return logpdf + np.log(N_BINS * _pick(self.bins, rank_bins(self.marginal.cdf(u))))

    def quantile(self, p: Array) -> Array:
        if self.bins is not None:
            through = self.bins.cumsum(1)
            k = sum((p > through[:, [j]] for j in range(N_BINS - 1)), np.zeros(p.shape, np.intp))
            p = (k + 1 - (_pick(through, k) - p) / _pick(self.bins, k)) / N_BINS
        return self.centres + self.spreads * self.marginal.quantile(p)


def _pick(table: Array, bins: Array) -> Array:
    return table.take(bins + N_BINS * np.arange(len(table))[:, None])
