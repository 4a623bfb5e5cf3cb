"""Quantiles of laws whose CDF has no inverse in closed form."""

from collections.abc import Callable

import numpy as np

from dodensity.arrays import Array

_HALVINGS = 36


def solve_increasing(cdf: Callable[[Array], Array], p: Array, low: Array, high: Array) -> Array:
    """Where `cdf` reaches `p`, which it does between `low` and `high`."""
    for _ in range(_HALVINGS if (high > low).any() else 0):
        middle = (low + high) / 2
        reached = cdf(middle) >= p
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high
