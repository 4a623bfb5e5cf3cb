"""The smooth learner: stepwise selection, then ridge regression on those terms and related ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from dodensity.arrays import WIDE_CHUNK_ROWS, Array, chunks
from dodensity.learners.basis import Basis, Design, Term, evaluate
from dodensity.learners.families import GAUSSIAN, Family
from dodensity.learners.neighbours import neighbours
from dodensity.learners.newton import Problem
from dodensity.learners.ridge import fit_ridge
from dodensity.learners.selection import Selection

_MAX_PRODUCTS = 6
_DROPPED_Z2 = 0.2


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
    atom_sizes = design.sizes.tolist()
    for block, members in enumerate(neighbours(selection, selected[n_free:]), start=len(selected)):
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
    fit = Smooth(design.basis, terms, coefficients, selected, _products(design, selected))
    return fit, held_out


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
