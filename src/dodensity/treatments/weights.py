"""The weight w(t) of each row, and what it shows about overlap."""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array
from dodensity.data.rows import MIN_ROWS, Rows
from dodensity.errors import InputError
from dodensity.treatments.arms import MIN_ARM_ROWS, Arms
from dodensity.treatments.population import Population, in_overlap

REFUSED_SHARE = 0.25
_NOTED_SHARE = 0.01
_CAP = 0.7


@dataclass(frozen=True)
class Chances:
    """Rows x arms: the chance of each arm, and of an observed outcome under it.

    A few rows are probed: the rivals hold what another fold's models make of them, and `probed`
    is the factor that scales their disagreement up to the error over all rows.
    """

    propensities: Array
    seen: Array
    rival_propensities: Array
    rival_seen: Array
    probed: Array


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


def arm_weighting(
    rows: Rows, arms: Arms, code: int, population: Population, fitted: Chances
) -> Weighting:
    """Inverse-probability weights for one arm.

    Weights are capped so that no row carries more than 0.7 / sqrt(arm size) of the population,
    which is the order of the standard error itself.
    """
    members = population.members(arms)
    informative = (arms.codes == code) & rows.observed & population.eligible
    arm = f"{arms.name!r} = {arms.labels[code]!r}"
    if informative.sum() < MIN_ARM_ROWS or len(np.unique(rows.units[informative])) < 2:
        raise InputError(
            f"Among {population.description}, only {informative.sum()} rows have {arm} and an "
            "outcome, which is too few rows or clusters. Ask about a wider population."
        )
    size = members.sum()
    cap = max(_CAP * size / np.sqrt(min(informative.sum(), size)), 2.0)
    chances, rivals = (
        arm[:, code] * seen[:, code] / np.maximum(arm @ population.included_arms, 1e-300)
        for arm, seen in (
            (fitted.propensities, fitted.seen),
            (fitted.rival_propensities, fitted.rival_seen),
        )
    )
    floored, rivals = np.maximum([chances, rivals], 1 / cap)
    weights = informative * rows.weights / floored
    unsupported = members * rows.weights * np.maximum(1 - cap * chances, 0)
    disagreement = members * rows.weights * 2 * abs(rivals - floored) / (rivals + floored)
    doubt = fitted.probed * (disagreement + unsupported)

    total = rows.weights @ members
    share = unsupported.sum() / total
    clipped = (informative & (chances < 1 / cap)).sum()
    finding = (
        f"{(unsupported > 0).sum():,} of {size:,} rows had a chance below {1 / cap:.2g} of {arm}"
        f"{'' if rows.observed.all() else ' with an observed outcome'}, so no rows like them "
        f"speak for {share:.1%} of the population."
    )
    if share > REFUSED_SHARE:
        remedy = _remedy(rows, arms, population, fitted.propensities)
        raise InputError(f"There is too little overlap: {finding} {remedy}")
    notes = []
    if clipped or share > _NOTED_SHARE:
        notes.append(
            f"Overlap is weak: {finding} The outcome model is extrapolated to that share, and "
            f"intervals are widened for it. Weights clipped at {cap:.0f}: {clipped:,}."
        )
    return Weighting(members * rows.weights, weights, unsupported, doubt, notes)


def _remedy(rows: Rows, arms: Arms, population: Population, propensities: Array) -> str:
    n_overlap = in_overlap(rows, arms, propensities).sum()
    check = f"heck that no confounder is a copy or a consequence of {arms.name!r}."
    if n_overlap < MIN_ROWS or population.description == "overlap":
        return (
            "Even among='overlap' has too few rows to answer for, so the remedy is data with "
            f"similar rows in every arm. C{check}"
        )
    return (
        f"Ask about the {n_overlap:,} rows that could have had any arm, with among='overlap' "
        f"(--among overlap), and c{check}"
    )
