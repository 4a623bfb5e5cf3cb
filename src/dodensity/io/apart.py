"""Which values of a column lie apart from its others, as codes for a missing value do.

All rules here are heuristics. They guard against averaging in a code such as -99 or 9999, without
taking a long tail or the end of a rating scale for one.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.frames import folded
from dodensity.data.kinds import FEW_VALUES
from dodensity.io.text import NO_AND_YES

# As codebooks write them: -1 to -9, 7 to 9, 97, 998, 9999, -77, 888 and 999.9.
_CODE = re.compile(r"-[1-9]|[7-9]|-?(9+[5-9]|9{2,}[0-4]|6{2,}|7{2,}|8{2,}|9{2,}\.9+|9\.99+)")
_END_VALUES = 30  # of a column's different values, those kept at each end
_WIDE = 3  # a gap of this many of the steps beside it is no accident of sampling
_MIN_REPEATS = 3  # rows with one value; fewer may be the end of a long tail
_REMOTE = 10  # times the other values' range


def looks_like_code(value: Any) -> bool:
    return bool(_CODE.fullmatch(str(value).removesuffix(".0")))


def tally_of(column: pd.Series) -> pd.Series:
    """How many rows hold each of the lowest and highest values, in rising order."""
    values, counts = np.unique(column.dropna().to_numpy(), return_counts=True)
    tally = _ends(pd.Series(counts, values)[np.isfinite(values.astype(float))])
    return tally.set_axis(tally.index.to_numpy().astype(str).astype(float))  # 99.9 in float32 too


def total_of(tallies: list[pd.Series]) -> pd.Series:
    return _ends(pd.concat(tallies).groupby(level=0).sum())


def _ends(tally: pd.Series) -> pd.Series:
    if len(tally) <= 2 * _END_VALUES:
        return tally
    return pd.concat([tally.iloc[:_END_VALUES], tally.iloc[-_END_VALUES:]])


@dataclass(frozen=True)
class _End:
    """The outermost few values at one end of a column, and the rest. Both start at the gap."""

    values: Array
    counts: Array
    rest: Array
    rest_counts: Array

    @property
    def gap(self) -> float:
        return abs(self.values[0] - self.rest[0])

    @property
    def steps(self) -> Array:
        """The spacings of the other values next to the gap."""
        return np.abs(np.diff(self.rest[:FEW_VALUES]))

    @property
    def spread(self) -> float:
        return np.ptp(self.rest)

    @property
    def is_all_that_is_negative(self) -> bool:
        return self.values.max() < 0 <= self.rest.min()

    @property
    def continues_rest(self) -> bool:
        """Whether the gap is an ordinary step, as from -1 to 0, 1 and 2."""
        return self.gap in self.steps and self.gap <= self.steps[0]


def _ends_of(tally: pd.Series, may_be_code: Callable[[float], bool]) -> Iterator[_End]:
    """Every stretch of possible codes at either end that leaves two values, the longest first."""
    for inward in (tally, tally.iloc[::-1]):
        values, counts = inward.index.to_numpy(), inward.to_numpy()
        longest = int(np.cumprod([may_be_code(value) for value in values[:-2]]).sum())
        for k in range(longest, 0, -1):
            if not all(map(looks_like_code, values[k:])):
                yield _End(values[:k][::-1], counts[:k][::-1], values[k:], counts[k:])


def unlabelled_codes(tally: pd.Series) -> list[float]:
    """The values that look like codes and lie apart, or are repeated and far from all others."""
    repeated = filter(_is_remote, _ends_of(tally, lambda value: tally[value] >= _MIN_REPEATS))
    for end in chain(filter(_stands_apart, _ends_of(tally, looks_like_code)), repeated):
        return sorted(end.values.tolist() + unlabelled_codes(tally.drop(end.values)))
    return []


def _is_remote(end: _End) -> bool:
    """Whether the end is far beyond the rest, away from 0. The rest needs many values to tell."""
    is_outward = abs(end.values[0]) > np.abs(end.rest).max()
    return (
        is_outward
        and len(end.values) <= FEW_VALUES < len(end.rest)
        and end.gap > _REMOTE * end.spread
    )


def _stands_apart(end: _End) -> bool:
    if (np.sign(end.values) != np.sign(end.values[0] - end.rest[0])).any():
        return False  # codes lie away from zero, so 999 below larger incomes is an income
    n_rows, is_digit = end.counts.sum(), np.abs(end.values).max() < 10
    if end.is_all_that_is_negative:
        if end.continues_rest and is_digit:
            return _breaks_the_tail(end)
        return n_rows >= _MIN_REPEATS or not is_digit or end.gap > end.spread / 4
    is_wide = end.gap >= _WIDE * end.steps.max()
    if is_digit:  # counts take such values too, so more evidence is needed
        least_gap = end.spread / 2 if 9 in np.abs(end.values) else _WIDE * end.spread
        return is_wide and n_rows >= _MIN_REPEATS and end.gap >= least_gap
    if n_rows < _MIN_REPEATS:
        has_nines = any("99" in str(value) for value in end.values)
        return is_wide and end.gap > (1 if has_nines else _WIDE) * end.spread
    outweighs_tail = n_rows > end.rest_counts[:FEW_VALUES].sum()
    is_beyond_tail = bool(outweighs_tail and end.gap > np.median(end.steps))
    return is_beyond_tail or (is_wide and end.gap > end.spread / 10)


def _breaks_the_tail(end: _End) -> bool:
    """Whether -1, next to 0, 1 and 2, is unlike the thin end of a scale that goes below zero.

    Such an end grows toward the rest, and 0 is still well short of the commonest values.
    """
    if end.counts.sum() < _MIN_REPEATS or end.rest.max() <= _WIDE * -end.values.min():
        return False
    counts = np.append(end.counts[::-1], end.rest_counts[0])
    rises = np.diff(counts) / np.sqrt(counts[1:] + counts[:-1])  # in standard errors
    if len(end.values) > 2:
        return rises.min() < -3
    return rises.min() < -1 or end.rest_counts[0] > end.rest_counts[:FEW_VALUES].max() / 2


def labelled_codes(column: pd.Series, labels: Mapping[Any, str]) -> tuple[list[float], list[float]]:
    """The labelled values that stand apart, and so are missing; and those that are in doubt."""
    tally = tally_of(column)
    codes: list[float] = []
    doubts: list[float] = []
    while True:
        verdicts = ((end, _is_code(end, labels)) for end in _ends_of(tally, labels.__contains__))
        suspect = next(((end, sure) for end, sure in verdicts if sure is not False), None)
        if suspect is None:
            break
        (codes if suspect[1] else doubts).extend(suspect[0].values.tolist())
        tally = tally.drop(suspect[0].values)
    if not tally.index.isin(labels).all():  # a labelled 9999 amid unlabelled incomes is suspect
        inner = [
            value
            for value, label in labels.items()
            if looks_like_code(value) and not _gives_quantity(label) and value not in codes
            if abs(value) > 9 or (tally.index.min() < value < 0 and -value not in labels)
        ]
        doubts += [value for value in inner if column.eq(value).any()]
    return sorted(codes), sorted(set(doubts))


def _is_code(end: _End, labels: Mapping[Any, str]) -> bool | None:
    """Whether the labelled values at this end mean missing, or None if in doubt."""
    is_scale = all(value in labels for value in end.rest)
    if end.is_all_that_is_negative:
        words = tuple(folded(labels.get(value)) for value in end.rest)
        if words in NO_AND_YES or words[::-1] in NO_AND_YES:
            return True
        if -min(labels) == max(labels) >= end.rest.max():  # as from -2 to 2
            return False
        return None if is_scale and end.continues_rest else True
    low, high = sorted([end.values[0], end.rest[0]])
    if sum(low < value < high for value in labels) >= end.gap - 1 > 0:
        return False  # the gap holds levels that no row has
    has_quantity = any(_gives_quantity(labels[value]) for value in end.values)
    if all(map(looks_like_code, end.values)) and end.gap >= 2 * end.steps.max():
        return None if has_quantity and end.gap <= end.spread else True
    if end.gap <= _WIDE * end.steps.max() or has_quantity or len(end.values) >= len(end.rest):
        return False
    return True if end.gap > end.spread and not is_scale and 0 not in end.values else None


def _gives_quantity(label: str) -> bool:
    """Whether a label holds a number, as "90 or older" does in any language."""
    return bool(re.search(r"\d", label))
