"""Rows that are copies of others, as after a bad join or a resample.

Rows also agree by chance, if their columns have few values. Chance leaves a trace, though: many
more rows then agree in all columns but one. Copies are exact, and have no such near misses.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.sampling import hashed
from dodensity.data.witnesses import stacked
from dodensity.work import Work

_HARMLESS = 0.02  # a share of copies that changes no answer, and that odd real rows can reach
_UNLIKELY = 0.1  # the matches that a distinctive row would have, were the columns independent
_BEYOND_CHANCE = 5.0  # how many times more repeats there must be than near misses explain
_MAX_PATTERNS = 100_000


def without_copies(frames: Work) -> tuple[Work, int]:
    """The blocks with each row's first occurrence alone, and how many rows that leaves out."""
    positions, keys = map(np.concatenate, zip(*frames.collect(_keyed), strict=True))
    patterns = pd.factorize(keys)[0]
    counts = np.bincount(patterns)
    if len(counts) >= (1 - _HARMLESS) * len(keys):
        return frames, 0
    firsts = positions[np.flatnonzero(np.diff(np.maximum.accumulate(patterns), prepend=-1))]
    originals = _originals(frames, firsts, counts)
    if (originals == counts).all():
        return frames, 0
    is_kept = pd.Series(patterns).groupby(patterns).cumcount().to_numpy() < originals[patterns]
    return frames.map(partial(_rows_at, positions[is_kept])), int((~is_kept).sum())


def _originals(frames: Work, firsts: Array, counts: Array) -> Array:
    """For each pattern of cells, how many of its rows are no copies."""
    share = min(_MAX_PATTERNS / len(firsts), 1)
    is_seen = hashed(firsts, 0, 11) / 2.0**64 <= share
    seen = stacked(frames.collect(partial(_rows_at, firsts[is_seen])))
    cells = [_hashes(column) for _, column in seen.items()]
    frequencies = _Frequencies.of(cells, counts[is_seen], len(firsts))
    if not frequencies.show_copies(cells, counts[is_seen], share):
        return counts
    # A whole table that was stacked: rows that agreed by chance before keep their number.
    if (n_stacked := np.gcd.reduce(counts)) > 1:
        return _originals(frames, firsts, counts // n_stacked)

    def are_distinctive(frame: pd.DataFrame) -> Array:
        own = _rows_at(firsts, frame)
        return frequencies.are_distinctive([_hashes(column) for _, column in own.items()])

    # Common patterns are thinned alike, or they would gain weight against the others.
    is_distinctive = np.concatenate(frames.collect(are_distinctive))
    thinned = np.maximum(np.round(counts / counts[is_distinctive].mean()), 1).astype(int)
    return np.where(is_distinctive, 1, thinned)


@dataclass(frozen=True)
class _Frequencies:
    """For each column, the share of rows with each of its cells."""

    shares: list[pd.Series]
    n_patterns: int

    @classmethod
    def of(cls, cells: list[Array], counts: Array, n_patterns: int) -> Self:
        shares = pd.Series(counts / counts.sum())
        return cls([shares.groupby(own).sum() for own in cells], n_patterns)

    def are_distinctive(self, cells: list[Array]) -> Array:
        logs = sum(np.log(self._of(j, own)) for j, own in enumerate(cells))
        return logs + np.log(self.n_patterns) < np.log(_UNLIKELY)

    def show_copies(self, cells: list[Array], counts: Array, share: float) -> bool:
        """From a `share` of the patterns: whether distinctive ones repeat beyond chance.

        Of the patterns that agree in all columns but one, some would agree in that one too, by
        the odds of its cell. Any column may be the one that explains the repeats.
        """
        is_distinctive = self.are_distinctive(cells)
        repeats = counts[is_distinctive] - 1
        if repeats.sum() <= _HARMLESS * counts.sum():
            return False
        salted = [hashed(own, 0, j) for j, own in enumerate(cells)]
        whole, by_chance = np.sum(salted, axis=0), 0.0
        for j, own in enumerate(salted):
            rest, chances = pd.factorize(whole - own)[0], self._of(j, cells[j])
            near_misses = (np.bincount(rest)[rest] - 1) / share
            odds = chances / np.maximum(1 - chances, 1e-9)
            by_chance = max(by_chance, (near_misses * odds)[is_distinctive].sum())
        return bool(np.count_nonzero(repeats) > _BEYOND_CHANCE * by_chance)

    def _of(self, j: int, cells: Array) -> Array:
        shares = self.shares[j]
        return shares.reindex(cells).fillna(shares.min()).to_numpy()


def _keyed(frame: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's position, and a number that only rows with the same cells share."""
    keys = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        keys = keys * np.uint64(0x100000001B3) + _hashes(column)
    return frame.index.to_numpy(), keys


def _hashes(column: pd.Series) -> Array:
    """Numbers are made floats, since blocks may give one column different types."""
    if column.dtype.kind in "fiub":
        return pd.util.hash_array(column.to_numpy(float, na_value=np.nan) + 0.0)
    return pd.util.hash_pandas_object(column, index=False).to_numpy()


def _rows_at(positions: Array, frame: pd.DataFrame) -> pd.DataFrame:
    found = np.minimum(positions.searchsorted(frame.index), len(positions) - 1)
    return frame[positions[found] == frame.index]
