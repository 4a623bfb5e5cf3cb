"""The CDF of the outcome under an intervention (Chernozhukov, Fernandez-Val and Melly 2013)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dodensity.arrays import Array
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.estimand import Plan
from dodensity.engine.factored import Indicators, Matrix, Product
from dodensity.engine.nuisance import Nuisance
from dodensity.engine.run import Engine
from dodensity.engine.sums import Terms
from dodensity.errors import InputError
from dodensity.estimands.aipw import Finisher, aipw
from dodensity.estimands.moving import Mover
from dodensity.estimands.shortcuts import shortcuts
from dodensity.estimands.thinning import Thinning
from dodensity.inference.allowances import disagreement_factor
from dodensity.inference.grid import Grid
from dodensity.inference.skeleton import Skeleton
from dodensity.interventions.base import Intervention
from dodensity.interventions.dose import Unsupported
from dodensity.interventions.overlap import Overlap
from dodensity.interventions.population import Population
from dodensity.interventions.supported import Supported
from dodensity.interventions.weighting import Correction, Weighting, Weights
from dodensity.nuisances.outcome import grid_cdf
from dodensity.results import Distribution
from dodensity.results.context import Context

_CHUNK_VALUES = 4_000_000  # the rows given to the model, times their columns and cells


@dataclass(frozen=True)
class Cdf:
    """P(Y <= y | do(at)) in a population, at the top of each cell of a grid."""

    at: Intervention
    population: Population
    outcome: int | None = None

    @property
    def nuisances(self) -> Sequence[Nuisance]:
        return self.at.nuisances

    def plan(self, sample: Sample) -> Plan[Distribution]:
        rows, everyone = sample.rows, sample.everyone
        weighting = self.at.plan(sample, self.population)
        weights = weighting(sample)
        outcomes, size = rows.outcome[weights.used], weights.overlap.effective_size
        make_grid = partial(Grid.over, rows.support, outcomes, not weighting.is_exact, size)
        grid = sample.across_repeats((Grid, self.at, self.population), make_grid)
        n_folds, n_columns = sample.held_out.n_folds, len(rows.encoder.owners())
        factor = disagreement_factor(n_folds, n_columns, len(everyone))
        skeleton, thinning, mover = shortcuts(sample, weighting, weights, grid)
        correction = self.correction(sample, weighting, weights, grid)
        score = _Score(weighting, grid, correction, factor, skeleton, thinning, mover)
        finisher = Finisher.of(sample, weighting)

        def finish(means: Mapping[str, Any]) -> Distribution:
            means = thinning.restored(means) if thinning else means
            return Distribution(
                grid, finisher(means), _context(sample, weighting, means["overlap"])
            )

        most = _CHUNK_VALUES / (len(skeleton.cells if skeleton else grid.lasts) + 2 * n_columns)
        if thinning:
            most *= len(weights.needed) / len(thinning(sample, weights)[0].needed)
        return Plan(score, finish, f"Scoring {self.at.description}", int(most))

    def correction(
        self, sample: Sample, weighting: Weighting, weights: Weights, grid: Grid
    ) -> Correction:
        if sample.settings.method == "plugin":
            return _uncorrected
        return weighting.correction(sample, weights, grid)


@dataclass(frozen=True)
class _ModelCdf(Cdf):
    def correction(
        self, sample: Sample, weighting: Weighting, weights: Weights, grid: Grid
    ) -> Correction:
        return _uncorrected


def distributions(engine: Engine, estimands: Sequence[Cdf]) -> list[Distribution]:
    """Of one population and outcome. A refused dose is told which doses are supported."""
    try:
        return engine.ask_each(estimands, "Along the curve")
    except Unsupported as error:
        population, outcome = estimands[0].population, estimands[0].outcome
        advice = Supported(engine.samples(population, outcome), population).advice(error.arm)
        raise InputError(f"{error} {advice}") from None


def uncorrected_cdf(engine: Engine, estimand: Cdf) -> Array:
    """The outcome model's alone, on the same grid. With several doses the plug-in is not that."""
    law = engine.ask(estimand)
    if not law.context.is_doubly_robust:
        law = engine.ask(_ModelCdf(**vars(estimand)))
    return law._estimate.plugin.value


