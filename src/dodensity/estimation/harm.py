"""Bounds on P(Y1 < Y0), which no study can observe.

For any thresholds a and b it lies between F1(a) - F0(a) and 1 + P(Y1 < b) - F0(b). Each row gets
the thresholds that its held-out model finds best, and the two sides are then estimated doubly
robustly. A poor model makes the bounds loose, but not wrong.
"""

from functools import reduce
from operator import add

import numpy as np

from dodensity.arrays import Array, chunks
from dodensity.estimation.estimator import Estimator
from dodensity.estimation.grid import Grid
from dodensity.estimation.influence import CdfEstimate
from dodensity.estimation.scoring import residuals_of
from dodensity.estimation.sums import GroupSums
from dodensity.threads import parallel_map
from dodensity.treatments.population import Population
from dodensity.treatments.treatment import Intervention


def threshold_shares(
    estimator: Estimator,
    pair: tuple[Intervention, Intervention],
    population: Population,
    n_jobs: int | None,
) -> list[CdfEstimate]:
    """(F1(a), P(Y1 < b)) and (F0(a), F0(b)), averaged over the population."""
    rows, treatment, nuisances = estimator.rows, estimator.treatment, estimator.nuisances
    grid = Grid.over(rows.support, rows.outcome[rows.observed])
    # Below a cell that holds a single value lies the cell before. A column of 0 stands first.
    strictly_below = np.arange(len(grid.lasts)) + (grid.firsts != grid.lasts)
    weightings = [estimator.linear_weighting(at, population) for at in pair]
    needed = np.any([(w.members > 0) | (w.weights != 0) for w in weightings], axis=0)
    everyone = np.flatnonzero(needed & estimator.scored)

    def sums(index: Array) -> Array:
        designs = (treatment.design(rows.design(index), at.code, at.doses) for at in pair)
        cdfs = [nuisances.model_cdf(nuisances.folds[index], X, grid.lasts) for X in designs]
        for cdf in cdfs:
            cdf[:, -1] = 1
        first, second = map(_padded, cdfs)
        # From the top, so that with no gap to speak of, a is the last cell and costs no noise.
        a = len(grid.lasts) - np.round(first - second, 9)[:, ::-1].argmax(1)
        b = (first[:, strictly_below] - second[:, 1:]).argmin(1)
        cells, results = (np.c_[a, strictly_below[b]], np.c_[a, b + 1]), np.empty(2, object)
        for k, (at, weighting, cdf) in enumerate(zip(pair, weightings, cdfs, strict=True)):
            used = weighting.weights[index] != 0
            residuals = residuals_of(rows, treatment, nuisances, at, grid, index[used], cdf[used])
            values = np.take_along_axis(_padded(cdf), cells[k], 1)
            residuals = np.take_along_axis(_padded(residuals), cells[k][used], 1)
            results[k] = GroupSums.of(estimator.groups, weighting, index, values, residuals)
        return results

    totals = reduce(add, parallel_map(sums, (everyone[p] for p in chunks(len(everyone))), n_jobs))
    return list(map(estimator.with_errors, totals, pair))


def _padded(cells: Array) -> Array:
    return np.pad(cells, ((0, 0), (1, 0)))
