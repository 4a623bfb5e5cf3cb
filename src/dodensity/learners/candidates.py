"""The terms that forward selection tries next.

As in MARS (Friedman, 1991), a candidate is a parent term times one atom.
"""

from itertools import combinations, islice

import numpy as np

from dodensity.arrays import CHUNK_ROWS, Array, chunks
from dodensity.learners.basis import Design, Term, evaluate

_SHORTLIST = 30
_PAIRED_COLUMNS = 100  # every product of two is tried among this many columns
_TRIPLED_COLUMNS = 12
_CURVED_PARENTS = 6  # the columns whose curves are parents too


def multiplicity_penalties(design: Design, terms: list[Term]) -> Array:
    """What each atom adds to the z^2 that a term must reach: 2 log(number of candidates).

    That is the risk inflation criterion (Foster and George, 1994). The count is a heuristic, which
    favours smooth curves, treatments, and columns that are already in the model.
    """
    active = _active(design, terms)
    n_candidates = np.full(len(design.owners), len(design.ranked) + 1)
    n_candidates[active] = len(active) + 1
    n_candidates[design.treatments] = len(design.treatments) + 1
    return 2 * np.log(n_candidates[design.owners] * (1 + design.orders))


def shortlist(
    design: Design,
    terms: list[Term],
    weights: Array,
    gradient: Array,
    max_factors: int,
    blind_factors: int,
) -> list[Term]:
    """The new products with the largest score statistics for their penalty.

    Beside the model's own relatives, products of up to `blind_factors` columns are tried, since a
    product may show in none of its parts.
    """
    penalties, n_linear = multiplicity_penalties(design, terms), len(design.basis.columns)
    related = _related_parents(design, terms, max_factors)
    blind: list[Term] = [(atom,) for atom in design.ranked[:_PAIRED_COLUMNS] if blind_factors > 1]
    if blind_factors > 2:
        blind += combinations(sorted(design.ranked[:_TRIPLED_COLUMNS]), 2)
    parents = list(dict.fromkeys(related + blind))

    blocks = [(slice(len(related)), slice(None)), (slice(len(related), None), slice(n_linear))]
    z2 = _statistics(design.atoms, parents, blocks, weights, gradient)
    by_atom = penalties.tolist()
    penalty = np.array([sum(by_atom[a] for a in parent) for parent in parents])[:, None] + penalties
    # Rounded, so that floating-point noise cannot reorder equivalent candidates.
    priority = np.round(z2 / (2 + penalty) ** 2, 4).ravel()
    count = min(4 * _SHORTLIST, priority.size)
    best = np.flatnonzero(priority >= max(np.partition(priority, -count)[-count], 1e-4))
    best = best[np.argsort(-priority[best], kind="stable")[:count]]
    pairs = (divmod(k, len(design.atoms)) for k in best.tolist())
    found, owners = (tuple(sorted((*parents[i], j))) for i, j in pairs), design.owners.tolist()
    new = (t for t in dict.fromkeys(found) if t not in terms and _has_low_degree(design, owners, t))
    return list(islice(new, _SHORTLIST))


def _statistics(
    atoms: Array,
    parents: list[Term],
    blocks: list[tuple[slice, slice]],
    weights: Array,
    gradient: Array,
) -> Array:
    """Parents x atoms of z^2, within some blocks of that matrix.

    The variance is a sandwich in which the largest residuals are winsorised. Otherwise a term that
    explains a few far rows could never stand out.
    """
    scores, squares = (weights * gradient).astype(np.float32), weights * gradient**2
    rank = int(0.99 * len(squares))
    squares = np.minimum(squares, np.partition(squares, rank)[rank]).astype(np.float32)
    sums, variances = np.zeros((2, len(parents), len(atoms)), np.float32)
    for rows in chunks(len(weights), 2 * CHUNK_ROWS):
        factors, weighted = evaluate(parents, atoms[:, rows]), atoms[:, rows] * scores[rows]
        for own, other in blocks:
            sums[own, other] += factors[own] @ weighted[other].T
        factors *= factors
        np.square(atoms[:, rows], out=weighted)
        weighted *= squares[rows]
        for own, other in blocks:
            variances[own, other] += factors[own] @ weighted[other].T
    return sums**2 / (variances + 1e-20)


def _active(design: Design, terms: list[Term]) -> list[int]:
    return list(dict.fromkeys(design.owners[[atom for term in terms for atom in term]].tolist()))


def _related_parents(design: Design, terms: list[Term], max_factors: int) -> list[Term]:
    """The terms whose product with any atom is a candidate. An arm does not count as a factor."""
    if max_factors == 1:
        return terms[: 1 + len(design.treatments)]
    active, arms = _active(design, terms), design.arms
    parents = [term for term in terms if sum(atom not in arms for atom in term) < max_factors]
    parents += [(j,) for j in active]
    parents += [(atom,) for j in active[:_CURVED_PARENTS] for atom in design.family_of(j)]
    return list(dict.fromkeys(parents))


def _has_low_degree(design: Design, owners: list[int], term: Term) -> bool:
    """A column may enter a product twice only as its square: higher powers extrapolate wildly."""
    own = [owners[atom] for atom in term]
    return len(set(own)) == len(own) or all(
        own.count(j) == 1 or (term.count(j) == own.count(j) == 2 and not design.binary[j])
        for j in own
    )
