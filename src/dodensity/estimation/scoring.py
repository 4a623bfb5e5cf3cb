"""One pass over the rows for one intervention."""

from functools import reduce
from operator import add

import numpy as np

from dodensity.arrays import Array, chunks
from dodensity.data.rows import Rows
from dodensity.estimation.grid import Grid
from dodensity.estimation.nuisances import Nuisances, with_treatment
from dodensity.estimation.sums import GroupSums, sum_chunk
from dodensity.models import DensityModel
from dodensity.threads import parallel_map
from dodensity.treatments.arms import Arms
from dodensity.treatments.weights import Weighting

_ROWS_PER_TASK = 8192


def score_rows(
    rows: Rows,
    arms: Arms,
    code: int,
    nuisances: Nuisances,
    weighting: Weighting,
    grid: Grid,
    groups: Array,
    n_jobs: int | None,
) -> GroupSums:
    n_groups = int(groups.max()) + 1
    needed = (weighting.members > 0) | (weighting.weights > 0)

    def model_cdf(model: DensityModel | None, index: Array) -> Array:
        if model is None or not len(index):
            cdf = np.zeros((len(index), len(grid.lasts)))
        else:
            cdf = model.cdf(with_treatment(rows.design(index), arms, code), grid.lasts[None, :])
        cdf[:, -1] = 1  # whatever a model puts beyond the observed range goes to its end
        return cdf

    def score(task: tuple[int, Array]) -> GroupSums:
        fold, index = task
        cdf = model_cdf(nuisances.models[fold], index)
        probed = weighting.doubt[index] > 0
        rival = model_cdf(nuisances.models[fold - 1], index[probed])
        return sum_chunk(
            cdf,
            np.searchsorted(grid.lasts, rows.outcome[index]),
            groups[index],
            n_groups,
            weighting.members[index],
            weighting.weights[index],
            weighting.unsupported[index],
            weighting.doubt[index[probed]] @ np.abs(rival - cdf[probed]),
        )

    indices = [scored[needed[scored]] for scored in nuisances.scored]
    tasks = [
        (fold, index[part])
        for fold, index in enumerate(indices)
        for part in chunks(len(index), _ROWS_PER_TASK)
    ]
    return reduce(add, parallel_map(score, tasks, n_jobs))
