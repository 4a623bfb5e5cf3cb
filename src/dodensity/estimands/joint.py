"""The joint law of several outcomes under one intervention."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from dodensity.arrays import Array, Rng, chunks, rows_per_chunk
from dodensity.data.support import Support
from dodensity.engine.run import Engine
from dodensity.errors import InputError
from dodensity.estimands.expectation import Expectation
from dodensity.inference.linearized import OneStep
from dodensity.interventions.base import Intervention
from dodensity.interventions.population import Population
from dodensity.nuisances.outcome import outcome_models
from dodensity.threads import parallel_map

_DENSITY_ROWS = 2000


@dataclass(frozen=True)
class JointLaw:
    """What a `JointDistribution` passes its questions to. Densities and draws are the models'."""

    engine: Engine
    at: Intervention
    population: Population

    @property
    def supports(self) -> tuple[Support, ...]:
        return self.engine.rows.supports

    def expectation(self, function: Callable[[Array], Array]) -> OneStep:
        return self.engine.ask(Expectation(function, self.at, self.population), keep=False)

    def logpdf(self, points: Array) -> Array:
        """At k x outcomes points, averaged over a systematic sample of the population."""
        members = self._members()
        # An outcome without a density costs a model's prediction for every row and point.
        most = _DENSITY_ROWS // (5 if any(len(s.masses) for s in self.supports) else 1)
        points, positions = np.unique(points, axis=0, return_inverse=True)
        count = min(most, int(np.count_nonzero(members)))
        picks = np.searchsorted(members.cumsum() / members.sum(), (np.arange(count) + 0.5) / count)
        shares = np.bincount(picks, minlength=len(members)) / count

        def part(task: tuple[Any, Array, Array]) -> Array:
            model, X, index = task
            laws, weights = model.laws(X), shares[index, None]
            some = (points[None, own] for own in chunks(len(points), 512))
            return np.concatenate([logsumexp(laws.logpdf(own), axis=0, b=weights) for own in some])

        parts = parallel_map(part, self._designs(shares > 0, 256), self.engine.n_jobs)
        return np.logaddexp.reduce(list(parts))[positions.ravel()]

    def sample(self, size: int, rng: Rng) -> Array:
        members = self._members()
        counts = rng.multinomial(size, members / members.sum())
        draws = [np.empty((0, len(self.supports)))]
        for model, X, index in self._designs(counts > 0, rows_per_chunk(int(counts.max()))):
            own = model.laws(X).sample(counts[index].max(), rng)
            draws.append(own[np.arange(own.shape[1]) < counts[index, None]])
        return rng.permutation(np.vstack(draws))

    def _members(self) -> Array:
        """The weight of each row at hand that has a held-out model."""
        if self.engine.settings.method == "ipw":
            raise InputError("method='ipw' fits no joint density. Use 'aipw' or 'plugin'.")
        sample = self.engine.samples(self.population)[0]
        return self.population.members(sample) * sample.rows.weights * sample.scored

    def _designs(self, wanted: Array, most: int) -> Iterator[tuple[Any, Array, Array]]:
        """A few rows at a time: their held-out model, what it is given, and which they are."""
        sample = self.engine.samples(self.population)[0]
        assigned = self.at.assign(sample.rows)
        for model, index in zip(outcome_models(sample), sample.by_fold(wanted), strict=True):
            for part in chunks(len(index), most):
                yield model, assigned.design(sample.rows, index[part]), index[part]
