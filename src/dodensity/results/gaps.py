"""The difference between two distributions at common points, with draws of its error."""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array
from dodensity.results.distribution import Distribution


@dataclass(frozen=True)
class Gap:
    """Two CDFs or densities at the same points. `value` is the first less the second."""

    first: Array
    second: Array
    errors: tuple[Array, Array] | None  # of each: draws x points
    weights: Array  # for integrating over the outcome

    @property
    def value(self) -> Array:
        return self.first - self.second

    @property
    def error(self) -> Array | None:
        return None if self.errors is None else self.errors[0] - self.errors[1]


def cdf_values(law: Distribution, points: Array) -> Array:
    return law._grid.cdf_at(law._cdf, points)


def comparison_points(first: Distribution, second: Distribution, shift: float) -> Array:
    """Where the gap between the first CDF and the shifted second can bend or jump."""
    points = np.union1d(first._grid.lasts, second._grid.lasts + shift)
    if not shift:
        return points
    nudge = 1e-9 * np.ptp(points)  # a shifted point mass may miss its partner by rounding
    return np.union1d(points - nudge, points + nudge)


def cdf_gap(first: Distribution, second: Distribution) -> Gap:
    points = comparison_points(first, second, 0)
    widths = np.diff(points)
    flat = widths if first.discrete else first._grid.step
    weights = np.r_[widths + flat, 0] / 2 + np.r_[0, widths - flat] / 2
    errors = [law._draws.errors_at(points) for law in (first, second)]
    return Gap(cdf_values(first, points), cdf_values(second, points), _paired(errors), weights)


def density_gap(first: Distribution, second: Distribution) -> Gap:
    """The probabilities of the point masses, each with a weight of 1, and then the densities."""
    parts = [[law.point_masses()] for law in (first, second)]
    weights = np.ones(np.size(parts[0][0].value))
    if not first.discrete:
        edges = np.union1d(first._density.points, second._density.points)
        weights = np.r_[weights, np.diff(edges)]
        for own, law in zip(parts, (first, second), strict=True):
            own.append(law.pdf((edges[:-1] + edges[1:]) / 2))
    values = [np.concatenate([part.value for part in own]) for own in parts]
    errors = [
        None if own[0]._draws is None else np.hstack([part._draws for part in own]) - value  # type: ignore[misc]
        for own, value in zip(parts, values, strict=True)
    ]
    return Gap(values[0], values[1], _paired(errors), weights)


def _paired(errors: list[Array | None]) -> tuple[Array, Array] | None:
    first, second = errors
    return None if first is None or second is None else (first, second)
