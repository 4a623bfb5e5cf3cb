"""Array types and the few helpers that every layer shares."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator

CHUNK_ROWS = 2048
WIDE_CHUNK_ROWS = 8192  # for matrix products, which gain from more
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_CACHED_VALUES = 50_000


class Addable:
    """For a dataclass of totals, which add up field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(total + vars(other)[name] for name, total in vars(self).items()))

    def __truediv__(self, divisor: float) -> Self:
        return type(self)(*(total / divisor for total in vars(self).values()))


def chunks(n_rows: int, size: int = CHUNK_ROWS) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n_rows, size))


def cached_chunks(n_rows: int, values_per_row: int) -> Iterator[slice]:
    """So small that their arrays stay in the processor's cache from one step to the next."""
    return chunks(n_rows, _CACHED_VALUES // max(values_per_row, 1) + 1)


def rows_per_chunk(points_per_row: int) -> int:
    """So that a chunk holds a bounded number of (row, point) pairs."""
    return int(np.clip(64 * CHUNK_ROWS // max(points_per_row, 1), 1, CHUNK_ROWS))


def rows_per_call(values_per_row: int) -> int:
    """Of a model, whose calls have a fixed cost, but whose arrays should stay in the cache."""
    return WIDE_CHUNK_ROWS if values_per_row < 32 else CHUNK_ROWS


def thinned(index: Array, most: int) -> Array:
    """At most so many entries, evenly spaced."""
    return index[:: -(-len(index) // most) or 1]


def scattered(n_rows: int, most: int) -> Array:
    """About so many rows, in order. Unlike a stride, it cannot fall in step with their order."""
    return np.flatnonzero(np.arange(n_rows) * _GOLDEN_RATIO % 1 < most / max(n_rows, 1))


def resampled(index: Array, weights: Array) -> Array:
    """A systematic sample of the entries, with probabilities in proportion to their weights."""
    passed = np.floor(np.cumsum(weights / weights.max(initial=1e-300)) + 1e-6)
    return index[np.diff(passed, prepend=0) > 0]


def mean_of(weights: Array) -> float:
    """The mean of weights, without overflow however large they are."""
    return float(weights.max() * np.mean(weights / weights.max()))


def effective_size(weights: Array) -> float:
    """The effective sample size of weighted rows, (sum w)^2 / sum w^2 (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def between(values: Array, low: float, high: float, closed: str) -> Array:
    """Whether each value is in an interval. `closed` is as for a `pandas.Interval`."""
    above = values >= low if closed in ("left", "both") else values > low
    return above & (values <= high if closed in ("right", "both") else values < high)
