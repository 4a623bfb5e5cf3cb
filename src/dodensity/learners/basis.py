"""The basis functions of the smooth learner.

An *atom* is a function of one column: the standardised column itself (a linear atom), a smooth
curve in it, a jump or a bend. A *term* is a product of atoms.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from dodensity.arrays import WIDE_CHUNK_ROWS, Array, chunks, scattered
from dodensity.learners.curves import Curves
from dodensity.learners.limits import Limits
from dodensity.learners.training_set import TrainingSet

Term = tuple[int, ...]  # the atoms to multiply; the empty term is the intercept

MAX_CURVED_COLUMNS = 40
_RANKING_ROWS = 10_000
_TRANSPOSED_ROWS = 2048  # a transposition is quick only while it fits the cache


class Jump(NamedTuple):
    cut: float
    share_above: float

    def __call__(self, x: Array) -> Array:
        return np.sign(x - self.cut) + (1 - 2 * self.share_above)  # centred


class Bend(NamedTuple):
    """0 up to the cut, and then a straight line to 1 at the last row that showed it."""

    cut: float
    end: float

    def __call__(self, x: Array) -> Array:
        return np.clip((x - self.cut) / (self.end - self.cut), 0, 1)


Knot = Jump | Bend


@dataclass(frozen=True)
class Basis:
    """Maps a matrix to atoms: its varying columns, standardised, then curves, then knots."""

    columns: Array
    limits: Limits
    centres: Array
    scales: Array
    curves: dict[int, Curves]
    knots: tuple[tuple[int, Knot], ...] = ()  # each with the linear atom that it is a function of

    def linear(self, X: Array) -> Array:
        """The first atoms x rows."""
        return self._standardise(X, np.empty((len(self.columns), len(X))))

    def atoms(self, X: Array, needed: Collection[int] | None = None) -> Array:
        """Atoms x rows. Curves that are not `needed` may be left at 0."""
        sizes = [len(self.columns), *(len(curves.sizes) for curves in self.curves.values())]
        ends = list(accumulate(sizes))
        atoms = np.zeros((ends[-1] + len(self.knots), len(X)))
        for rows in chunks(len(X), WIDE_CHUNK_ROWS):
            linear = self._standardise(X[rows], atoms[: ends[0], rows])
            for (start, stop), (j, curves) in zip(pairwise(ends), self.curves.items(), strict=True):
                if needed is None or any(atom in needed for atom in range(start, stop)):
                    curves(linear[j], atoms[start:stop, rows])
            for out, (j, knot) in zip(atoms[ends[-1] :, rows], self.knots, strict=True):
                out[:] = knot(linear[j])
        return atoms

    def _standardise(self, X: Array, out: Array) -> Array:
        for rows in chunks(len(X), _TRANSPOSED_ROWS):
            is_all = len(self.columns) == X.shape[1]
            out[:, rows] = (X[rows] if is_all else X[rows].take(self.columns, axis=1)).T
        self.limits.apply(out)
        out -= self.centres
        out *= 1 / self.scales
        return out


def evaluate(terms: Sequence[Term], atoms: Array) -> Array:
    """The terms' values, as terms x rows."""
    values = np.empty((len(terms), atoms.shape[1]), atoms.dtype)
    for row, term in zip(values, terms, strict=True):
        if len(term) < 2:
            row[:] = atoms[term[0]] if term else 1
            continue
        np.multiply(atoms[term[0]], atoms[term[1]], out=row)
        for atom in term[2:]:
            row *= atoms[atom]
    return values


