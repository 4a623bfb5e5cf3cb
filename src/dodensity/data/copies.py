"""Finds rows that are copies of others, as after a bad join or a resample.

A *pattern* is a distinct row of cells. Independent rows also share a pattern by coincidence, if
their columns have few values. But then many more are near misses, which agree in all columns but
one. Copies are exact, and add no near misses. The whole rule is a heuristic, which guards against
intervals that are too narrow because copies were counted as independent.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.frames import first_rows, stacked
from dodensity.data.hashing import hashed, uniform
from dodensity.data.roles import PATTERN
from dodensity.data.rows import MIN_ROWS
from dodensity.work import Work

_HARMLESS_SHARE = 0.05  # of repeats: it hardly moves an answer, and real tables reach it
_DISTINCTIVE_MATCHES = 0.1  # a pattern that expects fewer matches is distinctive
_EXCESS_FACTOR = 4.0  # how many times more repeats there must be than near misses explain
_MAX_PATTERNS = 100_000
_ZERO, _EMPTY = np.uint64(0), np.uint64(1)  # in the place of these cells' hashes
_ODD = np.uint64(0x9E3779B97F4A7C15)


def without_copies(frames: Work) -> tuple[Work, int]:
    """The blocks with each row's first occurrence alone, and how many rows that leaves out."""
    positions, keys = map(np.concatenate, zip(*frames.collect(_pattern_keys), strict=True))
    # Sorting counts the patterns far sooner than a hash table that outgrows the cache.
    if np.count_nonzero(np.diff(np.sort(keys))) + 1 >= (1 - _HARMLESS_SHARE) * len(keys):
        return frames, 0
    patterns = pd.factorize(keys)[0]
    counts = np.bincount(patterns)
    firsts = positions[first_rows(patterns)]
    originals = _count_originals(frames, firsts, counts)
    if (originals == counts).all():
        return frames, 0
    is_kept = pd.Series(patterns).groupby(patterns).cumcount().to_numpy() < originals[patterns]
    return frames.map(partial(_rows_at, positions[is_kept])), int((~is_kept).sum())


def with_patterns(frame: pd.DataFrame) -> pd.DataFrame:
    """With a column that numbers the patterns, so that copies which are kept share a fold."""
    frame = frame.copy(deep=False)
    frame[PATTERN] = _pattern_keys(frame)[1]
    return frame


