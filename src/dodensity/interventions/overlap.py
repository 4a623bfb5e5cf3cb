"""Whether the data support an intervention, and what to advise when they do not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Addable, Array
from dodensity.data.rows import MIN_ROWS, Rows
from dodensity.engine.chunk import Sample
from dodensity.interventions.assignment import Assignment
from dodensity.interventions.population import Population
from dodensity.nuisances.missing import OBSERVATION
from dodensity.nuisances.propensity import PROPENSITY

REFUSED_SHARE = 0.25
NOTED_SHARE = 0.01


@dataclass(frozen=True)
class Overlap(Addable):
    """Totals of some rows' weights. Those of a sample estimate the whole table's."""

    n_missing: Array  # by arm, the rows that received the treatment but have no outcome
    population: float
    unsupported: float
    weights: float
    squared_weights: float
    n_members: float
    n_unsupported: float
    n_clipped: float
    n_incomplete: float  # rows of any treatment that have no outcome

    @classmethod
    def of(
        cls,
        rows: Rows,
        members: Array,
        weights: Array,
        unsupported: Array,
        clipped: Array,
        missing: Array,
    ) -> Self:
        totals = (
            members.sum(),
            unsupported.sum(),
            weights.sum(),
            float(weights @ (weights / rows.design_weights)),
        )
        arms, counts = rows.treatment.arms, rows.design_weights
        n_members, n_unsupported, n_incomplete = (
            float(counts @ own) for own in (members > 0, unsupported > 0, ~rows.observed)
        )
        by_arm = np.bincount(arms.codes[missing], counts[missing], len(arms))
        return cls(by_arm, *totals, n_members, n_unsupported, counts[clipped].sum(), n_incomplete)

    @property
    def effective_size(self) -> float:
        return float(self.weights**2 / self.squared_weights)

    @property
    def unsupported_share(self) -> float:
        return self.unsupported / self.population


def remedy(sample: Sample, assigned: Assignment, population: Population) -> str:
    """For arms that have too little overlap."""
    rows, propensities = sample.rows, sample[PROPENSITY]
    if OBSERVATION in sample:
        is_hidden = assigned.pick(sample[OBSERVATION]) < 0.1
        if np.average(is_hidden, weights=rows.design_weights) > REFUSED_SHARE / 2:
            return (
                f"Some kinds of rows almost never have {rows.roles.outcomes[0]!r}. "
                "Leave those kinds out of the population, with among= or from the table."
            )
    overlap = Population.overlap(rows).eligible(sample)
    n_overlap = round(rows.design_weights[overlap].sum())
    names = " or ".join(map(repr, rows.roles.treatments))
    check = f"Check that no confounder is a copy or a consequence of {names}."
    if (sites := rows.schema.sites) and (lacking := assigned.pick(propensities) == 0).any():
        share = np.average(lacking, weights=rows.weights)
        check = f"For {share:.0%} of the rows, no row with the same {sites.name!r} has that arm."
        if not (propensities > 0).all(1).any():
            check += (
                f" If the treatment is assigned by {sites.name!r}, take that column out of the "
                "confounders, and keep it as the cluster."
            )
    if n_overlap < MIN_ROWS or population.description == "overlap":
        return (
            "Even among='overlap' has too few rows to answer for, so the remedy is data with "
            f"similar rows in every arm. {check}"
        )
    return (
        f"Ask about the {n_overlap:,} rows that could have had any arm, with among='overlap' "
        f"(--among overlap). {check}"
    )
