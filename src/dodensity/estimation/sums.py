"""The doubly robust score, added up by group one chunk at a time.

Row i's score for the CDF at y is F_i(y) + w_i (J_i(y) - F_i(y)), where F_i is the model's CDF
under the intervention and J_i(y) says whether the row's outcome is at most y.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from dodensity.arrays import Array, Rng

MAX_GROUPS = 1000


def assign_groups(units: Array, rng: Rng) -> Array:
    """At random: in a sorted table, groups by position would differ too little."""
    return (rng.permutation(units.max() + 1) % MAX_GROUPS)[units]


@dataclass(frozen=True)
class GroupSums:
    """All that is kept of the rows. Sums over disjoint sets of rows add up."""

    population: Array  # per group
    model: Array  # groups x cells: of F over the population
    weight: Array  # per group
    residual: Array  # groups x cells: of w (J - F)
    unsupported: float
    unsupported_model: Array  # per cell: of F over the unsupported share
    unsupported_spread: Array  # per cell: of F (1 - F) over it
    doubt: Array  # per cell: of the error in w times the error in F

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def sum_chunk(
    model_cdf: Array,
    cells: Array,
    groups: Array,
    n_groups: int,
    members: Array,
    weights: Array,
    unsupported: Array,
    doubt: Array,
) -> GroupSums:
    """`model_cdf` is rows x cells, and `cells` holds the cell of each row's own outcome."""
    n_rows, n_cells = model_cdf.shape

    def by_group(values: Array) -> Array:
        rows = np.flatnonzero(values)
        return csr_array((values[rows], (groups[rows], rows)), (n_groups, n_rows)) @ model_cdf

    slots = groups * n_cells + np.minimum(cells, n_cells - 1)
    below = np.bincount(slots, weights, n_groups * n_cells).reshape(n_groups, n_cells).cumsum(1)
    far = np.flatnonzero(unsupported)
    return GroupSums(
        population=np.bincount(groups, members, n_groups),
        model=by_group(members),
        weight=np.bincount(groups, weights, n_groups),
        residual=below - by_group(weights),
        unsupported=unsupported.sum(),
        unsupported_model=unsupported[far] @ model_cdf[far],
        unsupported_spread=unsupported[far] @ (model_cdf[far] * (1 - model_cdf[far])),
        doubt=doubt,
    )
