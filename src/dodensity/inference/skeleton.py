"""A few cells of a grid at which the rows' CDFs determine them at all the other cells.

The rows' laws are much alike, so rows x cells has a low rank. This is its interpolative
decomposition, by a pivoted Cholesky factor of the cells' covariance (Cheng and others 2005). It
needs no knowledge of the model, and follows point masses and bounds as it does anything else.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from dodensity.arrays import Array

_TOLERANCE = 0.003  # of a row's error at any cell, over the noise of its indicator there
_MAX_SHARE = 0.5  # of the cells: more would save little, and rest on too few rows


@dataclass(frozen=True)
class Skeleton:
    """A CDF at all cells is its values at `cells`, times `interpolation`."""

    cells: Array  # the last one, where every CDF is 1, comes last
    interpolation: Array  # its own cells x all cells

    @classmethod
    def of(cls, cdfs: Array, n_rows: float) -> Self | None:
        """From some rows x cells of a table with `n_rows`. None if few cells would not do."""
        mean = cdfs.mean(0)
        noise = np.sqrt(np.maximum(np.mean(cdfs * (1 - cdfs), axis=0), 0) + 1 / n_rows)
        scaled = (cdfs - mean) / noise
        covariance = scaled.T @ scaled / len(cdfs)
        factor, order, rank, _ = dpstrf(covariance, tol=_TOLERANCE**2)
        if rank > _MAX_SHARE * len(mean):
            return None
        order, factor = order - 1, np.triu(factor[:rank])
        cells, slopes = order[:rank], np.empty((rank, len(mean)))
        slopes[:, order] = solve_triangular(factor[:, :rank], factor)
        slopes *= noise / noise[cells, None]
        return cls(np.r_[cells, len(mean) - 1], np.vstack([slopes, mean - mean[cells] @ slopes]))
