"""One dose for everyone: a kernel borrows the rows near it (Kennedy et al. 2017)."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dodensity.arrays import Array, cached_chunks, effective_size
from dodensity.data.arms import MIN_ARM_CLUSTERS
from dodensity.data.treatment import Treatment
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.factored import Matrix
from dodensity.errors import InputError
from dodensity.inference.grid import Grid
from dodensity.interventions.arm import Arm
from dodensity.interventions.assignment import Assignment
from dodensity.interventions.bandwidth import choose_kernel
from dodensity.interventions.kernel import Kernel
from dodensity.interventions.overlap import REFUSED_SHARE
from dodensity.interventions.population import Population
from dodensity.interventions.weighting import Weighting
from dodensity.nuisances.dose import DOSE_RATIO, RANKS, dose_ratio, outcome_ranks
from dodensity.nuisances.known import is_known
from dodensity.nuisances.profile import PROFILE

_MIN_EFFECTIVE_ROWS = 8


class Unsupported(InputError):
    """The data say too little about some doses. The caller adds which ones they do support."""

    def __init__(self, message: str, arm: int) -> None:
        super().__init__(message)
        self.arm = arm


@dataclass(frozen=True)
class Dose(Arm):
    """A lone dose, within an arm if the treatment has arms too."""

    nuisances = (*Arm.nuisances, DOSE_RATIO, RANKS, PROFILE)
    balances_in_sites = False
    max_groups = 400  # it rests on fewer rows, and is asked about many times

    def plan(self, sample: Sample, population: Population) -> Weighting:
        rows, everyone = sample.rows, sample.everyone
        check_in_range(everyone.rows.treatment, self, everyone.rows.observed)
        index = Weighting(self, population).informative(sample)
        doses = rows.treatment.doses[index, 0]
        kernel = sample.once((Kernel, self.key), partial(choose_kernel, everyone, self.key))
        kernel = kernel.around(self.doses[0], doses)
        nearness = kernel.nearness(doses)
        check_enough(nearness, rows.units[index], self)
        weighting = KernelWeighting(self, population, kernel=kernel)
        weighting = weighting.capped(sample, (index, nearness)).centred(sample, index)
        weights = weighting(sample)
        check_enough(weights.weights, rows.units, self)
        if weights.overlap.unsupported_share > REFUSED_SHARE:
            raise Unsupported(weighting.refusal(weights.overlap), self.key)
        return weighting

    @staticmethod
    def spread_by(treatment: Treatment) -> Array:
        return treatment.doses[:, 0]

    @staticmethod
    def takes_propensity(treatment: Treatment, propensity: Any) -> bool:
        return bool(treatment.arm_labels()) or not is_known(propensity)


@dataclass(frozen=True)
class DoseWeighting(Weighting):
    """The weighted rows had other doses, so their outcomes are moved to these at the same rank."""

    is_exact = False

    def residuals(self, chunk: Chunk, index: Array, grid: Grid, cdf: Matrix) -> Matrix:
        if RANKS not in chunk:
            return super().residuals(chunk, index, grid, cdf)
        ranks, residuals = outcome_ranks(chunk)[index], np.empty(cdf.shape)
        for rows in cached_chunks(*cdf.shape):
            own = np.asarray(cdf[rows])
            np.subtract(moved_indicators(own, ranks[rows]), own, out=residuals[rows])
        return residuals


@dataclass(frozen=True)
class KernelWeighting(DoseWeighting):
    """The arm's weight, times the local-linear kernel's, times f(T) / f(T | x)."""

    kernel: Kernel = field(kw_only=True)

    moves_outcomes = True
    warns_of_clipping = False  # some row is clipped near most doses
    propensity_name = "a relative density f(t | x) / f(t)"

    def propensities(self, chunk: Chunk, assigned: Assignment) -> Array:
        return self._of_any_dose(chunk)[:, 0] * dose_ratio(chunk, self.at.key, self.kernel.dose)

    def ratios(
        self, chunk: Chunk, index: Array, propensities: Array | None = None
    ) -> tuple[Array, Array, Array]:
        doses = chunk.rows.treatment.doses[:, 0]
        nearness = self.kernel.nearness(doses[index])
        near = np.flatnonzero(nearness > 0)
        index = index[near]
        factors = nearness[near] * self.kernel.line_factors(doses[index])
        return index, chunk.rows.weights[index] * factors, self._of_any_dose(chunk)[index, 1]

    def centred(self, sample: Sample, informative: Array) -> KernelWeighting:
        """With the slope that turns the kernel's local mean into a local line."""
        index, numerators, own = self.ratios(sample, informative)
        least = 1 / self.caps(sample, self.at.assign(sample.rows))[index]
        doses = sample.rows.treatment.doses[index, 0]
        return replace(self, kernel=self.kernel.centred(doses, numerators / np.maximum(own, least)))

    def _of_any_dose(self, chunk: Chunk) -> Array:
        """Rows x 2: the arm's propensity, and that times the ratio at the row's own dose."""

        def compute(whole: Chunk) -> Array:
            of_arm = Weighting.propensities(self, whole, self.at.assign(whole.rows))
            own = dose_ratio(whole, self.at.key, whole.rows.treatment.doses[:, 0])
            return np.array([of_arm, of_arm * own]).T

        return chunk.shared((KernelWeighting, self.at.key, self.population), compute)

    def dose_position(self, sample: Sample) -> float:
        return float(np.mean(sample.everyone.rows.treatment.doses < self.kernel.dose))


def moved_indicators(model_cdf: Array, ranks: Array) -> Array:
    """Rows x cells of 1{the moved outcome <= y}. A tie is spread over the span of its two ranks."""
    span = np.maximum(ranks[:, 1:] - ranks[:, :1], 1e-14)
    moved = model_cdf - ranks[:, 1:]  # in place from here on: this runs on every row and cell
    moved *= 1 / span
    moved += 1
    np.clip(moved, 0, 1, out=moved)
    moved[:, -1] = 1
    return moved


def check_in_range(treatment: Treatment, at: Arm, counted: Array | bool = True) -> None:
    doses = treatment.doses[(treatment.arms.codes == at.key) & counted]
    for name, dose, seen in zip(treatment.dose_names, at.doses, doses.T, strict=True):
        if not seen.min() <= dose <= seen.max():
            raise Unsupported(
                f"{at.description} is outside the data, where {name!r} runs from "
                f"{seen.min():.6g} to {seen.max():.6g}.",
                at.key,
            )


def check_enough(weights: Array, units: Array, at: Arm) -> None:
    """Refuses doses whose correction would rest on a handful of rows or clusters."""
    for totals, least, name in (
        (weights, _MIN_EFFECTIVE_ROWS, "rows"),
        (np.bincount(units, weights), MIN_ARM_CLUSTERS, "clusters"),
    ):
        size = effective_size(totals) if totals.any() else 0
        if size < least:
            raise Unsupported(
                f"Given the confounders, the effective sample size near {at.description} is only "
                f"{size:.1f} {name}, and at least {least} are needed.",
                at.key,
            )
