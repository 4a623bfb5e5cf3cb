"""The terms around a selection that are too small to select, but add up.

They come in blocks of terms that are likely to be of one size, and so share a ridge penalty.
"""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from dodensity.learners.basis import Design, Term
from dodensity.learners.selection import Selection

_MAX_NEIGHBOURS, _NEIGHBOUR_PRODUCTS = 300, 4e8  # the second is rows x neighbours^2
_SHORT_TAIL = 8  # standard deviations, within which a cubic does not run wild
_MAX_BY_ARM = _MAX_PAIRS = 120
_COSTLY_PRODUCTS = 1e9
_MIN_MEAN_Z2 = 1.12  # a mean z^2 below which shrinkage would leave next to nothing


def neighbours(selection: Selection, selected: list[Term]) -> Iterator[list[Term]]:
    """Those of the `selected` terms, then the weak effects of all columns."""
    design = selection.design
    yield from _relatives(design, selected)
    doses = [j for j in design.treatments if not design.binary[j]]
    yield [(atom,) for atom in design.family_of(doses[0])] if len(doses) == 1 else []
    for is_binary in (False, True):
        columns = [j for j in design.ranked if design.binary[j] == is_binary]
        if _have_signal(columns, selection):
            yield [(j,) for j in columns]
    is_first_curve = (design.orders == 1) & ~np.isin(design.owners, doses)
    yield [(atom,) for atom in np.flatnonzero(is_first_curve).tolist()]
    modifiers = design.ranked[: _MAX_BY_ARM // max(2, len(design.treatments))]
    yield [tuple(sorted(pair)) for pair in product(design.treatments, modifiers)]


def _relatives(design: Design, selected: list[Term]) -> Iterator[list[Term]]:
    """The other curves in the terms' columns, those columns' pairs, and the terms by arm."""
    column_sets = dict.fromkeys(
        tuple(sorted(set(design.owners[list(t)].tolist()))) for t in selected
    )
    room = most = int(min(_MAX_NEIGHBOURS, np.sqrt(_NEIGHBOUR_PRODUCTS / design.atoms.shape[1])))
    orders, arms = design.orders.tolist(), design.arms
    for columns in sorted(column_sets, key=len):
        members = [tuple(sorted(atoms)) for atoms in product(*map(design.family_of, columns))]
        members = [term for term in members if sum(orders[atom] for atom in term) <= 8]
        if len(members) <= min(room, 64):
            room -= len(members)
            yield members
        # Curves go straight beyond their last knots. Powers carry the bend on into the tails.
        varying = [j for j in columns if not design.binary[j]]
        if len(varying) == 1 and np.abs(design.atoms[varying[0]]).max() < _SHORT_TAIL:
            yield [tuple(sorted((*columns, *varying * more))) for more in (1, 2)]

    active = dict.fromkeys(j for own in column_sets for j in own if j not in design.treatments)
    yield list(combinations(sorted(list(active)[: int(np.sqrt(2 * min(most, _MAX_PAIRS)))]), 2))
    shared = [term for term in selected if not set(arms).intersection(term)]
    yield [tuple(sorted((*term, arm))) for term in shared for arm in arms][:_MAX_BY_ARM]


def _have_signal(columns: list[int], selection: Selection) -> bool:
    """Whether to include a block. As a heuristic for speed, a large one must beat noise."""
    design, problem, selected = selection.design, selection.problem, selection.terms
    if len(columns) ** 2 * len(problem.target) < _COSTLY_PRODUCTS:
        return True
    gradient = problem.family.newton(problem.target, selection.eta)[0]
    atoms, weighted = design.atoms[: len(design.basis.columns)], problem.weights * gradient
    variances = np.einsum("ij,ij,j->i", atoms, atoms, weighted**2) + 1e-300
    columns = [j for j in columns if j < len(atoms) and (j,) not in selected]
    return bool(((atoms @ weighted) ** 2 / variances)[columns].sum() > _MIN_MEAN_Z2 * len(columns))
