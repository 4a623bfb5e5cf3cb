"""Bounds on P(Y1 < Y0), which no study can observe (Makarov 1982; Fan and Park 2010).

For any thresholds a and b it lies between F1(a) - F0(a) and 1 + P(Y1 < b) - F0(b). Each row gets
the thresholds that its held-out model finds best, and the two sides are then estimated doubly
robustly. A poor model makes the bounds loose, but not wrong. A row that gets the same treatment
under both interventions has the same outcome, and adds 0 to both bounds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dodensity.arrays import Array
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.estimand import CHUNK_ROWS, Plan
from dodensity.engine.nuisance import Nuisance
from dodensity.engine.sums import Terms
from dodensity.estimands.aipw import Finisher, aipw
from dodensity.inference.grid import Grid
from dodensity.interventions.base import Intervention
from dodensity.interventions.population import Population
from dodensity.interventions.weighting import Weighting
from dodensity.nuisances.outcome import grid_cdf
from dodensity.results import Bounds, Estimate


@dataclass(frozen=True)
class ShareLower:
    """The share whose outcome is strictly lower under the first intervention than the second."""

    pair: tuple[Intervention, Intervention]
    population: Population
    outcome: int | None = None

    @property
    def nuisances(self) -> Sequence[Nuisance]:
        return (*self.pair[0].nuisances, *self.pair[1].nuisances)

    def plan(self, sample: Sample) -> Plan[Bounds]:
        rows = sample.everyone.rows
        grid = Grid.over(rows.support, rows.outcome[rows.observed])
        weightings = [at.plan(sample, self.population) for at in self.pair]

        def finish(means: Mapping[str, Any]) -> Bounds:
            first, second = (Finisher.of(sample, own) for own in weightings)
            bounds = first(means["first"]).total - second(means["second"]).total + np.array([0, 1])
            values, errors = np.clip(bounds.value, 0, 1), bounds.errors()
            values = values if values[0] <= values[1] else np.full(2, values.mean())
            draws = [None, None] if errors is None else (values + errors).T
            estimate = partial(Estimate, _study=sample.settings.identity, _range=(0, 1))
            return Bounds(*map(estimate, map(np.asarray, values), draws, strict=True))

        return Plan(partial(_score, weightings, grid), finish, "Bounding", CHUNK_ROWS // 2)


def _score(weightings: list[Weighting], grid: Grid, chunk: Chunk) -> Terms:
    """The means of (F1(a), P(Y1 < b)) under "first", and of (F0(a), F0(b)) under "second"."""
    both = [weighting.linear(chunk) for weighting in weightings]
    if not len(index := np.union1d(both[0].needed, both[1].needed)):
        return {}
    designs = (own.assigned.design(chunk.rows, index) for own in both)
    cdfs = [grid_cdf(chunk, chunk.folds[index], X, grid) for X in designs]
    thresholds = _best_thresholds(grid, cdfs[0], cdfs[1])
    first, second = (own.assigned.take(index) for own in both)
    is_tied = np.broadcast_to(
        (first.arms == second.arms) & (first.doses == second.doses), len(index)
    )
    # These thresholds lie beyond all outcomes, so that both bounds are 0 without noise.
    thresholds[0][is_tied], thresholds[1][is_tied] = (0, 0), (0, len(grid.lasts))

    def terms(side: int) -> Terms:
        weights, cdf, cells = both[side], cdfs[side], thresholds[side]
        needed, used = np.searchsorted(index, weights.needed), np.searchsorted(index, weights.used)
        expected = np.take_along_axis(_padded(cdf), cells, 1)[needed]
        residuals = _padded(weightings[side].residuals(chunk, weights.used, grid, cdf[used]))
        return aipw(chunk, weights, expected, np.take_along_axis(residuals, cells[used], 1))

    return {"first": terms(0), "second": terms(1)}


def _best_thresholds(grid: Grid, first: Array, second: Array) -> tuple[Array, Array]:
    """For each of two CDFs, rows x 2: the columns at which a and b read it, once `_padded`."""
    first, second, n_cells = _padded(first), _padded(second), len(grid.lasts)
    # The search runs from the top, so that without a gap a is the last cell, which has no noise.
    a = n_cells - np.round(first - second, 9)[:, ::-1].argmax(1)
    # P(Y < b) leaves out the cell of b if that is a point mass.
    strictly_below = np.arange(n_cells) + (grid.firsts != grid.lasts)
    b = (first[:, strictly_below] - second[:, 1:]).argmin(1)
    return np.c_[a, strictly_below[b]], np.c_[a, b + 1]


def _padded(cells: Array) -> Array:
    """With a first column of 0, for a threshold below every outcome."""
    return np.pad(cells, ((0, 0), (1, 0)))
