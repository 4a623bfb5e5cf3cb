"""How much of rows x cells a CDF can do without, judged from a pilot that is worked out in full."""

from typing import NamedTuple

import numpy as np

from dodensity.arrays import Array, thinned
from dodensity.engine.chunk import Sample
from dodensity.engine.sampling import is_sampled
from dodensity.estimands.moving import Mover
from dodensity.estimands.thinning import BinaryThinning, DoseThinning, Thinning
from dodensity.inference.grid import Grid
from dodensity.inference.skeleton import Skeleton
from dodensity.interventions.weighting import Weighting, Weights
from dodensity.nuisances.outcome import grid_cdf
from dodensity.nuisances.profile import PROFILE

_MIN_ROWS, _MIN_CELLS = 4000, 40  # with fewer, the pilot would cost more than it saves
_HEAVY_ROWS = 50
_PILOT_SHARE, _PILOT_ROWS = 0.01, (400, 3000)


class Shortcuts(NamedTuple):
    skeleton: Skeleton | None = None  # fewer cells
    thinning: Thinning | None = None  # fewer rows
    mover: Mover | None = None  # which a lone dose needs before it can take a skeleton


def shortcuts(sample: Sample, weighting: Weighting, weights: Weights, grid: Grid) -> Shortcuts:
    rows, members = sample.rows, np.flatnonzero(weights.members > 0)
    if (n_rows := rows.design_weights[weights.needed].sum()) < _MIN_ROWS:
        return Shortcuts()

    def cdf_of(index: Array) -> Array:
        return grid_cdf(sample, sample.folds[index], weights.assigned.design(rows, index), grid)

    size = int(np.clip(_PILOT_SHARE * n_rows, *_PILOT_ROWS))
    if weighting.is_exact and _is_large_and_binary(sample, grid):
        # The sample favours rare events, so this pilot sees even a small group at high risk.
        pilot = thinned(members, 2 * size)
        return Shortcuts(thinning=BinaryThinning.of(sample, weights, pilot, cdf_of(pilot)))

    # An interpolated CDF would move some outcomes to the wrong cell.
    mover = Mover.of(sample, weights.used) if weighting.moves_outcomes else None
    tries_skeleton = len(grid.lasts) >= _MIN_CELLS and (mover or not weighting.moves_outcomes)
    tries_thinning = weighting.moves_outcomes and PROFILE in sample
    if not (tries_skeleton or tries_thinning):
        return Shortcuts()
    typical, skeleton, thinning = rows.typical(members, size), None, None
    pilot = np.r_[typical, _one_in_each_cell(sample, weights.needed, grid), _heaviest(weights)]
    cdf = cdf_of(pilot)
    if tries_thinning:
        population = weighting.population
        thinning = DoseThinning.of(sample, population, weights, typical, cdf[: len(typical)])
    if tries_skeleton:
        recalibrated = weighting.recalibrated(sample, pilot, cdf)
        skeleton = Skeleton.of(cdf if recalibrated is cdf else np.r_[cdf, recalibrated], n_rows)
    return Shortcuts(skeleton, thinning, mover if skeleton else None)


def _one_in_each_cell(sample: Sample, index: Array, grid: Grid) -> Array:
    """By their outcomes, so that a pilot also sees the rare laws that lie in the tails."""
    of_cell = np.full(len(grid.lasts) + 1, -1)
    np.maximum.at(of_cell, grid.lasts.searchsorted(sample.rows.outcome[index]), index)
    return of_cell[of_cell >= 0]


def _heaviest(weights: Weights) -> Array:
    """The rows in which an error would count most."""
    used = weights.used
    count = min(_HEAVY_ROWS, len(used))
    return np.sort(used[np.argpartition(-np.abs(weights.weights[used]), count - 1)[:count]])


def _is_large_and_binary(sample: Sample, grid: Grid) -> bool:
    is_corrected = sample.settings.method == "aipw"
    return is_corrected and len(grid.lasts) == 2 and is_sampled(sample.everyone.rows)
