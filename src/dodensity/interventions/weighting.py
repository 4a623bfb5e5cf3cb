"""Inverse-propensity weights (Horvitz and Thompson 1952), with a cap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from dodensity.arrays import Array
from dodensity.data.arms import MIN_ARM_ROWS
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.factored import Indicators, Matrix
from dodensity.errors import InputError
from dodensity.inference.grid import Grid
from dodensity.interventions.assignment import Assignment
from dodensity.interventions.overlap import NOTED_SHARE, REFUSED_SHARE, Overlap, remedy
from dodensity.interventions.population import Population
from dodensity.nuisances.missing import OBSERVATION
from dodensity.nuisances.oversampling import OVERSAMPLING
from dodensity.nuisances.propensity import PROPENSITY

if TYPE_CHECKING:
    from dodensity.interventions.base import Intervention

_CAP = 0.7


@dataclass(frozen=True)
class Weights:
    """Those of some rows for one question. Each includes the row's sampling weight.

    Attributes
    ----------
    assigned
        Each row's treatment under the intervention.
    members
        Its weight in the population, or 0 if it is outside it.
    weights
        How many members its outcome stands for.
    unsupported
        The part of a member that no outcome can stand for, because weights are capped.
    propensities
        Of the assigned treatment with an observed outcome, but no lower than the cap allows.
    """

    assigned: Assignment
    members: Array
    weights: Array
    unsupported: Array
    propensities: Array
    overlap: Overlap

    @cached_property
    def needed(self) -> Array:
        """The rows that enter a score."""
        return np.flatnonzero((self.members > 0) | (self.weights != 0))

    @cached_property
    def is_used(self) -> Array:
        """Whether each of the needed rows has its outcome used."""
        return self.weights[self.needed] != 0

    @cached_property
    def used(self) -> Array:
        return self.needed[self.is_used]


# From the model's CDF on the needed rows: the CDF to average, and the used rows' residuals.
Correction = Callable[[Chunk, Weights, Matrix], tuple[Matrix, Matrix]]


@dataclass(frozen=True)
class Weighting:
    """How any rows are weighted for one intervention and population. Calling it gives `Weights`."""

    at: "Intervention"
    population: Population
    cap: float = np.inf

    is_exact: ClassVar[bool] = True  # whether weighted rows had just the treatment assigned
    is_doubly_robust: ClassVar[bool] = True
    moves_outcomes: ClassVar[bool] = False  # whether its correction is of outcomes moved to a dose
    warns_of_clipping: ClassVar[bool] = True
    propensity_name: ClassVar[str] = "a propensity"

    def __call__(self, chunk: Chunk) -> Weights:
        rows, assigned = chunk.rows, self.at.assign(chunk.rows)
        followers, caps = self.followers(chunk, assigned), self.caps(chunk, assigned)
        propensities = self.propensities(chunk, assigned)
        members = self.population.members(chunk) * rows.weights
        index = np.flatnonzero(followers & rows.observed & chunk.scored)
        index, numerators, denominators = self.ratios(chunk, index, propensities)
        weights, floors = np.zeros(len(rows)), 1 / caps
        weights[index] = numerators / np.maximum(denominators, floors[index])
        unsupported = members * np.maximum(1 - caps * propensities, 0)
        clipped, missing = index[denominators < floors[index]], followers & ~rows.observed
        overlap = Overlap.of(rows, members, weights, unsupported, clipped, missing)
        members, propensities = members * chunk.scored, np.maximum(propensities, floors)
        return Weights(assigned, members, weights, unsupported, propensities, overlap)

    def followers(self, chunk: Chunk, assigned: Assignment) -> Array:
        """Whether each row is eligible and follows the intervention: it got the arm assigned."""
        return self.population.eligible(chunk) & (chunk.rows.treatment.arms.codes == assigned.arms)

    def propensities(self, chunk: Chunk, assigned: Assignment) -> Array:
        """P(assigned arm, outcome observed | x), over P(an arm of the population | x)."""
        included = chunk[PROPENSITY] @ self.population.included_arms
        return joint_propensities(chunk, assigned) / np.maximum(included, 1e-300)

    def ratios(self, chunk: Chunk, index: Array, propensities: Array) -> tuple[Array, Array, Array]:
        """Those of these followers that get a weight, and its numerator and denominator."""
        return index, chunk.rows.weights[index], propensities[index]

    def caps(self, chunk: Chunk, assigned: Assignment) -> Array:
        """A row with a small sampling weight may stand for more rows before it weighs too much."""
        if OVERSAMPLING not in chunk:
            return np.broadcast_to(self.cap, len(chunk))
        return self.cap * np.maximum(assigned.pick(chunk[OVERSAMPLING]), 1.0, dtype=float)

    def linear(self, chunk: Chunk) -> Weights:
        """Weights that carry the residual of any function of the outcome to the intervention."""
        return self(chunk)

    def unadjusted(self, chunk: Chunk, weights: Weights) -> Array:
        """The weights of an analysis that ignored the confounders."""
        return chunk.rows.weights * (weights.weights != 0)

    def residuals(self, chunk: Chunk, index: Array, grid: Grid, cdf: Matrix) -> Matrix:
        """Rows x cells of 1{Y <= y} - F(y), given the model's F under the assigned treatment."""
        return Indicators(chunk.rows.outcome[index], grid.lasts) - cdf

    def correction(self, sample: Sample, weights: Weights, grid: Grid) -> Correction:
        return partial(self._by_residuals, grid)

    def recalibrated(self, chunk: Chunk, index: Array, cdf: Array) -> Array:
        """What the correction makes of some rows' CDFs before they are averaged, value by value."""
        return cdf

    def dose_position(self, sample: Sample) -> float:
        """How far along its range a lone dose is, from 0 to 1."""
        return 0

    def informative(self, sample: Sample) -> Array:
        """The followers that have an outcome. Refuses if they are too few."""
        rows, followers = sample.rows, self.followers(sample, self.at.assign(sample.rows))
        index = np.flatnonzero(followers & rows.observed & sample.scored)
        if len(index) < MIN_ARM_ROWS or np.ptp(rows.units[index]) == 0:
            raise InputError(
                f"Among {self.population.description or 'everyone'}, only {len(index)} rows have "
                f"{self.at.description} and an outcome, which is too few rows or clusters. Widen "
                "the population."
            )
        return index

    def capped(self, sample: Sample, near: tuple[Array, Array] | None = None) -> Self:
        """So that no row carries more than 0.7 / sqrt(m) of the population.

        m is the effective number of informative rows. A kernel gives those in `near`, with how much
        each counts. The cap is a heuristic, which holds one row's share to the order of a standard
        error. It is at least twice the mean weight.
        """
        rows, members = sample.rows, self.population.members(sample)
        index = near[0] if near else self.informative(sample)
        counts, nearness = rows.design_weights[index], near[1] if near else np.ones(len(index))
        n_near = (counts @ nearness) ** 2 / (counts @ nearness**2)
        mean_weight = rows.weights @ members / rows.weights[index].sum()
        cap = _CAP * mean_weight * n_near / np.sqrt(min(n_near, rows.design_weights @ members))
        return replace(self, cap=max(cap, 2.0, 2 * mean_weight))

    def checked(self, sample: Sample) -> Self:
        """Refuses if too much of the population is unsupported."""
        weights = self(sample)
        if weights.overlap.unsupported_share > REFUSED_SHARE:
            advice = remedy(sample, weights.assigned, self.population)
            raise InputError(f"{self.refusal(weights.overlap)} {advice}")
        return self

    def refusal(self, overlap: Overlap) -> str:
        return f"There is too little overlap: {self._finding(overlap)}"

    def _finding(self, overlap: Overlap) -> str:
        share = overlap.unsupported_share
        spelt = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
        return (
            f"{overlap.n_unsupported:,.0f} of {overlap.n_members:,.0f} rows had "
            f"{self.propensity_name} below {1 / self.cap:.2g} for {self.at.description}"
            f"{' with an observed outcome' * bool(overlap.n_incomplete)}, so there are no "
            f"comparable rows for {spelt} of the population."
        )

    def notes(self, overlap: Overlap) -> list[str]:
        is_wide, n_clipped = overlap.unsupported_share > NOTED_SHARE, round(overlap.n_clipped)
        if not is_wide and not (self.warns_of_clipping and n_clipped):
            return []
        clipped = (
            "1 row had its weight" if n_clipped == 1 else f"{n_clipped:,} rows had their weights"
        )
        return [
            f"Overlap is weak{' in a few rows' * (not is_wide)}: {self._finding(overlap)} The "
            "outcome model is extrapolated to that share, and intervals are widened for it."
            + f" {clipped} clipped at {self.cap:.0f}."
            * bool(n_clipped)
        ]

    def _by_residuals(
        self, grid: Grid, chunk: Chunk, weights: Weights, cdf: Matrix
    ) -> tuple[Matrix, Matrix]:
        return cdf, self.residuals(chunk, weights.used, grid, cdf[weights.is_used])


def joint_propensities(chunk: Chunk, assigned: Assignment) -> Array:
    """P(assigned arm, outcome observed | x)."""
    observed = assigned.pick(chunk[OBSERVATION]) if OBSERVATION in chunk else 1
    return assigned.pick(chunk[PROPENSITY]) * observed
