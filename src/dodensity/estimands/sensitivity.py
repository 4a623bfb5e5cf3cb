"""Hidden confounding that may change the odds of an arm by a factor of at most L (Tan 2006).

The rows that did not receive the arm may then have outcomes that are up to L times as likely, or
as unlikely, as those of similar rows that did. The extreme cases bound the CDF sharply (Dorn and
Guo 2023). With e the propensity, D = 1{T = t} and G(F) that extreme case, the score is

    D F + (1 - D) G(F) + w (e + (1 - e) G'(F)) (1{Y <= y} - F)

For an odds factor f on low outcomes, G(F) - F = (f - 1) min(F, (1 - F) / f). Only the distance from
the plain score is worked out here, so that one pass of the model serves any number of factors.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from dodensity.arrays import Array, chunks
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.estimand import CHUNK_ROWS
from dodensity.engine.run import Engine
from dodensity.engine.sums import Terms, group_sums, means_of
from dodensity.estimands.aipw import Finisher, aipw
from dodensity.estimands.cdf import Cdf
from dodensity.inference.grid import Grid
from dodensity.inference.multipliers import Multipliers
from dodensity.interventions.population import Population
from dodensity.interventions.weighting import Weighting, Weights
from dodensity.nuisances.outcome import grid_cdf
from dodensity.nuisances.propensity import PROPENSITY
from dodensity.results import Distribution
from dodensity.threads import parallel_map
from dodensity.work import added

_APPROXIMATING_ROWS = 50_000  # of which a tenth must be in the smallest arm
_MAX_KEPT_VALUES = 7_000_000  # rows x cells


class ArmBounds:
    """The extreme distributions of one arm: the estimate, moved by its distance from a bound.

    That distance is less noisy than either, so a large table gives it from part of its sample. A
    small one keeps its model's CDFs, since a search for a breakdown point asks for many factors.
    """

    def __init__(self, engine: Engine, plain: Cdf) -> None:
        self._law, self._n_jobs = engine.ask(plain), engine.n_jobs
        samples = engine.samples(plain.population, plain.outcome)
        weightings = [plain.at.plan(sample, plain.population) for sample in samples]
        self._finisher, self._n_repeats = Finisher.of(samples[0], weightings[0]), len(samples)
        self._stretches = [
            (sample, index, weighting)
            for sample, weighting in zip(samples, weightings, strict=True)
            for index in _scored_rows(sample, plain.population)
        ]

    @staticmethod
    def shared(engine: Engine, plain: Cdf) -> ArmBounds:
        """One serves all comparisons with the arm, and is freed with the last of them."""
        in_use = engine.cache.get(ArmBounds, WeakValueDictionary[Cdf, ArmBounds])
        return in_use.get(plain) or in_use.setdefault(plain, ArmBounds(engine, plain))

    def at(self, factors: Sequence[float]) -> list[Distribution]:
        """For each odds factor on low outcomes: L for the highest CDF, 1 / L for the lowest."""
        law, laws = self._law, {1.0: self._law}
        if wanted := set(factors) - {1}:
            # The plug-in method has no multipliers, and its finisher drops the errors anyway.
            multipliers = law._estimate.plugin.multipliers or Multipliers((), 0)
            for factor, sums in added(self._distances(wanted)).items():
                distance = self._finisher(means_of(sums, multipliers, self._n_repeats))
                laws[factor] = Distribution(law._grid, law._estimate + distance, law.context)
        return [laws[factor] for factor in factors]

    def _distances(self, factors: Collection[float]) -> Iterator[dict[float, Terms]]:
        n_rows = sum(len(index) for _, index, _ in self._stretches)
        if n_rows * len(self._law._cdf) <= _MAX_KEPT_VALUES:
            return parallel_map(lambda rows: rows.distances(factors), self._kept, 1)
        return parallel_map(
            lambda own: self._modelled(own).distances(factors), self._stretches, self._n_jobs
        )

    @cached_property
    def _kept(self) -> list[_ModelledRows]:
        return list(parallel_map(self._modelled, self._stretches, self._n_jobs))

    def _modelled(self, stretch: tuple[Sample, Array, Weighting]) -> _ModelledRows:
        sample, index, weighting = stretch
        return _ModelledRows.of(sample.take(index), weighting, self._law._grid)


def _scored_rows(sample: Sample, population: Population) -> list[Array]:
    """In stretches. They go fold by fold, so that each calls few models."""
    rows, eligible, stride = sample.rows, population.eligible(sample), 1
    if len(sample.everyone) < rows.schema.counts.usable:
        sizes = np.bincount(rows.treatment.arms.codes[eligible & rows.observed])
        stride += min(len(sample), 10 * int(sizes[sizes > 0].min())) // _APPROXIMATING_ROWS
    index = np.concatenate([own[::stride] for own in sample.by_fold(eligible)])
    return [index[part] for part in chunks(len(index), CHUNK_ROWS)]


@dataclass(frozen=True)
class _ModelledRows:
    """All of the score that does not depend on the factor."""

    chunk: Chunk
    weights: Weights
    cdf: Array  # needed rows x cells of F
    is_counterfactual: Array  # needed rows x 1 of 1 - D
    residuals: Array  # used rows x cells of (1 - e) (1{Y <= y} - F)

    @classmethod
    def of(cls, chunk: Chunk, weighting: Weighting, grid: Grid) -> Self:
        rows, weights, arm = chunk.rows, weighting(chunk), weighting.at.key
        needed, used = weights.needed, weights.used
        cdf = grid_cdf(chunk, chunk.folds[needed], weights.assigned.design(rows, needed), grid)
        by_arm = chunk[PROPENSITY][used] * weighting.population.included_arms
        own = by_arm[:, [arm]] / np.maximum(by_arm.sum(1, keepdims=True), 1e-300)
        residuals = np.asarray(weighting.residuals(chunk, used, grid, cdf[weights.is_used]))
        # Single precision halves the time and the memory, which matters only with many cells.
        dtype = float if grid.support.discrete else np.float32
        members, weighted = weights.members.astype(dtype), weights.weights.astype(dtype)
        return cls(
            chunk,
            replace(weights, members=members, weights=weighted),
            cdf.astype(dtype),
            (rows.treatment.arms.codes[needed, None] != arm).astype(dtype),
            ((1 - own) * residuals).astype(dtype),
        )

    def distances(self, factors: Collection[float]) -> dict[float, Terms]:
        """For each factor, the group sums of its score less the plain one."""
        groups = self.chunk.held_out.groups
        return {factor: group_sums(self._distance(float(factor)), groups) for factor in factors}

    def _distance(self, factor: float) -> Terms:
        weights, cdf = self.weights, self.cdf
        shifts = 1 - cdf
        shifts /= factor
        np.minimum(shifts, cdf, out=shifts)
        shifts *= (factor - 1) * self.is_counterfactual
        # G' - 1 is f - 1 below the kink of G, and 1 / f - 1 above it.
        residuals = (cdf < 1 / (1 + factor))[weights.is_used].astype(cdf.dtype)
        residuals *= factor - 1 / factor
        residuals += 1 / factor - 1
        residuals *= self.residuals
        is_far, spreads = weights.unsupported[weights.needed] > 0, np.zeros(cdf.shape, cdf.dtype)
        spreads[is_far] = shifts[is_far] * (1 - 2 * cdf[is_far] - shifts[is_far])  # of F (1 - F)
        return aipw(self.chunk, weights, shifts, residuals, spreads)
