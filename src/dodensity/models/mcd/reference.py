"""The reference distributions that the default model's classifier corrects."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.learners import Design, Spread, Stack
from dodensity.learners.stack import is_significant_gain
from dodensity.models.cells import CellLaws
from dodensity.models.experts import Mixture, fit_mixture
from dodensity.models.location_scale import LocationScale
from dodensity.models.marginal import fit_marginal
from dodensity.models.shifted import Shifted

_MAX_MODES = 4
_MIN_GROUP = 60


@dataclass(frozen=True)
class OneMode:
    """A location-scale model, with a kernel density estimate of the standardised residuals."""

    location: Stack
    scale: Spread
    noise: CellLaws

    @classmethod
    def fit(cls, start: LocationScale, scores: Array, weights: Array) -> tuple[Self, Shifted]:
        """The model, and its held-out laws for the training rows."""
        noise = fit_marginal((scores - start.centres) / start.spreads, weights)
        model = cls(start.location, start.scale, noise)
        return model, model._laws(start.centres, start.spreads)

    def at(self, X: Array) -> Shifted:
        smooth, log_ratio = self.location.smooth, self.scale.log_ratio
        atoms = smooth.basis.atoms(X, smooth.needed | (log_ratio or smooth).needed)
        return self._laws(self.location.predict(atoms), self.scale.predict(atoms))

    def _laws(self, centres: Array, spreads: Array) -> Shifted:
        shares = np.ones((1, len(centres), 1))
        return Shifted(shares, centres[None, :, None], spreads[None, :, None], self.noise)


@dataclass(frozen=True)
class Modes:
    """A mixture of experts whose components share one kernel estimate of the noise."""

    mixture: Mixture
    noise: CellLaws

    @classmethod
    def fit(
        cls, design: Design, start: LocationScale, scores: Array, one_mode: Shifted, rng: Rng
    ) -> tuple[Self, Shifted] | None:
        """None unless the mixture's penalised likelihood is clearly above that of `one_mode`."""
        sample = design.sample
        if not _may_have_modes(design, start, scores):
            return None
        mixture, data, fit = fit_mixture(design, scores[None], [start], _MAX_MODES, 1, rng)
        experts = mixture.experts
        means = experts.means(data.features) + scores - data.Y  # as if held out
        parts = (experts.log_shares(data.features), means, data.scales)
        drawn = (fit.memberships.cumsum(0)[:-1] < rng.random(len(scores))).sum(0)
        residuals = (scores - means[drawn, 0, np.arange(len(scores))]) / data.scales[0]
        model = cls(mixture, fit_marginal(residuals / experts.roots[drawn, 0, 0], sample.weights))
        laws = model._laws(*parts)
        gains = (laws.logpdf(scores[:, None]) - one_mode.logpdf(scores[:, None]))[:, 0]
        gains -= 1.5 * fit.n_parameters / data.weights.sum()
        return (model, laws) if is_significant_gain(sample.weights * gains, sample.units) else None

    def at(self, X: Array) -> Shifted:
        return self._laws(*self.mixture.at(X))

    def _laws(self, log_shares: Array, means: Array, scales: Array) -> Shifted:
        spreads = self.mixture.experts.roots * scales[0][:, None]
        return Shifted(np.exp(log_shares)[..., None], means.mT, spreads, self.noise)


def _may_have_modes(design: Design, start: LocationScale, scores: Array) -> bool:
    """Whether the residuals are flatter than a normal in some group of rows.

    It is a heuristic screen that spares most fits the mixture. Kurtosis less squared skewness is 3
    for a normal, and at least 1, which only two points reach (Pearson, 1916).
    """
    residuals = np.clip((scores - start.centres) / start.spreads, -4, 4)
    # Modes that are far apart and equally likely show as the widest spreads.
    groups = [np.ones(len(residuals), bool), start.spreads > np.quantile(start.spreads, 5 / 6)]
    for column in (*design.atoms[design.treatments], start.spreads, start.centres):
        low, high = np.quantile(column, [1 / 3, 2 / 3])
        groups += [column <= low, column >= high, column > high]
    for group in (residuals[group] for group in groups if group.sum() >= _MIN_GROUP):
        z = (group - group.mean()) / (group.std() + 1e-12)
        if np.mean(z**4) - np.mean(z**3) ** 2 < min(2.6, 3 - 2.5 * np.sqrt(24 / len(z))):
            return True
    return False
