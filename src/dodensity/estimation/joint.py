"""The joint law of several outcomes under one intervention."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy.special import logsumexp

from dodensity.arrays import Array, Rng, chunks, rows_per_chunk
from dodensity.data.rows import Rows
from dodensity.errors import InputError
from dodensity.estimation.estimator import Estimator
from dodensity.estimation.influence import CdfEstimate
from dodensity.estimation.nuisances import Nuisances
from dodensity.estimation.sums import GroupSums
from dodensity.threads import parallel_map
from dodensity.treatments.population import Population
from dodensity.treatments.treatment import Intervention
from dodensity.treatments.weights import Weighting

_DENSITY_ROWS = 2000
_DRAWS = 200_000  # over all rows, for an expectation


@dataclass(frozen=True)
class JointLaw:
    rows: Rows
    nuisances: Nuisances
    estimator: Estimator  # of the first outcome: the weights are the same for all
    at: Intervention
    population: Population
    n_jobs: int | None

    def logpdf(self, points: Array) -> Array:
        """The models' density at k x outcomes points, averaged over a sample of the population."""
        members = self._members()
        through = members.cumsum() / members.sum()
        # An outcome without a density costs a model's prediction for every row and point.
        most = _DENSITY_ROWS // (5 if any(len(s.masses) for s in self.rows.supports) else 1)
        points, positions = np.unique(points, axis=0, return_inverse=True)
        count = min(most, int(np.count_nonzero(members)))
        picks = np.searchsorted(through, (np.arange(count) + 0.5) / count)
        shares = np.bincount(picks, minlength=len(members)) / count

        def part(task: tuple[Any, Array]) -> Array:
            model, index = task
            laws = model.laws(self._design(index))
            blocks = (points[None, block] for block in chunks(len(points), 512))
            weights = shares[index, None]
            return np.concatenate([logsumexp(laws.logpdf(b), axis=0, b=weights) for b in blocks])

        parts = parallel_map(part, self._tasks(shares > 0, 256), self.n_jobs)
        return np.logaddexp.reduce(list(parts))[positions.ravel()]

    def sample(self, size: int, rng: Rng) -> Array:
        members = self._members()
        counts = rng.multinomial(size, members / members.sum())
        draws = [np.empty((0, self.rows.outcomes.shape[1]))]
        for model, index in self._tasks(counts > 0, rows_per_chunk(counts.max())):
            own = model.laws(self._design(index)).sample(counts[index].max(), rng)
            draws.append(own[np.arange(own.shape[1]) < counts[index, None]])
        return rng.permutation(np.vstack(draws))

    def expectation(self, function: Callable[[Array], Array]) -> CdfEstimate:
        """The doubly robust mean of a function from n x outcomes to n x k.

        Each row's expectation under the model is simulated. That noise is independent between
        rows, so it shows in the influence like any other.
        """
        estimator, weighting = (
            self.estimator,
            self.estimator.linear_weighting(self.at, self.population),
        )
        needed = (weighting.members > 0) | (weighting.weights != 0)
        size = int(np.clip(_DRAWS / needed.sum(), 4, 200))
        tasks = list(self._tasks(needed, max(1, rows_per_chunk(size) // 4)))
        rngs = np.random.default_rng([estimator.seed, 3]).spawn(len(tasks))

        def sums(task: tuple[tuple[Any, Array], Rng]) -> GroupSums:
            return self._sums(*task[0], function, weighting, size, task[1])

        total = reduce(add, parallel_map(sums, zip(tasks, rngs, strict=True), self.n_jobs))
        return estimator.with_errors(total, self.at)

    def _sums(
        self,
        model: Any,
        index: Array,
        function: Callable[[Array], Array],
        weighting: Weighting,
        size: int,
        rng: Rng,
    ) -> GroupSums:
        treatment, groups = self.estimator.treatment, self.estimator.groups
        is_used = weighting.weights[index] != 0
        used, n_outcomes = index[is_used], self.rows.outcomes.shape[1]

        def simulated(X: Array) -> Array:
            if model is None:
                return (
                    0 * function(np.tile(np.nanmedian(self.rows.outcomes, 0), (len(X), 1)))[:, None]
                )
            draws = model.laws(X).sample(size, rng).reshape(-1, n_outcomes)
            return function(draws).reshape(len(X), size, -1)

        values = simulated(self._design(index))
        expected = values.mean(1)
        residuals = expected[:0]
        if len(used):
            own = expected[is_used]
            if treatment.n_doses:
                own = simulated(treatment.own_design(self.rows.design(used), used)).mean(1)
            residuals = function(self.rows.outcomes[used]) - own
        return GroupSums.of(groups, weighting, index, expected, residuals, values.std(1) / 2)

    def _members(self) -> Array:
        """The weight of each row that a model can speak for."""
        if self.nuisances.models[0] is None:
            raise InputError("method='ipw' fits no joint density. Use 'aipw' or 'plugin'.")
        members = self.population.members(self.estimator.treatment.arms) * self.rows.weights
        return members * self.estimator.scored

    def _tasks(self, needed: Array, most: int) -> Iterator[tuple[Any, Array]]:
        for model, scored in zip(self.nuisances.models, self.nuisances.scored, strict=True):
            index = scored[needed[scored]]
            yield from ((model, index[part]) for part in chunks(len(index), most))

    def _design(self, index: Array) -> Array:
        return self.estimator.treatment.design(self.rows.design(index), self.at.code, self.at.doses)
