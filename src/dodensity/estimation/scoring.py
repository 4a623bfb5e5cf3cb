"""One pass over the rows for one intervention."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from dodensity.arrays import Array, chunks, thinned
from dodensity.data.rows import Rows
from dodensity.estimation.grid import Grid
from dodensity.estimation.hidden import Tilt
from dodensity.estimation.nuisances import Nuisances
from dodensity.estimation.recalibration import Recalibration
from dodensity.estimation.sums import Groups, GroupSums, moved_indicators
from dodensity.threads import parallel_map
from dodensity.treatments.treatment import Intervention, Treatment
from dodensity.treatments.weights import Weighting

_ROWS_PER_TASK = 4096
_SAMPLED_ROWS = 1000

Task = list[tuple[int, Array]]  # folds, each with some of the rows that it scores


@dataclass(frozen=True)
class Scoring:
    rows: Rows
    treatment: Treatment
    nuisances: Nuisances
    groups: Groups
    at: Intervention
    weighting: Weighting
    grid: Grid
    recalibration: Recalibration | None
    tilt: Tilt | None

    def total(self, n_jobs: int | None) -> GroupSums:
        needed = (self.weighting.members > 0) | (self.weighting.weights != 0)
        influence = None
        if self.recalibration:
            members = np.flatnonzero(self.weighting.members)
            few = np.zeros(len(self.rows), bool)
            few[thinned(members, _SAMPLED_ROWS)] = True
            influence = self.recalibration.influence(*self._model_cdf(next(self._tasks(few))))
        return reduce(
            add, parallel_map(lambda t: self._sums(t, influence), self._tasks(needed), n_jobs)
        )

    def _tasks(self, needed: Array) -> Iterator[Task]:
        """Small folds share a task, since each task costs a table of group sums."""
        indices = [scored[needed[scored]] for scored in self.nuisances.scored]
        if needed.sum() <= _ROWS_PER_TASK:
            yield list(enumerate(indices))
            return
        for fold, index in enumerate(indices):
            yield from ([(fold, index[part])] for part in chunks(len(index), _ROWS_PER_TASK))

    def _model_cdf(self, task: Task) -> tuple[Array, Array]:
        """The task's rows, and rows x cells of F."""
        index, models = np.concatenate([rows for _, rows in task]), self.nuisances.models
        folds = np.concatenate([np.full(len(rows), fold % len(models)) for fold, rows in task])
        X = self.treatment.design(self.rows.design(index), self.at.code, self.at.doses)
        cdf = self.nuisances.model_cdf(folds, X, self.grid.lasts)
        cdf[:, -1] = 1  # whatever a model puts beyond the observed range goes to its end
        return index, cdf

    def _sums(self, task: Task, influence: Callable[[Array], Array] | None) -> GroupSums:
        weighting = self.weighting
        probes = [(fold - 1, rows[weighting.doubt[rows] > 0]) for fold, rows in task]
        ends = [sum(len(rows) for _, rows in task)]
        (index, probed), (cdf, rival) = (np.split(x, ends) for x in self._model_cdf(task + probes))
        doubt = weighting.doubt[probed] @ np.abs(rival - cdf[weighting.doubt[index] > 0])

        used = weighting.weights[index] != 0
        if self.recalibration and influence:
            cdf = self.recalibration.cdf(index, cdf)
            residuals = influence(index[used])
        else:
            known = (self.rows, self.treatment, self.nuisances, self.at, self.grid)
            residuals = residuals_of(*known, index[used], cdf[used])
        if self.tilt:
            cdf, residuals = self.tilt.apply(index, used, cdf, residuals)
        return replace(GroupSums.of(self.groups, weighting, index, cdf, residuals), doubt=doubt)


def residuals_of(
    rows: Rows,
    treatment: Treatment,
    nuisances: Nuisances,
    at: Intervention,
    grid: Grid,
    index: Array,
    cdf: Array,
) -> Array:
    """Rows x cells of J - F, given F under the intervention."""
    if at.code in treatment.dosed_arms() and nuisances.models[0] is not None:
        return moved_indicators(cdf, nuisances.ranks[index]) - cdf
    return (rows.outcome[index, None] <= grid.lasts) - cdf
