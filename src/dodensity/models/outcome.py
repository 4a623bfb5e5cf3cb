"""Point masses, rounding and bounds, wrapped around any model of a continuous outcome.

Throughout the models, a *score* is the outcome after its ties are broken at random and it is put on
a standardised scale. *Laws* are its conditional distributions at some rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from dodensity.arrays import Array, Rng
from dodensity.data.support import Support
from dodensity.learners import Classes, Smooth, TrainingSet
from dodensity.models import cells
from dodensity.models.transform import Scored, Transform, choose_scale

_LARGE_MASS = 0.3  # the share of rows from which a discrete value gets its own classifier
_MIN_COUNT = 5  # heuristic: with so many rows at its ends, an outcome is taken to stop there
_MEAN_CELLS = 96


class Laws(Protocol):
    """One distribution per row. Arguments are 2-D, and broadcast against the rows."""

    def cdf(self, y: Array) -> Array: ...
    def logpdf(self, y: Array) -> Array: ...
    def quantile(self, p: Array) -> Array: ...


class ScoreModel(Protocol):
    def at(self, X: Array) -> Laws: ...


@dataclass(frozen=True)
class Rescaled:
    """A model of scores, with the transform that it chose in place of the given one."""

    transform: Transform
    model: ScoreModel


FitScores = Callable[[Scored, Rng], ScoreModel | Rescaled]


@dataclass(frozen=True)
class Rounding:
    """An outcome seen as a continuous latent variable, rounded to the values that it can take."""

    support: Support
    levels: Array | None  # all possible values, if the sample shows that there are no others
    bounds: tuple[float, float]

    @classmethod
    def of(cls, support: Support, masses: Array) -> Self:
        rest = ~np.isin(support.values, masses)
        if support.discrete and (not support.step or support.counts.min() >= _MIN_COUNT):
            values = support.values[rest]
            return cls(support, values, (values[0], values[-1]))
        low, high = support.low, support.high
        lower, upper = (0.0 if low >= 0 else -np.inf), (0.0 if high <= 0 else np.inf)
        if low >= 0 and high <= 1:
            upper = 1.0
        if support.counts[0] >= _MIN_COUNT and low in support.masses:
            lower = low + support.step * (low in masses)
        if support.counts[-1] >= _MIN_COUNT and high in support.masses:
            upper = high - support.step * (high in masses)
        if support.step:
            lower = float(support.round_down(support.just_below(np.array(lower)) + support.step))
            upper = float(support.round_down(np.array(upper)))
        return cls(support.outline(), None, (lower, upper))

    def upper_edge(self, y: Array) -> Array:
        """The largest latent value that is rounded to y or less."""
        if self.levels is None:
            return self.support.round_down(y) + self.support.step / 2
        return _edges(self.levels)[np.searchsorted(self.levels, y, side="right")]

    def round(self, latent: Array) -> Array:
        if self.levels is None:
            return np.clip(self.support.round(latent), *self.bounds)
        return self.levels[np.searchsorted(_edges(self.levels)[1:-1], latent)]

    def dequantise(self, y: Array, rng: Rng) -> Array:
        """For each outcome, a uniform draw from the latent values that are rounded to it."""
        low, high = self.upper_edge(self.support.just_below(y)), self.upper_edge(y)
        return high - (high - low) * rng.random(len(y))

    @property
    def latent_bounds(self) -> tuple[float, float]:
        if self.levels is None:
            return self.bounds[0] - self.support.step / 2, self.bounds[1] + self.support.step / 2
        return _edges(self.levels)[0], _edges(self.levels)[-1]


def _edges(values: Array) -> Array:
    padded = np.r_[2 * values[0] - values[1], values, 2 * values[-1] - values[-2]]
    return (padded[:-1] + padded[1:]) / 2


@dataclass(frozen=True)
class ContinuousPart:
    """The model of the outcomes that are not point masses."""

    rounding: Rounding
    transform: Transform
    smooth: Smooth
    model: ScoreModel


@dataclass(frozen=True)
class OutcomeModel:
    """A two-part model (Cragg, 1971): a classifier for large point masses, a density for the rest.

    Breaking ties at random is enough for counts, but would lose most of an effect on the
    probability of a very large mass.
    """

    support: Support
    masses: Array
    classes: Classes
    continuous: ContinuousPart | None

    @classmethod
    def fit(
        cls,
        sample: TrainingSet,
        y: Array,
        fit_scores: FitScores,
        rng: Rng,
        unpaired_y: ArrayLike = (),
    ) -> Self:
        support = Support.of(y)
        masses = support.masses
        if support.discrete:
            masses = masses[support.counts >= _LARGE_MASS * len(y)]
        if len(support.values) - len(masses) <= 2:
            masses = support.values
        rest = ~np.isin(y, masses)
        labels = np.where(rest, len(masses), np.searchsorted(masses, y))
        classes = Classes.fit(sample, labels, len(masses) + 1, rng)
        if not rest.any():
            return cls(support, masses, classes, None)
        rounding = Rounding.of(support, masses)
        scored = choose_scale(
            sample.take(rest), rounding.dequantise(y[rest], rng), rounding.latent_bounds
        )
        unpaired = np.clip(np.asarray(unpaired_y)[~np.isin(unpaired_y, masses)], *rounding.bounds)
        fitted = fit_scores(scored.with_unpaired(rounding.dequantise(unpaired, rng)), rng)
        fitted = fitted if isinstance(fitted, Rescaled) else Rescaled(scored.transform, fitted)
        continuous = ContinuousPart(rounding, fitted.transform, scored.smooth, fitted.model)
        return cls(support.outline(), masses, classes, continuous)

    @classmethod
    def without_masses(cls, rounding: Rounding, smooth: Smooth, fitted: Rescaled) -> Self:
        continuous = ContinuousPart(rounding, fitted.transform, smooth, fitted.model)
        return cls(rounding.support, np.empty(0), Classes(1, np.zeros(1, int), []), continuous)

    def at(self, X: Array) -> OutcomeLaws:
        scores = self.continuous.model.at(X) if self.continuous else None
        return OutcomeLaws(self, self.classes.predict_proba(X), scores)

    def prognostic(self, X: Array) -> Array:
        smooths = [stack.smooth for stack in self.classes.stacks]
        smooths += [self.continuous.smooth] if self.continuous else []
        return np.hstack([X[:, :0], *(smooth.prognostic(X) for smooth in smooths)])


@dataclass(frozen=True)
class OutcomeLaws:
    """The laws of the outcome itself at some rows."""

    model: OutcomeModel
    shares: Array  # rows x probabilities: of each mass, then of the continuous part
    scores: Laws | None

    def cdf(self, y: Array) -> Array:
        continuous, masses = self.model.continuous, self.model.masses
        if continuous and self.scores:
            low, high = continuous.rounding.bounds
            cdf = self.scores.cdf(continuous.transform(continuous.rounding.upper_edge(y)))
            for value, is_beyond in ((0.0, y < low), (1.0, y >= high)):
                if is_beyond.any():
                    np.copyto(cdf, value, where=is_beyond)
        else:
            cdf = np.zeros(np.broadcast_shapes(y.shape, (len(self.shares), 1)))
        if len(masses):
            cdf *= self.shares[:, -1:]
            if len(y) == 1:
                cdf += self.shares[:, :-1] @ (1.0 * (y >= masses[:, None]))
            else:
                cdf += sum(self.shares[:, [k]] * (y >= mass) for k, mass in enumerate(masses))
        return np.clip(cdf, 0, 1, out=cdf)

    def logpdf(self, y: Array) -> Array:
        continuous, support = self.model.continuous, self.model.support
        with np.errstate(divide="ignore"):
            jump = np.log(np.maximum(self.cdf(y) - self.cdf(support.just_below(y)), 0))
            if support.discrete or not (continuous and self.scores):
                return jump
            density = self.scores.logpdf(continuous.transform(y)) + continuous.transform.log_slope(
                y
            )
            density += np.log(self.shares[:, -1:])
        return np.where(np.isin(y, self.model.masses), jump, density)

    def mean(self) -> Array:
        continuous, mean = self.model.continuous, self.shares[:, :-1] @ self.model.masses
        if not (continuous and self.scores):
            return mean
        if (levels := continuous.rounding.levels) is not None:
            values = levels[None]
            edges = continuous.transform(continuous.rounding.upper_edge(values[:, :-1]))
        else:
            # The cells follow each row's law, which may lie far out in the outcome's tail.
            low, high = np.hsplit(self.scores.quantile(np.array([[0.1, 0.9]])), 2)
            centre, scale = (low + high) / 2, (high - low) / 2.5
            edges = centre + scale * cells.edges(_MEAN_CELLS)
            values = continuous.transform.inverse(centre + scale * cells.centres(_MEAN_CELLS))
        above = 1 - self.scores.cdf(edges)
        return mean + self.shares[:, -1] * (values[:, 0] + (above * np.diff(values)).sum(1))

    def quantile(self, p: Array) -> Array:
        continuous, masses = self.model.continuous, self.model.masses
        p = np.clip(p, 1e-12, 1 - 1e-12) * np.ones((len(self.shares), 1))
        reached = self.cdf(masses[None, :])
        y = np.full(p.shape, self.model.support.high)
        if continuous and self.scores:
            passed = sum(self.shares[:, [k]] * (p > reached[:, [k]]) for k in range(len(masses)))
            share = np.maximum(self.shares[:, -1:], 1e-300)
            within = np.clip((p - passed) / share, 0, 1)
            y = continuous.rounding.round(
                continuous.transform.inverse(self.scores.quantile(within))
            )
        for k, mass in enumerate(masses):
            y[(p <= reached[:, [k]]) & (p > reached[:, [k]] - self.shares[:, [k]])] = mass
        return y
