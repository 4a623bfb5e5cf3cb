"""The smooth learner: stepwise selection, then ridge regression on those terms and related ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import Self

import numpy as np

from dodensity.arrays import WIDE_CHUNK_ROWS, Array, chunks
from dodensity.learners.basis import Basis, Design, Term, evaluate
from dodensity.learners.families import GAUSSIAN, Family
from dodensity.learners.newton import Problem
from dodensity.learners.ridge import fit_ridge
from dodensity.learners.selection import Selection

_MAX_NEIGHBOURS, _NEIGHBOUR_PRODUCTS = 300, 4e8  # the second is rows x neighbours^2
_SHORT_TAIL = 8  # standard deviations, within which a cubic does not run wild
_MAX_BY_ARM = _MAX_PAIRS = 120
_MAX_PRODUCTS = 6
_DROPPED_Z2 = 0.2
_COSTLY_PRODUCTS = 1e9
_MIN_MEAN_Z2 = 1.12  # a mean z^2 below which shrinkage would leave next to nothing


@dataclass(frozen=True)
class Smooth:
    """A sum of terms, the intercept first. `predict` takes the atoms of `basis`."""

    basis: Basis
    terms: list[Term]
    coefficients: Array
    selected: list[Term]
    products: list[Term]  # the selected knots and products of confounders

    @classmethod
    def of(cls, selection: Selection) -> Self:
        """The selected terms alone, without shrinkage."""
        design, terms = selection.design, selection.terms
        return cls(
            design.basis, terms, selection.optimum.coefficients, terms, _products(design, terms)
        )

    def predict(self, atoms: Array) -> Array:
        constant, prefixes, slopes = self._by_prefix
        eta = np.empty(atoms.shape[1])
        for rows in chunks(len(eta), WIDE_CHUNK_ROWS):
            own = atoms[: slopes.shape[1], rows]
            eta[rows] = constant + np.einsum("ij,ij->j", evaluate(prefixes, own), slopes @ own)
        return eta

    @cached_property
    def needed(self) -> frozenset[int]:
        """The atoms that `predict` reads."""
        return frozenset(atom for term in self.terms + self.products for atom in term)

    def prognostic(self, X: Array) -> Array:
        """The values of `products`, as rows x terms."""
        needed = {atom for term in self.products for atom in term}
        return evaluate(self.products, self.basis.atoms(X, needed)).T if needed else X[:, :0]

    @cached_property
    def _by_prefix(self) -> tuple[float, list[Term], Array]:
        """Terms that differ only in their last atom share a row of one matrix product."""
        prefixes = {
            prefix: k for k, prefix in enumerate(dict.fromkeys(term[:-1] for term in self.terms))
        }
        slopes = np.zeros((len(prefixes), max((max(t) + 1 for t in self.terms if t), default=0)))
        for term, coefficient in zip(self.terms[1:], self.coefficients[1:], strict=True):
            slopes[prefixes[term[:-1]], term[-1]] = coefficient
        return self.coefficients[0], list(prefixes), slopes


def fit_smooth(
    design: Design,
    target: Array,
    family: Family,
    max_factors: int = 3,
    precision: Array | float = 1.0,
) -> tuple[Smooth, Array]:
    """The fit, and its leave-one-out prediction for each training row."""
    return shrunk(Selection.start(design, target, family, precision).grown(max_factors))


def shrunk(selection: Selection) -> tuple[Smooth, Array]:
    """The ridge regression around a selection, and its leave-one-out predictions."""
    design, problem = selection.design, selection.problem
    if problem.family is GAUSSIAN:
        problem = replace(problem, target=selection.winsorised_target)
    selected, start = selection.terms, selection.optimum.coefficients
    n_free = 1 + len(design.treatments)
    selected, start = _by_arm(design, selected, start)
    placed = {term: (max(0, k - n_free + 1), 1.0) for k, term in enumerate(selected)}
    weak = [own for own in _weak_columns(design) if _have_signal(own, selection)]
    atom_sizes = design.sizes.tolist()
    for block, members in enumerate(_blocks(design, selected[n_free:], weak), start=len(selected)):
        for term in members:
            placed.setdefault(term, (block, prod(atom_sizes[atom] for atom in term)))
    terms = list(placed)
    blocks, sizes = (np.array(column) for column in zip(*placed.values(), strict=True))
    features = evaluate(terms, design.atoms)
    features *= sizes[:, None].astype(np.float32)
    start = np.append(start, np.zeros(len(terms) - len(start)))
    coefficients, held_out = fit_ridge(problem, features, blocks, start)
    kept = _worth_predicting(problem, features, coefficients, held_out, len(selected))
    terms, coefficients = [terms[k] for k in kept], (coefficients * sizes)[kept]
    return Smooth(
        design.basis, terms, coefficients, selected, _products(design, selected)
    ), held_out


def _worth_predicting(
    problem: Problem, features: Array, coefficients: Array, eta: Array, n_selected: int
) -> Array:
    """The positions of all terms but those shrunk so far that together they are lost in noise."""
    gradient, curvature = problem.family.newton(problem.target, eta)
    weights = problem.weights * curvature / problem.family.dispersion(gradient, problem.weights, 0)
    z2 = coefficients**2 * np.einsum("ij,ij,j->i", features, features, weights.astype(np.float32))
    order = n_selected + np.argsort(z2[n_selected:], kind="stable")
    return np.delete(np.arange(len(z2)), order[z2[order].cumsum() < _DROPPED_Z2])


def _products(design: Design, selected: list[Term]) -> list[Term]:
    treated = set(np.flatnonzero(np.isin(design.owners, design.treatments)))
    stripped = (tuple(atom for atom in term if atom not in treated) for term in selected)
    n_columns = len(design.basis.columns)
    owners = {term: set(design.owners[list(term)]) for term in stripped if term}
    products = [term for term, own in owners.items() if len(own) > 1 or max(own) >= n_columns]
    return products[:_MAX_PRODUCTS]


def _by_arm(design: Design, selected: list[Term], start: Array) -> tuple[list[Term], Array]:
    """Gives each arm its own curves in a column along which the arms are seen to differ.

    A shared curve would impose one arm's curvature on another, just where that has few rows.
    """
    arms = design.arms
    if not 2 <= len(arms) <= 4 or not (design.atoms[arms].sum(0) == 1).all():
        return selected, start
    columns = [set(design.owners[list(term)]) for term in selected]
    differing = [own.difference(arms) for own in columns if own.intersection(arms)]
    split: dict[Term, float] = {}
    for term, own, coefficient in zip(selected, columns, start, strict=True):
        curved = len(own) == 1 and (len(term) > 1 or design.orders[term[0]] > 0)
        parts = (
            [tuple(sorted((*term, arm))) for arm in arms] if curved and own in differing else [term]
        )
        for part in parts:
            split[part] = split.get(part, 0) + coefficient
    return list(split), np.array(list(split.values()))


def _weak_columns(design: Design) -> list[list[int]]:
    """The columns other than the treatments, in two blocks: continuous, and binary."""
    return [[j for j in design.ranked if design.binary[j] == kind] for kind in (False, True)]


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


def _blocks(design: Design, selected: list[Term], weak: list[list[int]]) -> Iterator[list[Term]]:
    """Sets of terms that are likely to be of one size, and so share a penalty.

    Selection keeps only what is large. These keep what is small but adds up: the other curves
    in a selected term's columns, its differences between arms, and the many weak effects of the
    remaining columns.
    """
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
    doses = [j for j in design.treatments if not design.binary[j]]
    yield [(atom,) for atom in design.family_of(doses[0])] if len(doses) == 1 else []
    for own in weak:
        yield [(j,) for j in own]
    yield [
        (int(atom),)
        for atom in np.flatnonzero(
            (design.orders == 1) & ~np.isin(design.owners, design.treatments)
        )
    ]
    modifiers = design.ranked[: _MAX_BY_ARM // max(2, len(design.treatments))]
    yield [tuple(sorted(pair)) for pair in product(design.treatments, modifiers)]
