"""A monotone transform of the outcome to scores, chosen by held-out likelihood."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.special import ndtr, ndtri

from dodensity.arrays import Array, scattered
from dodensity.learners import (
    GAUSSIAN,
    Design,
    Selection,
    Smooth,
    Spread,
    TrainingSet,
    rough_spread,
)

_TRIAL_ROWS = 4000
_NEAR_TIE, _FREE_LOSS, _MAX_COST = 0.01, 0.1, 0.2  # in nats for each row
_TAIL_NODES = np.geomspace(0.01, 1e9, 160)  # in scores beyond the data


@dataclass(frozen=True)
class Transform:
    """A finely tabulated increasing map from outcomes to scores of about unit spread."""

    outcomes: Array
    scores: Array

    def __call__(self, y: Array) -> Array:
        return np.interp(y, self.outcomes, self.scores)

    def inverse(self, scores: Array) -> Array:
        return np.interp(scores, self.scores, self.outcomes)

    def log_slope(self, y: Array) -> Array:
        slopes = np.log(np.diff(self.scores) / np.diff(self.outcomes))
        inside = (y >= self.outcomes[0]) & (y <= self.outcomes[-1])
        return np.where(inside, slopes[np.searchsorted(self.outcomes[1:-1], y)], -np.inf)

    @classmethod
    def linear(cls, y: Array, bounds: tuple[float, float]) -> Self:
        low, high = np.quantile(y, [0.02, 0.98])
        if low == high:
            low, high = y.min(), y.max()
        ends = np.array([y.min(), y.max()])
        return cls.through(ends, (ends - (low + high) / 2) * 4 / (high - low), bounds)

    @classmethod
    def normal_scores(cls, y: Array, bounds: tuple[float, float]) -> Self | None:
        """Smooth normal scores, or None if quantiles are tied. Raw ranks give a jagged density.

        The map is a monotone cubic through seven quantiles (Fritsch and Butland, 1984).
        """
        knots = np.linspace(-1, 1, 7) * min(2.4, -ndtri(min(0.2, 4 / len(y))))
        quantiles = np.quantile(y, ndtr(knots))
        secants = np.diff(quantiles) / np.diff(knots)
        if secants.min() <= 1e-9 * secants.max():
            return None
        inner = 2 / (1 / secants[:-1] + 1 / secants[1:])
        ends = secants[[0, -1]] * np.clip(secants[[0, -1]] / inner[[0, -1]], 0.5, 2)
        scores = np.linspace(knots[0], knots[-1], 121)
        outcomes = CubicHermiteSpline(knots, quantiles, np.r_[ends[0], inner, ends[1]])(scores)

        # Beyond the end knots, the slope goes on growing exponentially up to the extreme values.
        growth = np.log(secants[[0, -1]] / secants[[1, -2]]) / (knots[1] - knots[0])
        growth = np.clip(growth, 0.01, 2)
        gaps = np.array([quantiles[0] - y.min(), y.max() - quantiles[-1]])
        extent = np.log1p(growth * gaps / ends) / growth * np.linspace(0, 1, 41)[1:, None] ** 2
        beyond = ends * np.expm1(growth * extent) / growth
        scores = np.r_[knots[0] - extent[::-1, 0], scores, knots[-1] + extent[:, 1]]
        outcomes = np.r_[quantiles[0] - beyond[::-1, 0], outcomes, quantiles[-1] + beyond[:, 1]]
        return cls.through(outcomes, scores, bounds)

    @classmethod
    def through(cls, outcomes: Array, scores: Array, bounds: tuple[float, float]) -> Self:
        """The map through these nodes, extended beyond them so that it stays within the bounds."""
        (outcomes, scores), tails = _increasing(outcomes, scores), []
        for end, inner, bound in ((0, 1, bounds[0]), (-1, -2, bounds[1])):
            distance = _TAIL_NODES * abs(
                (outcomes[end] - outcomes[inner]) / (scores[end] - scores[inner])
            )
            room = abs(bound - outcomes[end])
            tails.append(distance / (1 + distance / room) if room else 0 * distance)
        outcomes = np.r_[outcomes[0] - tails[0][::-1], outcomes, outcomes[-1] + tails[1]]
        scores = np.r_[scores[0] - _TAIL_NODES[::-1], scores, scores[-1] + _TAIL_NODES]
        return cls(*_increasing(np.clip(outcomes, *bounds), scores))


def _increasing(outcomes: Array, scores: Array) -> tuple[Array, Array]:
    """Drops repeated nodes, keeping those nearest the middle."""
    outcomes = np.maximum.accumulate(outcomes)
    rising = (np.diff(outcomes) > 0) & (np.diff(scores) > 0)
    keep = np.insert(rising, len(rising) // 2, True)
    return outcomes[keep], scores[keep]


@dataclass(frozen=True)
class Scored:
    """Training outcomes, their scores on one scale, and a first fit of location and spread."""

    y: Array
    bounds: tuple[float, float]
    transform: Transform
    design: Design
    trial: Selection  # of the location, on some of the rows
    spread: Spread
    plain: Scored | None = None  # the fit on the outcome's own scale, if this is on normal scores
    unpaired: Array = field(default_factory=lambda: np.empty(0))  # scores of outcomes without X

    @classmethod
    def tried(
        cls,
        y: Array,
        bounds: tuple[float, float],
        transform: Transform,
        design: Design,
        earlier: Selection | None = None,
    ) -> Self:
        """Starting from the `earlier` trial on another scale, which shares most of its terms."""
        rows = scattered(len(y), _TRIAL_ROWS)
        some, scores = design.take(rows), transform(y[rows])
        start = Selection.start(earlier.design if earlier else some, scores, GAUSSIAN, 1.0, earlier)
        trial = start.grown()
        spread = rough_spread(some, trial.winsorised_target - trial.eta)
        return cls(y, bounds, transform, design, trial, spread)

    @cached_property
    def selection(self) -> Selection:
        """The terms of the location, from all rows."""
        if len(self.y) <= _TRIAL_ROWS:
            return self.trial
        scores = self.transform(self.y)
        return Selection.start(self.design, scores, GAUSSIAN, earlier=self.trial).grown()

    @cached_property
    def smooth(self) -> Smooth:
        return Smooth.of(self.selection)

    @cached_property
    def scores(self) -> Array:
        return self.selection.winsorised_target

    def with_unpaired(self, y: Array) -> Self:
        return replace(self, unpaired=np.clip(self.transform(y), -6, 6)) if len(y) else self

    def likelihood(self, y: Array, is_typical: Array) -> float:
        """Per row of the trial's outcomes `y`, up to a constant, and with Akaike's penalty."""
        trial, log_ratio = self.trial, self.spread.log_ratio
        spreads = self.spread.predict(trial.design.atoms)
        log_jacobian = self.transform.log_slope(y[is_typical]).mean() - np.log(spreads).mean()
        n_terms = len(trial.terms) + len(log_ratio.terms if log_ratio else ())
        residuals = trial.winsorised_target - trial.eta
        return log_jacobian - _entropy(residuals / spreads) - n_terms / len(y)


def choose_scale(sample: TrainingSet, y: Array, bounds: tuple[float, float]) -> Scored:
    """The outcome's own scale or normal scores, whichever has the higher likelihood.

    Additive effects are easiest on the first, and long tails on the second.
    """
    linear, normal = Transform.linear(y, bounds), Transform.normal_scores(y, bounds)
    design = Design.of(sample, np.clip((normal or linear)(y), -6, 6))
    plain = Scored.tried(y, bounds, linear, design)
    if normal is None or np.corrcoef(y, normal(y))[0, 1] >= 0.998:
        return plain
    transformed = Scored.tried(y, bounds, normal, design, plain.trial)
    return replace(transformed, plain=plain) if _is_better(transformed, plain) else plain


def _is_better(normal: Scored, plain: Scored) -> bool:
    """A near tie goes to the outcome's own scale, which extrapolates more safely.

    The likelihood hardly sees a few extreme rows, which means depend on. So as a heuristic, normal
    scores also pay for a clearly larger squared error in the outcome's own units.
    """
    y = plain.y[scattered(len(plain.y), _TRIAL_ROWS)]
    errors = [np.mean((y - own.transform.inverse(own.trial.eta)) ** 2) for own in (normal, plain)]
    loss = np.log(errors[0] / (errors[1] + 1e-300) + 1e-300) / 2  # in a normal log-likelihood
    cost = np.clip(loss - _FREE_LOSS, _NEAR_TIE, _MAX_COST)
    is_typical = plain.trial.problem.target == plain.trial.winsorised_target
    return bool(normal.likelihood(y, is_typical) > plain.likelihood(y, is_typical) + cost)


def _entropy(residuals: Array) -> float:
    """Entropy up to a constant, from spacings (Vasicek, 1976), so that no shape is assumed."""
    gaps = np.diff(np.quantile(residuals, np.linspace(0.002, 0.998, 41)))
    return float(np.log(gaps + 1e-3 * gaps.mean() + 1e-12).mean())
