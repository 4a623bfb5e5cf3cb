"""Local-linear weights around one dose."""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array
from dodensity.models.learners.curves import warped

_WANTED_ROWS = 60


@dataclass(frozen=True)
class Kernel:
    """An Epanechnikov kernel, on a compressed scale if the dose is skewed."""

    warp: tuple[float, float] | None
    radius: float

    def around(self, doses: Array, dose: float) -> tuple[Array, Array]:
        """Each row's distance in radii, and its kernel weight. Where rows are few it widens."""
        distances = (warped(doses, self.warp) - warped(np.array(dose), self.warp)) / self.radius
        nearest = min(_WANTED_ROWS, len(doses) - 1)
        distances /= np.clip(1.3 * np.partition(np.abs(distances), nearest)[nearest], 1, 2.5)
        return distances, np.maximum(1 - distances**2, 0)


def local_linear(weights: Array, distances: Array) -> Array:
    """The weights tilted so that they centre on distance 0, which matters most at an edge."""
    centre = np.average(distances, weights=weights)
    # The small constant keeps a lone heap from giving an infinite slope.
    variance = np.average((distances - centre) ** 2, weights=weights) + 0.002
    return weights * (1 - (distances - centre) * centre / variance)
