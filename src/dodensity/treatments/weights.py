"""The weight w(t) of each row, and what it shows about overlap."""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array, effective_size
from dodensity.data.rows import MIN_ROWS, Rows
from dodensity.errors import InputError
from dodensity.treatments.arms import MIN_ARM_CLUSTERS, MIN_ARM_ROWS
from dodensity.treatments.chances import Chances, Probe
from dodensity.treatments.kernel import Kernel, local_linear
from dodensity.treatments.population import Population, in_overlap
from dodensity.treatments.treatment import Intervention, Treatment

REFUSED_SHARE = 0.25
_MIN_EFFECTIVE_ROWS = 8
_NOTED_SHARE = 0.01
_CAP = 0.7


class Unsupported(InputError):
    """The data say too little about a dose. The caller adds which doses they do support."""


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
        """No row may carry more than 0.7 / sqrt(size) of the population, where size counts the
        rows that inform the estimate. That is the order of the standard error itself.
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
            raise InputError(f"{message} {self._remedy(at, population)}")
        notes = []
        if share > _NOTED_SHARE or (clipped and dose is None):
            notes.append(
                f"Overlap is weak: {finding} The outcome model is extrapolated to that share, and "
                f"intervals are widened for it. Weights clipped at {cap:.0f}: {clipped:,}."
            )
        return Weighting(members * rows.weights, weights, unsupported, doubt, notes)

    def _informative(self, at: Intervention, population: Population) -> Array:
        """The rows of the arm that have an outcome."""
        own = (self.treatment.arms.codes == at.code) & self.rows.observed
        for name, dose, seen in zip(
            self.treatment.dose_names, at.doses, self.treatment.doses[own].T, strict=True
        ):
            if not seen.min() <= dose <= seen.max():
                raise Unsupported(
                    f"{at.description} is outside the data, where {name!r} runs from "
                    f"{seen.min():.6g} to {seen.max():.6g}."
                )
        informative = np.flatnonzero(own & population.eligible & self.scored)
        if len(informative) < MIN_ARM_ROWS or np.ptp(self.rows.units[informative]) == 0:
            raise InputError(
                f"Among {population.description}, only {len(informative)} rows can speak for "
                f"{at.description}, which is too few rows or clusters. Widen the population."
            )
        return informative

    def _remedy(self, at: Intervention, population: Population) -> str:
        if np.mean(self.chances.seen[:, at.code] < 0.1) > REFUSED_SHARE / 2:
            return (
                f"Some kinds of rows almost never have {self.rows.roles.outcome!r}. "
                "Leave those kinds out of the population, with among= or from the table."
            )
        n_overlap = in_overlap(self.rows, self.treatment.arms, self.chances.propensities).sum()
        names = " or ".join(map(repr, self.treatment.names))
        check = f"heck that no confounder is a copy or a consequence of {names}."
        if n_overlap < MIN_ROWS or population.description == "overlap":
            return (
                "Even among='overlap' has too few rows to answer for, so the remedy is data with "
                f"similar rows in every arm. C{check}"
            )
        return (
            f"Ask about the {n_overlap:,} rows that could have had any arm, with among='overlap' "
            f"(--among overlap), and c{check}"
        )


def check_enough(weights: Array, units: Array, at: Intervention) -> None:
    """Refuses doses whose correction would rest on a handful of rows or clusters."""
    for totals, least, name in (
        (weights, _MIN_EFFECTIVE_ROWS, "rows"),
        (np.bincount(units, weights), MIN_ARM_CLUSTERS, "clusters"),
    ):
        size = effective_size(totals) if totals.any() else 0
        if size < least:
            raise Unsupported(
                f"Given the confounders, the data near {at.description} are worth only "
                f"{size:.1f} {name}, and at least {least} are needed."
            )
