"""The default model: a location, a scale, and MCD on the standardised residual, or pivot."""

from dataclasses import dataclass, replace

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.learners.basis import Basis
from dodensity.models.base import ConditionalDensity
from dodensity.models.cells import Histograms
from dodensity.models.location_scale import fit_location_scale
from dodensity.models.mcd.contrast import N_BINS, Contrast
from dodensity.models.mcd.reference import Modes, OneMode
from dodensity.models.shifted import Shifted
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
    >>> import numpy as np, dodensity as dd
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 3))
    >>> model = dd.models.MCD().fit(X, 2 * X[:, 0] + rng.normal(size=1000))
    >>> model.quantile([[1, 0, 0]], [[0.16, 0.5, 0.84]]).round()
    array([[1., 2., 3.]])
    """

    def __init__(self, *, learning_rate: float = 0.25, random_state: int | None = 0) -> None:
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _fit_scores(self, scored: Scored, rng: Rng) -> Pivot:
        return fit_pivot(scored, rng, self.learning_rate)


def fit_pivot(scored: Scored, rng: Rng, learning_rate: float = 0.25) -> Pivot:
    scores, sample = scored.scores, scored.design.sample
    start, basis = fit_location_scale(scored, rng), scored.design.basis
    single = OneMode.fit(start, scores, sample.weights)
    reference, laws = Modes.fit(scored.design, start, scores, single[1], rng) or single
    features = _contrast_features(basis.linear(sample.X), reference.at(sample.X))
    ranks = laws.cdf(scores[:, None])[:, 0]
    kept = [*scored.design.treatments, *basis.curves, features.shape[1] - 1]
    contrast = Contrast.fit(replace(sample, X=features), ranks, kept, learning_rate, rng)
    return Pivot(basis, reference, contrast)


def _contrast_features(linear: Array, laws: Shifted) -> Array:
    return np.hstack([linear.T, (laws.shares * laws.centres).sum(0)])


@dataclass(frozen=True)
class Pivot:
    """The fitted model: a reference distribution, and the classifier that reshapes it, if any."""

    basis: Basis
    reference: OneMode | Modes
    contrast: Contrast | None

    def at(self, X: Array) -> Shifted | Contrasted:
        laws = self.reference.at(X)
        if self.contrast is None:
            return laws
        bins = self.contrast.bin_probabilities(_contrast_features(self.basis.linear(X), laws))
        return Contrasted(laws, Histograms(bins))


@dataclass(frozen=True)
class Contrasted:
    """The reference density times the density of the outcome's rank under it."""

    reference: Shifted
    bins: Histograms  # of the outcome's rank under the reference

    def cdf(self, y: Array) -> Array:
        return self.bins.cdf(self._positions(y))

    def logpdf(self, y: Array) -> Array:
        return self.reference.logpdf(y) + self.bins.log_density(self._positions(y)) + np.log(N_BINS)

    def quantile(self, p: Array) -> Array:
        return self.reference.quantile(self.bins.quantile(p) / N_BINS)

    def _positions(self, y: Array) -> Array:
        ranks = self.reference.cdf(y)
        ranks *= N_BINS * (1 - 1e-12)
        return ranks
