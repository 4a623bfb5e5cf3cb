"""Rows x cells in forms that are added up by group without ever being written out.

They stay in that form when rows are picked or one is subtracted from another. Under any other
operation they act as the arrays that they stand for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy.sparse import csc_array, issparse

from dodensity.arrays import Array

type Matrix = Any  # an array, or `Factored`


class Factored(NDArrayOperatorsMixin, ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def dense(self) -> Array: ...

    @abstractmethod
    def summed(self, groups: Array, weights: Array, n_groups: int) -> Array:
        """Groups x cells, in a new array."""

    def __sub__(self, other: Any) -> Matrix:
        is_alike = getattr(other, "shape", ()) == self.shape
        return _Difference(self, other) if is_alike else self.dense() - other

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.dense(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (own.dense() if isinstance(own, Factored) else own for own in inputs)
        return getattr(ufunc, method)(*arrays, **options)


def summed(values: Matrix, groups: Array, weights: Array, n_groups: int) -> Array:
    """Groups x cells: the weighted sum of the rows in each group."""
    if isinstance(values, Factored):
        return values.summed(groups, weights, n_groups)
    counts = weights != 0
    entries = (weights[counts], groups[counts], np.r_[0, counts.cumsum()])
    sums = csc_array(entries, (n_groups, len(groups))) @ values
    return sums.toarray() if issparse(sums) else sums


@dataclass(frozen=True, eq=False)
class Product(Factored):
    """The product of rows x few and few x cells. The first may be sparse."""

    left: Any
    right: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    def __getitem__(self, rows: Array | slice) -> Product:
        return Product(self.left[rows], self.right)

    def dense(self) -> Array:
        return self.left @ self.right

    def summed(self, groups: Array, weights: Array, n_groups: int) -> Array:
        return summed(self.left, groups, weights, n_groups) @ self.right


@dataclass(frozen=True, eq=False)
class Indicators(Factored):
    """1{Y <= y}, for each row's outcome Y and each of the increasing values y."""

    outcomes: Array
    values: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.outcomes), len(self.values)

    def dense(self) -> Array:
        return self.outcomes[:, None] <= self.values

    def summed(self, groups: Array, weights: Array, n_groups: int) -> Array:
        width = len(self.values) + 1
        cells = self.values.searchsorted(self.outcomes) + width * groups.astype(np.intp)
        masses = np.bincount(cells, weights, n_groups * width).reshape(n_groups, width)
        return masses[:, :-1].cumsum(1, float)


@dataclass(frozen=True, eq=False)
class _Difference(Factored):
    first: Factored
    second: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.first.shape

    def dense(self) -> Array:
        return self.first.dense() - np.asarray(self.second)

    def summed(self, groups: Array, weights: Array, n_groups: int) -> Array:
        sums = self.first.summed(groups, weights, n_groups)
        sums -= summed(self.second, groups, weights, n_groups)
        return sums
