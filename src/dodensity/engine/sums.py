"""Scores added up by group, which is all that is kept of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from dodensity.arrays import Addable, Array, Rng
from dodensity.engine.factored import Matrix, summed
from dodensity.inference.linearized import Linearized
from dodensity.inference.multipliers import Multipliers


class Term(NamedTuple):
    """Some rows' part in one normalised weighted mean."""

    rows: Array  # their positions within the chunk
    weights: Array
    values: Matrix  # those rows x k


# By name: a `Term`, a plain total (an array or an `Addable`), or more of these.
Terms = Mapping[str, Any]


@dataclass(frozen=True)
class GroupSums(Addable):
    weights: Array  # groups
    values: Array  # groups x k, weighted


@dataclass(frozen=True)
class Groups:
    """The group of each row. Clusters stay whole, so groups are independent."""

    of_row: Array
    count: int

    @classmethod
    def of(cls, units: Array, most: int, rng: Rng) -> Self:
        """At random: in a sorted table, groups by position would differ too little."""
        n_units = int(units.max()) + 1
        return cls((rng.permutation(n_units) % most).astype(np.int16)[units], min(n_units, most))

    def add_up(self, term: Term) -> GroupSums:
        groups = self.of_row[term.rows]
        totals = np.bincount(groups, term.weights, self.count)
        return GroupSums(totals, summed(term.values, groups, term.weights, self.count))


def group_sums(terms: Any, groups: Groups) -> Any:
    """With each `Term` added up by group."""
    if isinstance(terms, Mapping):
        return {name: group_sums(own, groups) for name, own in terms.items()}
    return groups.add_up(terms) if isinstance(terms, Term) else terms


def means_of(sums: Any, multipliers: Multipliers, n_repeats: int) -> Any:
    """From sums over all rows and repeats: each term's mean, and each plain total per repeat."""
    if isinstance(sums, Mapping):
        return {name: means_of(own, multipliers, n_repeats) for name, own in sums.items()}
    if isinstance(sums, GroupSums):
        return Linearized.mean(sums.weights, sums.values, multipliers)
    return sums / n_repeats
