"""Local-linear weights around one dose, with a bandwidth chosen from the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dodensity.arrays import Array
from dodensity.models.learners.curves import KNOT_LEVELS, choose_warp, warped

_BANDWIDTHS = np.geomspace(1.45, 0.3, 7)  # times sd n^(-1/5); wider ones make intervals too short
_UNDERSMOOTHING = 0.7  # intervals leave out bias, so it must be less than prediction would allow
_WANTED_ROWS = 60
_CELLS = 400


@dataclass(frozen=True)
class Kernel:
    """An Epanechnikov kernel, on a compressed scale if the dose is skewed."""

    warp: tuple[float, float] | None
    radius: float

    @classmethod
    def fit(cls, doses: Array, weights: Array, units: Array, ranks: Array) -> Self:
        """The bandwidth that best predicts the model's errors, from each outcome's rank under it.

        A good model leaves no trend in the ranks, and so earns a wide kernel.
        """
        # Ties are spread out, or heaps would hide the skew.
        values, counts = np.unique(doses, return_counts=True)
        levels = (counts.cumsum() - counts / 2) / len(doses)
        warp = choose_warp(np.interp(KNOT_LEVELS, levels, values))
        scaled = warped(doses, warp)
        low, high = np.quantile(scaled, [0.005, 0.995])
        if low == high:
            low, high = scaled.min() - 1e-9, scaled.max() + 1e-9
        scaled = np.clip(scaled, low, high)
        cells = np.minimum((scaled - low) / (high - low) * _CELLS, _CELLS - 1).astype(int)
        errors = np.cos(np.pi * np.arange(1, 4)[:, None] * ranks)
        errors = weights * (errors - np.average(errors, axis=1, weights=weights)[:, None])
        mass = np.bincount(cells, weights, _CELLS)
        sums = np.array([np.bincount(cells, error, _CELLS) for error in errors])
        # Rows of one cluster at one dose count as one.
        pairs, pair_of_row = np.unique(units * _CELLS + cells, return_inverse=True)
        squares = np.sum([np.bincount(pair_of_row, error) ** 2 for error in errors], axis=0)
        noise = np.bincount(pairs % _CELLS, squares, _CELLS)

        def risk(bandwidth: float) -> float:
            """Leave-one-out squared error, with noise counted double for steadiness."""
            width = bandwidth / _UNDERSMOOTHING / (high - low) * _CELLS
            around = gaussian_filter1d(mass, width, mode="constant") + 1e-12
            fit = gaussian_filter1d(sums, width, mode="constant") / around
            own = noise / around / (width * np.sqrt(2 * np.pi))
            return float((mass * fit**2 - 2 * sums * fit).sum() + 4 * own.sum())

        # Doses in separate clumps have a large sd, but the typical gap between quantiles is small.
        gaps = np.diff(np.interp(np.linspace(0.02, 0.98, 25), levels, warped(values, warp)))
        typical = 7 * np.exp(np.log(gaps[gaps > 0]).mean())  # about the sd, if normal
        reference = max(min(scaled.std(), typical), (high - low) / 100) * len(pairs) ** -0.2
        return cls(warp, np.sqrt(5) * min(reference * _BANDWIDTHS, key=risk))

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
