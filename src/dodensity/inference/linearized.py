"""Estimates with their influence functions, from which every interval follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np

from dodensity.arrays import Array
from dodensity.inference.allowances import (
    Unseen,
    degrees_of_freedom,
    leverage_factor,
    student_scales,
)
from dodensity.inference.multipliers import N_DRAWS, Multipliers, Source
from dodensity.threads import single_threaded

Read = Callable[[Array], Array]  # a linear function of the last axis


@dataclass(frozen=True, eq=False)
class Linearized:
    """k estimates whose error is, to first order, a sum over independent groups of rows.

    `+ - * /` with another, or with a number on the right, follow the delta method.

    Attributes
    ----------
    value
        The k estimates.
    influence
        Groups x k: the influence function, added up within each group. It is kept in parts by
        their degrees of freedom, with None for so many that the error is normal.
    multipliers
        The study's, or None if there are no valid intervals.
    allowances
        Errors that the influence function does not show, each at one standard error.
    """

    value: Array
    influence: Mapping[int | None, Array]
    multipliers: Multipliers | None
    allowances: Mapping[tuple[Source, Unseen], Array] = field(default_factory=dict)

    @classmethod
    def mean(cls, weights: Array, sums: Array, multipliers: Multipliers) -> Self:
        """A normalised weighted mean (Hajek 1971), from each group's weight and weighted sums."""
        total = weights.sum()
        value, scale = sums.sum(0) / total, leverage_factor(weights / total, 0.01) / total
        influence = (sums - weights[:, None] * value) * scale[:, None]
        return cls(value, {degrees_of_freedom(weights): influence.astype(np.float32)}, multipliers)

    def errors(self, read: Read = lambda values: values, dtype: type = float) -> Array | None:
        """Bootstrap draws of the error of `read(value)`.

        Reading before the multipliers are applied makes small questions cheap.
        """
        if (multipliers := self.multipliers) is None:
            return None
        parts = [multipliers.draw(read(own), k, dtype) for k, own in self.influence.items()]
        if self.allowances:
            normals = np.array([multipliers.unseen(own)[:, kind] for own, kind in self.allowances])
            sizes = read(np.array(list(self.allowances.values())))
            with single_threaded():
                parts.append(np.matmul(sizes.T, normals, dtype=dtype).T)
        for part in parts[1:]:
            parts[0] += part
        return parts[0]

    def covariance(self, read: Read) -> Array | None:
        """That of `errors(read)`, without drawing them. It takes the allowances as independent."""
        if self.multipliers is None:
            return None
        parts = [
            (read(own), student_scales(degrees, N_DRAWS) if degrees else np.ones(N_DRAWS))
            for degrees, own in self.influence.items()
        ]
        unseen = read(np.array(list(self.allowances.values())).reshape(-1, len(self.value)))
        products = (np.mean(s * t) * (a.T @ b) for (a, s), (b, t) in product(parts, repeat=2))
        return sum(products, unseen.T @ unseen)

    def __add__(self, other: Self | Array | float) -> Self:
        if not isinstance(other, Linearized):
            return replace(self, value=self.value + other)
        influence = _merged(self.influence, other.influence)
        allowances = _merged(self.allowances, other.allowances)
        multipliers = self.multipliers and other.multipliers
        return type(self)(self.value + other.value, influence, multipliers, allowances)

    def __sub__(self, other: Self | Array | float) -> Self:
        return self + other * -1

    def __mul__(self, other: Self | Array | float) -> Self:
        if isinstance(other, Linearized):
            return self * other.value + (other - other.value) * self.value
        influence = {key: own * other for key, own in self.influence.items()}
        allowances = {key: own * other for key, own in self.allowances.items()}
        return type(self)(self.value * other, influence, self.multipliers, allowances)

    def __truediv__(self, other: Self | Array | float) -> Self:
        if isinstance(other, Linearized):
            return (self - (other - other.value) * (self.value / other.value)) / other.value
        return self * (1 / other)


def _merged(first: Mapping[Any, Array], second: Mapping[Any, Array]) -> dict[Any, Array]:
    return {**first, **second, **{key: first[key] + second[key] for key in first if key in second}}


@dataclass(frozen=True, eq=False)
class OneStep:
    """A plug-in estimate and its correction. They stay apart, since densities smooth each alone."""

    plugin: Linearized
    correction: Linearized
    source: Source

    @property
    def value(self) -> Array:
        return self.plugin.value + self.correction.value

    @property
    def total(self) -> Linearized:
        return self.plugin + self.correction

    def __add__(self, other: Self) -> Self:
        plugin, correction = self.plugin + other.plugin, self.correction + other.correction
        return replace(self, plugin=plugin, correction=correction)

    def event_normals(self, events: Array) -> Array:
        """Draws x events of standard normals, for Wilson's limits where an event was never seen.

        Each event's number seeds its draws, so that only the same event cancels in a difference.
        """
        assert self.plugin.multipliers is not None
        found, positions = np.unique(events, return_inverse=True)
        sources = (self.source._replace(key=(*self.source.key, 1 + k)) for k in found.tolist())
        return np.array(list(map(self.plugin.multipliers.unseen, sources)))[positions, :, 0].T
