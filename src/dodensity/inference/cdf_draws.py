"""Bootstrap draws of what is read from a CDF on a grid: quantiles, means and probabilities."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from dodensity.arrays import Array
from dodensity.inference.allowances import has_rare_events, wilson_draws
from dodensity.inference.grid import Grid
from dodensity.inference.linearized import OneStep

_FEW_POINTS = 16  # whose errors cost less to draw than those of all cells


@dataclass(frozen=True, eq=False)
class CdfDraws:
    """They are centred on the monotone `cdf`, and are None if there are no valid intervals."""

    grid: Grid
    estimate: OneStep
    cdf: Array
    n_effective: float

    @cached_property
    def cell_errors(self) -> Array | None:
        """Draws x cells. They are the costly part of every question about many points."""
        return self.estimate.total.errors(dtype=np.float32)

    def errors_at(self, y: Array) -> Array | None:
        """Draws x values of y (1-D): the error of the CDF there."""
        if len(y) <= _FEW_POINTS:
            return self.estimate.total.errors(lambda cdfs: self.grid.cdf_at(cdfs, y))
        if self.cell_errors is None:
            return None
        # Reading the cells' own numbers tells between which two each value lies, and where.
        positions = self.grid.cdf_at(np.arange(1.0, len(self.cdf) + 1), y)
        cells = np.maximum(np.ceil(positions).astype(int) - 1, 0)
        inside = positions - cells
        shares = np.c_[(1 - inside) * (cells > 0), inside].astype(np.float32)
        columns = np.c_[np.maximum(cells - 1, 0), cells]
        entries = (shares.ravel(), columns.ravel(), 2 * np.arange(len(y) + 1))
        return (csr_array(entries, (len(y), len(self.cdf))) @ self.cell_errors.T).T

    def quantiles(self, p: Array) -> Array | None:
        if self._monotone is None:
            return None
        return self.grid.quantiles(self._monotone, p.astype(np.float32))

    @cached_property
    def _monotone(self) -> Array | None:
        """Draws of the CDF, each made monotone by averaging its two envelopes."""
        if self.cell_errors is None:
            return None
        # Cells go first, so that the running extremes work on whole rows at a time.
        rising = np.add(self.cell_errors.T, self.cdf[:, None], dtype=np.float32, order="C")
        rising.clip(0, 1, out=rising)
        rising[-1] = 1
        falling = rising.copy()
        for before, cell in pairwise(rising):
            np.maximum(cell, before, out=cell)
        for after, cell in pairwise(falling[::-1]):
            np.minimum(cell, after, out=cell)
        rising += falling
        rising /= 2
        return rising.T

    def cell_mean(self, by_cell: Array) -> tuple[Array, Array | None]:
        """The mean of a function that has one value in each cell of the grid, and its draws."""
        value = np.diff(self.cdf, prepend=0) @ by_cell
        errors = self.estimate.total.errors(lambda cdfs: cdfs[:, :-1] @ np.diff(by_cell)[:, None])
        return value, None if errors is None else value - errors[:, 0]

    def wilson(self, value: Array, errors: Array, y: Array, is_mass: bool) -> Array:
        """Wilson draws of P(Y = y) or P(Y <= y). Each such event is numbered by its cell."""
        events = 2 * np.searchsorted(self.grid.lasts, y, "right") + is_mass
        return wilson_draws(
            value,
            errors,
            lambda own: self.estimate.event_normals(events[own]),
            self.n_effective,
        )

    def rare_event_allowance(self) -> Array | None:
        """If nearly all outcomes share one value, what Wilson's limits add to a mean's draws."""
        masses, support = np.diff(self.cdf, prepend=0), self.grid.support
        k = int(masses.argmax())
        if not has_rare_events(masses[k], self.n_effective):
            return None
        errors = self.estimate.total.errors(lambda cdfs: np.diff(cdfs, prepend=0)[:, [k]])
        if errors is None:
            return None
        distance = self.grid.centres[k] - support.mean_without(self.grid.lasts[k])
        drawn = self.wilson(masses[[k]], errors, self.grid.lasts[[k]], is_mass=True)
        return distance * (drawn - masses[k] - errors)[:, 0]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