@dataclass(frozen=True)
class Design:
    """A basis, its atoms on the training rows, and what is known about each atom.

    The atoms are in single precision, which halves the time of every pass over them.
    """

    sample: TrainingSet
    basis: Basis
    atoms: Array
    owners: Array  # the linear atom that each atom is a function of
    orders: Array  # 0 for a linear atom, then 1, 2, ... for ever more wiggly curves
    sizes: Array  # the prior scale of each atom's coefficient, relative to a linear atom's
    binary: Array
    treatments: list[int]  # their linear atoms
    ranked: list[int]  # the other linear atoms, by falling association with the target
    _orders_of_rows: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: TrainingSet, target: Array) -> Self:
        """`target`, or several as rows, decides which columns of a wide table come first."""
        raw = np.empty(sample.X.shape[::-1])
        for rows in chunks(len(sample.X), _TRANSPOSED_ROWS):
            raw[:, rows] = sample.X[rows].T
        columns = np.flatnonzero(np.ptp(raw, axis=1) > 0)
        raw = raw[columns]
        ordered = np.sort(raw, axis=1)
        low, high = ordered[:, :1].copy(), ordered[:, -1:].copy()
        binary = np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1) == 1
        limits = Limits.of(ordered)
        limits.apply(raw)
        centres = raw.mean(1, keepdims=True)
        # Indicators keep their scale, so that a rare category is not expected to matter more.
        scales = np.where(binary[:, None], (high - low) / 2, raw.std(1, keepdims=True))
        # An arm stays 0 or 1, so that its products shape that arm and leave the others alone.
        is_treatment = np.isin(columns, sample.treatment_columns)
        arms = is_treatment & binary
        centres[arms], scales[arms] = low[arms], (high - low)[arms]
        raw -= centres
        raw /= scales
        linear = raw.astype(np.float32)

        some = scattered(len(sample.X), _RANKING_ROWS)
        fits = association(linear.take(some, axis=1), np.atleast_2d(target)[:, some])
        order = np.lexsort((-fits, ~is_treatment))
        curved = sorted([int(j) for j in order if not binary[j]][:MAX_CURVED_COLUMNS])
        doses = np.flatnonzero(is_treatment & ~binary).tolist()
        fitted = {j: Curves.fit(raw[j], fine=doses == [j]) for j in curved}
        curves = {j: own for j, (own, _) in fitted.items()}
        basis = Basis(columns, limits, centres, scales, curves)
        described = [(j, 0, 1.0) for j in range(len(columns))]
        described += [(j, k + 1, s) for j, c in curves.items() for k, s in enumerate(c.sizes)]
        owners, orders, sizes = np.array(described).reshape(-1, 3).T
        return cls(
            sample,
            basis,
            np.vstack([linear, *(values for _, values in fitted.values())]),
            owners.astype(int),
            orders.astype(int),
            sizes,
            binary[owners.astype(int)],
            treatments=np.flatnonzero(is_treatment).tolist(),
            ranked=order[is_treatment.sum() :].tolist(),
        )

    def take(self, rows: Array) -> Self:
        """With some of its rows, given in order."""
        if len(rows) == len(self.sample.X):
            return self
        atoms = self.atoms.take(rows, axis=1)
        return replace(self, sample=self.sample.take(rows), atoms=atoms, _orders_of_rows={})

    def order_of_rows(self, atom: int) -> Array:
        if atom not in self._orders_of_rows:
            self._orders_of_rows[atom] = np.argsort(self.atoms[atom])
        return self._orders_of_rows[atom]

    def with_knots(self, knots: Sequence[tuple[int, Knot]]) -> Self:
        """Adds an atom for each knot, which counts as a binary column of its own."""
        if not knots:
            return self
        added = list(range(len(self.atoms), len(self.atoms) + len(knots)))
        basis = replace(self.basis, knots=(*self.basis.knots, *knots))
        return replace(
            self,
            basis=basis,
            atoms=np.vstack([self.atoms, *(knot(self.atoms[j]) for j, knot in knots)]),
            owners=np.r_[self.owners, added].astype(int),
            orders=np.pad(self.orders, (0, len(knots))),
            sizes=np.pad(self.sizes, (0, len(knots)), constant_values=1),
            binary=np.pad(self.binary, (0, len(knots)), constant_values=True),
            ranked=added + self.ranked,
        )

    @property
    def arms(self) -> list[int]:
        return [atom for atom in self.treatments if self.binary[atom]]

    def family_of(self, owner: int) -> list[int]:
        """A linear atom and its curves."""
        return np.flatnonzero(self.owners == owner).tolist()


def association(linear: Array, targets: Array) -> Array:
    """Each column's largest sum of squared correlations with a target, for screening.

    The three are of the column with the target, and of its square with the target and with the
    target's absolute deviation.
    """
    centred = targets.T - targets.mean(1)
    centred = (centred / (np.abs(centred).max(0) + 1e-300)).astype(linear.dtype)
    spread = np.abs(centred) - np.abs(centred).mean(0)
    squares = linear**2
    squares -= squares.mean(1, keepdims=True)
    views = [(linear, centred), (squares, centred), (squares, spread)]
    fits = [
        (a @ b) ** 2 / (np.outer(np.einsum("ij,ij->i", a, a), (b**2).sum(0)) + 1e-9)
        for a, b in views
    ]
    return np.sum(fits, axis=0).max(1)
