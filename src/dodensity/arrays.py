"""Array types and the few helpers that every layer shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator

CHUNK_ROWS = 2048


def chunks(n_rows: int, size: int = CHUNK_ROWS) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))


def rows_per_chunk(points_per_row: int) -> int:
    """So that a chunk holds a bounded number of (row, point) pairs."""
    return int(np.clip(64 * CHUNK_ROWS // max(points_per_row, 1), 1, CHUNK_ROWS))


def thinned(index: Array, most: int) -> Array:
    """At most so many entries, evenly spaced."""
    return index[:: -(-len(index) // most) or 1]


def effective_size(weights: Array) -> float:
    """Kish's count of the equally weighted rows that would be as informative."""
    return float(weights.sum() ** 2 / (weights @ weights))


def between(values: Array, low: float, high: float, closed: str) -> Array:
    """`closed` says which ends count, as in a `pandas.Interval`."""
    above = values >= low if closed in ("left", "both") else values > low
    return above & (values <= high if closed in ("right", "both") else values < high)