def _count_originals(frames: Work, firsts: Array, counts: Array) -> Array:
    """For each pattern of cells, how many of its rows are no copies."""
    share = min(_MAX_PATTERNS / len(firsts), 1)
    is_seen = uniform(firsts, 0, 11) <= share
    seen = stacked(frames.collect(partial(_rows_at, firsts[is_seen])))
    coincidences = _Coincidences.of(seen, counts[is_seen], share)
    if not coincidences.has_copies:
        return counts
    # A whole table that was stacked: rows that agreed by coincidence before keep their number.
    if (n_stacked := np.gcd.reduce(counts)) > 1:
        return _count_originals(frames, firsts, counts // n_stacked)

    return _estimated_originals(frames, firsts, counts, coincidences, seen, counts[is_seen])


def _estimated_originals(
    frames: Work,
    firsts: Array,
    counts: Array,
    coincidences: _Coincidences,
    seen: pd.DataFrame,
    n_seen: Array,
) -> Array:
    """For each pattern, its number of rows before they were copied.

    A distinctive pattern had one. A common one had its count over the mean count of distinctive
    patterns like it, which a regression tree predicts. Keeping just one would underweight it.
    """
    from sklearn.tree import DecisionTreeRegressor  # slow to import

    is_distinctive = coincidences.matches(_cells(seen)) < _DISTINCTIVE_MATCHES
    X, n_copies = coincidences.features(seen[is_distinctive]), n_seen[is_distinctive]
    tree = DecisionTreeRegressor(max_leaf_nodes=16, min_samples_leaf=MIN_ROWS, random_state=0)
    tree.fit(X, n_copies)

    def of_block(frame: pd.DataFrame) -> tuple[Array, Array]:
        own = _rows_at(firsts, frame)
        return coincidences.matches(_cells(own)), tree.tree_.apply(coincidences.features(own))

    matches, leaves = map(np.concatenate, zip(*frames.collect(of_block), strict=True))
    mean_copies, variance = tree.tree_.value[leaves, 0, 0], tree.tree_.impurity[leaves]
    # Where the number of copies varies, a high count says more about that than about the originals.
    extra = np.maximum(counts / mean_copies - 1, 0) * matches
    extra /= matches + variance / mean_copies**2 + 1e-300
    uniforms = uniform(firsts, 0, 12)
    return 1 + np.where(matches < _DISTINCTIVE_MATCHES, 0, np.floor(extra + uniforms)).astype(int)


@dataclass(frozen=True)
class _Coincidences:
    """How often independent rows would agree, judged from a share of the patterns."""

    by_cell: list[pd.Series]  # for each column, the probability that another row has the same cell
    n_patterns: float
    has_copies: bool = False  # whether there are far more repeats than coincidence explains

    @classmethod
    def of(cls, patterns: pd.DataFrame, counts: Array, share: float) -> Self:
        """Compares the repeats of distinctive patterns with the number that near misses predict.

        A near miss in one column predicts as many matches as the odds of that column's cell. The
        column that predicts the most is used.
        """
        cells = _cells(patterns)
        salted = [hashed(own, 0, j) for j, own in enumerate(cells)]
        whole = np.sum(salted, axis=0)
        rests = [pd.factorize(whole - own)[0] for own in salted]
        by_cell = list(map(partial(_cell_probabilities, counts=counts), cells, rests, strict=True))
        coincidences = cls(by_cell, len(counts) / share)
        is_distinctive = coincidences.matches(cells) < _DISTINCTIVE_MATCHES
        repeats = counts[is_distinctive] - 1
        if (
            len(repeats) < max(MIN_ROWS, len(counts) / 2)
            or repeats.sum() <= _HARMLESS_SHARE * counts.sum()
        ):
            return coincidences
        expected = 0.0
        for j, rest in enumerate(rests):
            own = coincidences._probabilities(j, cells[j])
            by_odds = (np.bincount(rest)[rest] - 1) * own / np.maximum(1 - own, 1e-9)
            by_step = _are_one_step_apart(patterns.iloc[:, j], rest) / 2
            expected = max(expected, *(np.array([by_odds, by_step]) @ is_distinctive / share))
        most = _EXCESS_FACTOR * (expected + 1)
        return replace(coincidences, has_copies=bool(np.count_nonzero(repeats) > most))

    def matches(self, cells: list[Array]) -> Array:
        """Each pattern's expected number of matches, were the columns independent.

        Zeros and empty cells are skipped, since they come together, as after a dropout.
        """
        logs = sum(
            np.log(self._probabilities(j, own)) * (own > _EMPTY) for j, own in enumerate(cells)
        )
        return self.n_patterns * np.exp(np.asarray(logs))

    def features(self, patterns: pd.DataFrame) -> Array:
        """Patterns x columns, for the tree: numbers on an arcsinh scale, labels by frequency."""
        columns = [
            np.arcsinh(column.to_numpy(float, na_value=0))
            if column.dtype.kind in "fiub"
            else self._probabilities(j, _hashes(column))
            for j, (_, column) in enumerate(patterns.items())
        ]
        return np.nan_to_num(np.column_stack(columns).astype(np.float32))

    def _probabilities(self, j: int, cells: Array) -> Array:
        return self.by_cell[j].reindex(cells).fillna(self.by_cell[j].min()).to_numpy()


def _cell_probabilities(cells: Array, rest: Array, counts: Array) -> pd.Series:
    """Each value's share of the rows, discounted if only one pattern has it (after Good 1953).

    The discount is strong where few values are shared, as in a finely measured column.
    """
    codes, found = pd.factorize(cells)
    is_alone = np.bincount(codes) == 1
    could_share = 1 - np.sum((np.bincount(rest) / len(rest)) ** 2)  # pairs that differ elsewhere
    discount = min((len(cells) - is_alone.sum() + 2) / (len(cells) * could_share + 1), 1)
    shares = np.bincount(codes, counts) / counts.sum()
    return pd.Series(shares * np.where(is_alone, discount, 1), found)


def _are_one_step_apart(column: pd.Series, rest: Array) -> Array:
    """Whether each pattern has a near miss whose number in this column is one step higher.

    That is about twice as likely as a match, however closely the other columns predict this one.
    """
    if column.dtype.kind not in "fiu" or column.nunique() < 2:
        return np.zeros(len(rest))
    values = column.to_numpy(float, na_value=np.nan)
    order, step = np.lexsort((values, rest)), np.nanmin(np.diff(np.unique(values)))
    is_close = (np.diff(rest[order]) == 0) & (np.diff(values[order]) < 1.5 * step)
    return np.r_[is_close, False][np.argsort(order)]


def _cells(frame: pd.DataFrame) -> list[Array]:
    return [_hashes(column) for _, column in frame.items()]


def _pattern_keys(frame: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's position, and a number that only rows with the same cells share."""
    keys = np.zeros(len(frame), np.uint64)
    for _, column in frame.items():
        keys += _hashes(column)
        keys *= _ODD  # so that the order of the columns counts
    return frame.index.to_numpy(), keys


def _hashes(column: pd.Series) -> Array:
    """Numbers are made floats, since blocks may give one column different types."""
    if column.dtype.kind in "fiub":
        values = column.to_numpy(float, na_value=np.nan)
        hashes, is_empty = pd.util.hash_array(values), np.isnan(values)
        hashes[values == 0] = _ZERO
    else:
        hashes = pd.util.hash_pandas_object(column, index=False).to_numpy(copy=True)
        is_empty = column.isna().to_numpy()
    hashes[is_empty] = _EMPTY
    return hashes


def _rows_at(positions: Array, frame: pd.DataFrame) -> pd.DataFrame:
    found = np.minimum(positions.searchsorted(frame.index), len(positions) - 1)
    return frame[positions[found] == frame.index]