@dataclass(frozen=True)
class _Score:
    weighting: Weighting
    grid: Grid
    correction: Correction
    disagreement_factor: float
    skeleton: Skeleton | None
    thinning: Thinning | None
    mover: Mover | None

    def __call__(self, chunk: Chunk) -> Terms:
        weights = self.weighting(chunk)
        terms: dict[str, Any] = {"overlap": weights.overlap}
        if self.thinning:
            weights, controls = self.thinning(chunk, weights)
            terms |= controls
        if not len(needed := weights.needed):
            return terms
        probed, second_folds, weight_errors = self._weight_errors(chunk, weights)
        # One call for each fold's model serves its own rows and those that it probes.
        index, folds = np.r_[needed, probed], np.r_[chunk.folds[needed], second_folds]
        both, moved = self._modelled(
            chunk, index, folds, weights.assigned.design(chunk.rows, index)
        )
        cdf, second = both[: len(needed)], both[len(needed) :]
        remainder = weight_errors @ np.abs(second - cdf[np.searchsorted(needed, probed)])
        if moved is None:
            cdf, residuals = self.correction(chunk, weights, cdf)
        else:
            used = np.flatnonzero(weights.is_used)
            residuals = Indicators(moved[used], self.grid.lasts) - cdf[used]
        return {**terms, **aipw(chunk, weights, cdf, residuals, remainder=remainder)}

    def _modelled(
        self, chunk: Chunk, index: Array, folds: Array, X: Array
    ) -> tuple[Matrix, Array | None]:
        """Rows x cells of the model's CDF, and the moved outcomes if there is a mover."""
        grid, skeleton, moved = self.grid, self.skeleton, None
        if skeleton and self.mover:
            cdf, moved = self.mover(chunk, index, folds, X, grid, skeleton)
        else:
            cdf = grid_cdf(chunk, folds, X, grid, skeleton)
        return Product(cdf, skeleton.interpolation) if skeleton else cdf, moved

    def _weight_errors(self, chunk: Chunk, weights: Weights) -> tuple[Array, Array, Array]:
        """The probed rows whose weight is in doubt, their second folds, and arms x their errors.

        A relative error is how far two folds disagree, plus the part that the cap cuts off.
        """
        probes, index = chunk.probes(), chunk.held_out.probed
        assigned, first = weights.assigned.take(index), weights.propensities[index]
        least = 1 / self.weighting.caps(probes, assigned)
        second = np.maximum(self.weighting.propensities(probes, assigned), least)
        errors = weights.members[index] * 2 * abs(second - first) / (second + first)
        errors = (errors + weights.unsupported[index]) * chunk.held_out.rows_per_probe
        by_arm = assigned.by_arm(errors * self.disagreement_factor, len(chunk.rows.treatment.arms))
        return index[errors > 0], probes.folds[errors > 0], by_arm[:, errors > 0]


def _uncorrected(chunk: Chunk, weights: Weights, cdf: Matrix) -> tuple[Matrix, Matrix]:
    return cdf, Product(np.zeros((len(weights.used), 1)), np.zeros((1, cdf.shape[1])))


def _context(sample: Sample, weighting: Weighting, overlap: Overlap) -> Context:
    at, rows, settings = weighting.at, sample.rows, sample.settings
    return Context(
        study=settings.identity,
        method=settings.method,
        is_doubly_robust=weighting.is_doubly_robust,
        seed=settings.seed,
        outcome=rows.roles.outcomes[0],
        treatments=rows.roles.treatments,
        values=at.values,
        label=at.label,
        table_label=at.table_label,
        reach=at.reach,
        assumptions=at.assumptions,
        among=weighting.population.description,
        n_effective=overlap.effective_size,
        missing_by_arm=tuple(map(round, overlap.n_missing)),
        missing_treatments=rows.schema.counts.missing_treatments,
        notes=(*sample.notes, *weighting.notes(overlap)),
    )
