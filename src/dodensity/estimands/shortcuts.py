"""How much of rows x cells a CDF can do without, judged from a pilot that is worked out in full."""

import numpy as np

from dodensity.arrays import Array, thinned
from dodensity.engine.chunk import Sample
from dodensity.engine.sampling import is_sampled
from dodensity.estimands.thinning import BinaryThinning, DoseThinning, Thinning
from dodensity.inference.grid import Grid
from dodensity.inference.knots import Knots
from dodensity.interventions.weighting import Weighting, Weights
from dodensity.nuisances.outcome import grid_cdf
from dodensity.nuisances.profile import PROFILE

_MIN_ROWS, _MIN_CELLS = 4000, 40  # with fewer, the pilot would cost more than it saves
_PILOT_SHARE, _PILOT_ROWS = 0.01, (400, 3000)


def shortcuts(
    sample: Sample, weighting: Weighting, weights: Weights, grid: Grid
) -> tuple[Knots | None, Thinning | None]:
    """Fewer cells, or fewer rows. None means all."""
    rows, members = sample.rows, np.flatnonzero(weights.members > 0)
    if (n_rows := rows.design_weights[weights.needed].sum()) < _MIN_ROWS:
        return None, None

    def cdf_of(index: Array) -> Array:
        return grid_cdf(sample, sample.folds[index], weights.assigned.design(rows, index), grid)

    size = int(np.clip(_PILOT_SHARE * n_rows, *_PILOT_ROWS))
    if not weighting.is_exact and PROFILE in sample:
        pilot = rows.typical(members, size)
        return None, DoseThinning.of(sample, weighting.population, weights, pilot, cdf_of(pilot))
    if weighting.is_exact and _is_large_and_binary(sample, grid):
        # The sample favours rare events, so this pilot sees even a small group at high risk.
        pilot = thinned(members, 2 * size)
        return None, BinaryThinning.of(sample, weights, pilot, cdf_of(pilot))
    if not weighting.allows_knots or len(grid.lasts) < _MIN_CELLS:
        return None, None

    pilot = rows.typical(members, size)
    # A row with its outcome in each cell, so that the rare laws in the tails are seen too.
    cells = grid.lasts.searchsorted(rows.outcome[weights.needed])
    of_cell = np.full(len(grid.lasts) + 1, pilot[0])
    np.maximum.at(of_cell, cells, weights.needed)
    pilot = np.union1d(pilot, of_cell)
    cdf = cdf_of(pilot)
    recalibrated = weighting.recalibrated(sample, pilot, cdf)
    return Knots.of(cdf if recalibrated is cdf else np.r_[cdf, recalibrated], n_rows), None


def _is_large_and_binary(sample: Sample, grid: Grid) -> bool:
    is_corrected = sample.settings.method == "aipw"
    return is_corrected and len(grid.lasts) == 2 and is_sampled(sample.everyone.rows)
