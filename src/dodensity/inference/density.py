"""The debiased density: the model's, plus a kernel-smoothed doubly robust correction.

The bandwidths, and a factor that shrinks the correction, minimise an estimate of the integrated
squared error, as in least-squares cross-validation (Rudemo 1982; Bowman 1984).
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from dodensity.arrays import Array
from dodensity.inference.allowances import density_error_bandwidth
from dodensity.inference.cdf_draws import CdfDraws
from dodensity.inference.grid import Grid
from dodensity.threads import single_threaded

_BANDWIDTHS = np.geomspace(0.4, 5, 10)  # as multiples of the normal reference rule (Silverman 1986)
# A heuristic. At 1, which is plain cross-validation, the bandwidth is too often far too small.
_VARIANCE_PENALTY = 1.75


@dataclass(frozen=True)
class Density:
    """A piecewise linear density, with `heights` at increasing `points`."""

    points: Array
    heights: Array
    membership: Array  # cells of the grid x bins; each inner point is the centre of a bin
    widths: Array  # of those bins
    _draws: CdfDraws
    _error_smoother: Array  # points x bins

    @classmethod
    def of(cls, draws: CdfDraws, has_model: bool) -> Self:
        """The density that integrates to the mass which the CDF leaves outside the point masses."""
        grid, estimate, cdf = draws.grid, draws.estimate, draws.cdf
        bins = _Bins.of(grid)
        model = bins.masses(estimate.plugin.value)
        total = model + bins.masses(estimate.correction.value)
        # The end cells also hold what the model put beyond them; the correction spreads that.
        for end, inner in ((0, 1), (-1, -2)):
            model[end] = min(model[end], model[inner] * bins.widths[end] / bins.widths[inner])
        share = bins.masses(cdf).sum()
        reference = bins.reference_bandwidth(bins.masses(cdf), draws.n_effective * share)
        masses, bandwidth = bins.smoother(reference / 4) @ model, reference
        of_model = estimate.plugin.covariance(bins.masses)
        of_correction = estimate.correction.covariance(bins.masses)
        if of_model is not None and of_correction is not None:
            bandwidth, _ = _cross_validated(bins, model, of_model, reference, False)
            masses = bins.smoother(bandwidth) @ model
            bandwidth, shrinkage = _cross_validated(
                bins, total - masses, of_correction, reference, has_model
            )
            masses += shrinkage * bins.smoother(bandwidth) @ (total - masses)
        smoother = bins.smoother(density_error_bandwidth(bandwidth, reference))

        ends = np.r_[0, np.arange(len(masses)), -1]
        points = np.r_[bins.edges[0], (bins.edges[:-1] + bins.edges[1:]) / 2, bins.edges[-1]]
        points = np.clip(points, grid.support.low, grid.support.high)
        heights = (np.maximum(masses, 0) / bins.widths)[ends]
        area = np.trapezoid(heights, points)
        heights = heights * share / area if area else heights
        return cls(points, heights, bins.membership, bins.widths, draws, smoother[ends])

    def errors_at(self, y: Array) -> Array | None:
        """Draws x values of y (1-D): the error of the density there."""
        if (cell_errors := self._draws.cell_errors) is None:
            return None
        by_point = self._error_smoother.T / np.r_[self.widths[0], self.widths, self.widths[-1]]
        with single_threaded():
            by_mass = self.membership @ self.at(by_point, y)
            unit = np.abs(by_mass).max(initial=0) or 1.0  # keeps any units within float32
            masses = np.diff(cell_errors.T, axis=0, prepend=np.float32(0))
            return np.multiply((by_mass / unit).astype(np.float32).T @ masses, unit, dtype=float).T

    def at(self, heights: Array, y: Array) -> Array:
        """Interpolates `heights`, along their last axis, at `y` (1-D)."""
        position = np.interp(y, self.points, np.arange(len(self.points)))
        left = np.minimum(position.astype(int), len(self.points) - 2)
        between = position - left
        inside = (y >= self.points[0]) & (y <= self.points[-1])
        return (heights[..., left] * (1 - between) + heights[..., left + 1] * between) * inside


@dataclass(frozen=True)
class _Bins:
    """The grid's cells, less its point masses, merged into bins."""

    membership: Array  # cells x bins
    edges: Array
    widths: Array
    warped: Array  # the edges on the grid's warped scale, where the bandwidth is constant
    _smoothers: dict[float, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, grid: Grid) -> Self:
        support = grid.support
        spread = ~np.isin(grid.lasts, support.masses)
        values = np.setdiff1d(support.values, support.masses)
        inner = grid.bin_edges[(grid.bin_edges >= values[0]) & (grid.bin_edges < values[-1])]
        inner = np.setdiff1d(inner, support.masses)
        edges = np.r_[values[0] - grid.step, inner, values[-1]] + grid.step / 2
        membership = np.searchsorted(inner, grid.lasts)[:, None] == np.arange(len(inner) + 1)
        return cls(
            (membership & spread[:, None]).astype(np.float32),
            edges,
            np.diff(edges),
            grid.warp(edges),
        )

    def masses(self, cdfs: Array) -> Array:
        return np.diff(cdfs, prepend=cdfs.dtype.type(0), axis=-1) @ self.membership

    @property
    def centres(self) -> Array:
        return (self.warped[:-1] + self.warped[1:]) / 2

    def reference_bandwidth(self, masses: Array, n_effective: float) -> float:
        masses = masses + 1e-12
        centre = np.average(self.centres, weights=masses)
        spread = np.sqrt(np.average((self.centres - centre) ** 2, weights=masses))
        return max(spread * max(n_effective, 1) ** -0.2, np.diff(self.warped).mean() / 2)

    def smoother(self, bandwidth: float) -> Array:
        """The matrix that smooths masses by a Gaussian kernel, reflected at both ends.

        It is 2K - K K for the kernel's matrix K, so that peaks keep their height. This is twicing
        (Tukey 1977).
        """
        if bandwidth not in self._smoothers:
            # Far-off terms would be subnormal, which makes every product with them slow.
            kernel = np.exp(np.maximum(self._exponents / float(bandwidth) ** 2, -40)).sum(0, float)
            kernel *= np.diff(self.warped)[:, None]
            kernel /= kernel.sum(0)
            self._smoothers[bandwidth] = 2 * kernel - kernel @ kernel
        return self._smoothers[bandwidth]

    @cached_property
    def _exponents(self) -> Array:
        centres = self.centres
        images = np.array([centres, 2 * self.warped[0] - centres, 2 * self.warped[-1] - centres])
        return (-0.5 * (centres[:, None] - images[:, None]) ** 2).astype(np.float32)


def _cross_validated(
    bins: _Bins, masses: Array, covariance: Array, reference: float, shrink: bool
) -> tuple[float, float]:
    """The bandwidth and the shrinkage factor for `masses` with the least estimated squared error.

    Subtracting their `covariance` has the effect of leaving one group out at a time.
    """
    scale = 1 / np.diff(bins.warped)
    risks = []
    for bandwidth in reference * _BANDWIDTHS:
        smoother = bins.smoother(bandwidth)
        smoothed = smoother @ masses
        signal = scale @ (smoothed * masses - _VARIANCE_PENALTY * (smoother * covariance).sum(1))
        size = scale @ smoothed**2 + 1e-300
        shrinkage = float(np.clip(signal / size, 0, 1)) if shrink else 1.0
        risks.append((shrinkage**2 * size - 2 * shrinkage * signal, -bandwidth, shrinkage))
    _, negated, shrinkage = min(risks)
    return -negated, shrinkage
