"""The marginal law of the pivot: a kernel density estimate with tails that never vanish."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dodensity.arrays import Array, effective_size

_CELLS = 1024
_BEND = 4.0  # the pivot's value at which squashing becomes strong
_NODES = np.linspace(-1, 1, _CELLS + 1)


def _squash(u: Array) -> Array:
    """Maps the line to (-1, 1). One bandwidth there is a wider one in the tails."""
    root = u * u  # in place from here on: this runs on every row and cell
    root += _BEND**2
    np.sqrt(root, out=root)
    return np.divide(u, root, out=root)


@dataclass(frozen=True)
class Marginal:
    """A histogram on equal cells of the squashed pivot, so that the CDF needs no search."""

    masses: Array
    below: Array

    @classmethod
    def fit(cls, u: Array, weights: Array) -> Self:
        n, squashed = effective_size(weights), _squash(u)
        centre = np.average(squashed, weights=weights)
        spread = max(np.sqrt(np.average((squashed - centre) ** 2, weights=weights)), 1e-3)
        counts = np.histogram(squashed, _NODES, weights=weights / weights.sum())[0]

        def risk(bandwidth: float) -> float:
            """Leave-one-out squared error of the density, up to a constant."""
            smooth = gaussian_filter1d(counts, bandwidth * _CELLS / 2)
            own = 2 / (bandwidth * _CELLS * np.sqrt(2 * np.pi))
            return float(smooth @ smooth - 2 * (smooth @ counts - own / n))

        bandwidth = min(spread * n**-0.2 * np.geomspace(1.3, 0.3, 6), key=risk)
        # Smoothing adds variance, so the points are first drawn in by as much.
        shrunk = centre + (squashed - centre) * np.sqrt(max(1 - (bandwidth / spread) ** 2, 0.25))
        counts = np.histogram(shrunk, _NODES, weights=weights / weights.sum())[0]
        masses = gaussian_filter1d(counts, bandwidth * _CELLS / 2)
        tail = 1 - ((_NODES[:-1] + _NODES[1:]) / 2) ** 2
        masses += tail / tail.sum() / (n + 1)
        masses /= masses.sum()
        return cls(masses, np.r_[0, masses.cumsum()])

    def cdf(self, u: Array) -> Array:
        position, cell = _locate(u)
        position -= cell
        position *= self.masses.take(cell)
        position += self.below.take(cell)
        return position

    def logpdf(self, u: Array) -> Array:
        log_slope = 2 * np.log(_BEND) - 1.5 * np.log(_BEND**2 + u * u)
        return np.log(self.masses * _CELLS / 2)[_locate(u)[1]] + log_slope

    def quantile(self, p: Array) -> Array:
        squashed = np.clip(np.interp(p, self.below, _NODES), -1 + 1e-12, 1 - 1e-12)
        return _BEND * squashed / np.sqrt(1 - squashed**2)


def _locate(u: Array) -> tuple[Array, Array]:
    position = _squash(u)
    position += 1
    position *= _CELLS / 2 * (1 - 1e-15)  # so that the top falls in the last cell
    return position, position.astype(np.intp)
