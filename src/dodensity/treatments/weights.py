"""The weight w(t) of each row."""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array, effective_size
from dodensity.data.rows import Rows
from dodensity.errors import InputError
from dodensity.treatments.arms import MIN_ARM_ROWS
from dodensity.treatments.chances import Chances, Probe
from dodensity.treatments.kernel import Kernel, local_linear
from dodensity.treatments.overlap import (
    NOTED_SHARE,
    REFUSED_SHARE,
    Unsupported,
    check_enough,
    check_in_range,
    remedy,
)
from dodensity.treatments.population import Population
from dodensity.treatments.treatment import Intervention, Treatment

_CAP = 0.7


@dataclass(frozen=True)
class Weighting:
    """Per row, each times the sampling weight.

    Attributes
    ----------
    members
        Whether the row is in the population.
    weights
        How many members the row's outcome stands for.
    unsupported
        The part of a member that no row can stand for, because weights are capped.
    doubt
        The relative error of the weight, on the probed rows.
    """

    members: Array
    weights: Array
    unsupported: Array
    doubt: Array
    notes: list[str]


@dataclass(frozen=True)
class Weigher:
    """Inverse-probability weights: for an arm, and within it for the rows near a lone dose."""

    rows: Rows
    treatment: Treatment
    chances: Chances
    probe: Probe
    kernels: dict[int, Kernel]
    scored: Array  # false for rows that only train

    def weigh(self, at: Intervention, population: Population) -> Weighting:
        """The weights, capped so that no row carries more than 0.7 / sqrt(m) of the population.

        m counts the rows that inform the estimate, so the cap is of the order of a standard error.
        """
        rows, probe, included = self.rows, self.probe, population.included_arms
        members = population.members(self.treatment.arms)
        informative = self._informative(at, population)
        nearness, distances = np.ones(len(informative)), None
        dose = own_doses = None
        if at.code in self.kernels:
            dose, own_doses = at.doses[0], self.treatment.doses[:, 0]
            distances, nearness = self.kernels[at.code].around(own_doses[informative], dose)
            check_enough(nearness, rows.units[informative], at)
        size = members.sum()
        informed = min(effective_size(nearness), size)
        nearby = effective_size(nearness) / len(informative)  # 1 for an arm
        cap = max(_CAP * size * nearby / np.sqrt(informed), 2.0, 2 * size / len(informative))

        own = self.chances.of(at.code, included, own_doses)[informative]
        weights = np.zeros(len(rows))
        weights[informative] = nearness * rows.weights[informative] / np.maximum(own, 1 / cap)
        if distances is not None:
            weights[informative] = local_linear(weights[informative], distances)
            check_enough(weights, rows.units, at)

        chances = self.chances.of(at.code, included, dose)
        unsupported = members * rows.weights * np.maximum(1 - cap * chances, 0)
        ours, rivals = np.maximum(
            [chances[probe.rows], probe.chances.of(at.code, included, dose)], 1 / cap
        )
        disagreement = (
            (members * rows.weights)[probe.rows] * 2 * abs(rivals - ours) / (rivals + ours)
        )
        doubt = np.zeros(len(rows))
        doubt[probe.rows] = probe.scale * (disagreement + unsupported[probe.rows])

        share = unsupported.sum() / (rows.weights @ members)
        clipped = ((own < 1 / cap) & (nearness > 0)).sum()
        finding = (
            f"{(unsupported > 0).sum():,} of {size:,} rows had a "
            f"{'chance' if dose is None else 'relative chance'} below {1 / cap:.2g} of "
            f"{at.description}{'' if rows.observed.all() else ' with an observed outcome'}, so no "
            f"rows like them speak for {share:.1%} of the population."
        )
        if share > REFUSED_SHARE:
            message = f"There is too little overlap: {finding}"
            if dose is not None:
                raise Unsupported(message)
            advice = remedy(rows, self.treatment, self.chances, at, population)
            raise InputError(f"{message} {advice}")
        notes = []
        if share > NOTED_SHARE or (clipped and dose is None):
            notes.append(
                f"Overlap is weak{' in a few rows' * bool(share <= NOTED_SHARE)}: {finding} The "
                "outcome model is extrapolated to that share, and "
                f"intervals are widened for it. Weights clipped at {cap:.0f}: {clipped:,}."
            )
        return Weighting(members * rows.weights, weights, unsupported, doubt, notes)

    def _informative(self, at: Intervention, population: Population) -> Array:
        """The rows of the arm that have an outcome."""
        own = (self.treatment.arms.codes == at.code) & self.rows.observed
        check_in_range(self.treatment, at, own)
        informative = np.flatnonzero(own & population.eligible & self.scored)
        if len(informative) < MIN_ARM_ROWS or np.ptp(self.rows.units[informative]) == 0:
            raise InputError(
                f"Among {population.description}, only {len(informative)} rows can speak for "
                f"{at.description}, which is too few rows or clusters. Widen the population."
            )
        return informative
