"""Columns on a common scale, for models that are not indifferent to units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Array


@dataclass(frozen=True)
class Scaling:
    centres: Array
    scales: Array

    @classmethod
    def of(cls, X: Array) -> Self:
        """A table without columns gets a constant one, since most learners refuse it."""
        X = _padded(X)
        low, high = np.quantile(X, [0.01, 0.99], axis=0)
        tame = np.where(high > low, np.clip(X, low, high), X)
        return cls(tame.mean(0), np.where(np.ptp(tame, axis=0) > 0, tame.std(0), np.inf))

    def __call__(self, X: Array) -> Array:
        """Values beyond 4 standard deviations are drawn in, but stay in order."""
        z = (_padded(X) - self.centres) / self.scales
        tame = np.clip(z, -4, 4)
        return (tame + np.arcsinh(z - tame)).astype(np.float32)


def _padded(X: Array) -> Array:
    return X if X.shape[1] else np.zeros((len(X), 1))
