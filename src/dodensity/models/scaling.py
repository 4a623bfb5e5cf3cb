"""Columns on a common scale, for models that are not indifferent to units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Array


@dataclass(frozen=True)
class Scaling:
    """The mean and standard deviation of each column, winsorised at 1% and 99%."""

    centres: Array
    scales: Array

    @classmethod
    def of(cls, X: Array) -> Self:
        """A table without columns gets a constant one, since most learners refuse it."""
        X = _padded(X)
        low, high = np.quantile(X, [0.01, 0.99], axis=0)
        clipped = np.where(high > low, np.clip(X, low, high), X)
        return cls(clipped.mean(0), np.where(np.ptp(clipped, axis=0) > 0, clipped.std(0), np.inf))

    def __call__(self, X: Array) -> Array:
        """Standardises, and compresses monotonically what lies beyond 4 standard deviations."""
        z = (_padded(X) - self.centres) / self.scales
        clipped = np.clip(z, -4, 4)
        # In one layout, since single-precision products round differently in another.
        return np.ascontiguousarray(clipped + np.arcsinh(z - clipped), np.float32)


def _padded(X: Array) -> Array:
    return X if X.shape[1] else np.zeros((len(X), 1))
