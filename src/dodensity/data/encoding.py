"""Columns of any type as numbers, by one rule that is fixed at fit time."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array, thinned
from dodensity.data.histories import History
from dodensity.data.kinds import in_days, is_category
from dodensity.errors import InputError

MAX_LEVELS = 1000
MAX_ALL_LEVELS = 10_000
MAX_INDICATORS = 300  # in a study; time grows with their square
_MEDIAN_ROWS = 2000


@dataclass(frozen=True)
class Summary:
    """A number that describes each row's level or history. A level's is also its key in a frame."""

    position: int  # of the input column that it describes
    name: str
    of_site: bool


@dataclass(frozen=True)
class Encoder:
    """Numbers stay, dates become days, and anything else is a category.

    `compact` gives one column per input column, with categories as codes. `expand` turns that
    into a finite design matrix; it can be much wider, so callers apply it to a chunk at a time.
    A missing number becomes the median, plus a flag if any was missing at fit time. A missing
    category is a level of its own, and an unseen one switches no indicator on.

    In a study, sites and categories with many small levels get no indicators. A few numbers that
    summarise them follow the compact form's other columns, and `expand` passes those on. The
    statistics of any histories come last, and are passed on likewise.
    """

    names: list[Hashable]
    levels: dict[int, pd.Index]
    medians: Array
    flagged: Array
    summarised: tuple[int, ...] = ()  # the categories that have no indicators
    level_summaries: tuple[Summary, ...] = ()
    by_level: dict[int, pd.DataFrame] = field(default_factory=dict)  # each level's part in them
    histories: tuple[History, ...] = ()

    @classmethod
    def of(cls, frame: pd.DataFrame, sites: Mapping[Hashable, pd.Index] | None = None) -> Self:
        """`sites` gives the levels of the columns that name sites, to which no limit applies."""
        given = {frame.columns.get_loc(name): own for name, own in (sites or {}).items()}
        levels = {
            position: _checked_levels(frame.iloc[:, position])
            for position, dtype in enumerate(frame.dtypes)
            if dtype.kind not in "fiub"
            and position not in given
            and is_category(frame.iloc[:, position])
        }
        if (count := sum(map(len, levels.values()))) > MAX_ALL_LEVELS:
            largest = frame.columns[max(levels, key=lambda j: len(levels[j]))]
            raise InputError(
                f"The confounders have {count:,} categories in all, and the limit is "
                f"{MAX_ALL_LEVELS:,}. Merge or leave out the largest, such as {largest!r}."
            )
        levels |= given
        compact = _compact(frame, levels)
        missing = np.isnan(compact)
        compact[:, missing.all(0)] = 0
        flagged = np.flatnonzero(missing.any(0))
        # Where nothing is missing, a median serves only new rows, and a rough one will do.
        medians = np.median(thinned(compact, _MEDIAN_ROWS), axis=0)
        medians[flagged] = np.nanmedian(compact[:, flagged], axis=0)
        return cls(list(frame.columns), levels, medians, flagged, tuple(given))

    def pooled(self, thin: Collection[int] = ()) -> tuple[Self, list[int]]:
        """An encoder without indicators for the largest categories, and those columns' positions.

        Beside the `thin` ones, none is pooled unless there are more than `MAX_INDICATORS` in all.
        """
        sizes = {j: len(self._indicated(j)) for j in self.levels}
        order = sorted(sizes, key=sizes.__getitem__)
        is_kept = np.cumsum([sizes[j] for j in order]) <= MAX_INDICATORS
        # Columns of one size are pooled together, so that their order in the table does not matter.
        least = min(
            (sizes[j] for j, kept in zip(order, is_kept, strict=True) if not kept), default=np.inf
        )
        pooled = [j for j in sizes if sizes[j] >= max(least, 2) or j in thin]
        return replace(self, summarised=(*self.summarised, *pooled)), pooled

    def compact(self, frame: pd.DataFrame) -> Array:
        """From a frame with the columns of the fit, in their order."""
        return _compact(frame, self.levels)

    @property
    def summaries(self) -> list[Summary]:
        """What follows the input columns. A history's are owned by its first column."""
        return [
            *self.level_summaries,
            *(
                Summary(history.positions[0], name, False)
                for history in self.histories
                for name in history.summary_names
            ),
        ]

    def sharing_summaries(self) -> list[list[int]]:
        """The sets of input columns that are summarised together."""
        sites = [summary.position for summary in self.summaries if summary.of_site]
        pooled = [j for j in self.summarised if j in self.by_level and j not in sites]
        return [pooled, *(list(history.positions) for history in self.histories)]

    def with_summaries(self, compact: Array) -> Array:
        """Appends the summaries to new rows. A level that the study never had counts as average."""
        shares = [
            own.reindex(compact[:, j]).fillna(0).to_numpy() for j, own in self.by_level.items()
        ]
        return self.with_histories(np.c_[compact, sum(shares)] if shares else compact)

    def with_histories(self, compact: Array) -> Array:
        statistics = [history.summaries(compact) for history in self.histories]
        return np.hstack([compact, *statistics]) if statistics else compact

    def is_compact(self, X: Any) -> bool:
        """Whether `X` is already what `compact` would return, so that pandas can be skipped."""
        plain = isinstance(X, np.ndarray) and X.dtype == float and not self.levels
        return plain and np.shape(X)[1:] == (len(self.names),) and not np.isinf(X).any()

    def encode_values(self, position: int, values: Sequence[object]) -> Array:
        """The compact form of some values of one column."""
        return _encode(pd.Series(values, name=self.names[position]), self.levels.get(position))

    def expand(self, compact: Array) -> Array:
        if not (self.levels or len(self.flagged) or np.isnan(compact).any()):
            return compact
        compact, summaries = np.hsplit(compact, [len(self.names)])
        missing = np.isnan(compact)
        filled = np.where(missing, self.medians, compact)
        indicators = [compact[:, [j]] == self._indicated(j) for j in self.levels]
        return np.hstack(
            [filled[:, self._numeric], *indicators, missing[:, self.flagged], summaries]
        )

    def expanded_positions(self, positions: Sequence[int]) -> list[int]:
        """Where the given input columns lie in the result of `expand`."""
        owners = self.owners()[: -len(self.flagged) or None]
        return [k for k, owner in enumerate(owners) if owner in positions]

    def owners(self) -> Array:
        """The input column behind each column of `expand`."""
        indicators = [j for j in self.levels for _ in self._indicated(j)]
        summaries = [summary.position for summary in self.summaries]
        return np.array([*self._numeric, *indicators, *self.flagged, *summaries], int)

    def expanded_names(self) -> list[str]:
        names = [str(self.names[j]) for j in self._numeric]
        for j, levels in self.levels.items():
            names += [f"{self.names[j]}={levels[k]}" for k in self._indicated(j)]
        names += [f"{self.names[j]} missing" for j in self.flagged]
        return names + [summary.name for summary in self.summaries]

    def numeric_positions(self) -> dict[Hashable, int]:
        """Where each column that is not a category lies in the result of `expand`."""
        return {self.names[j]: k for k, j in enumerate(self._numeric)}

    @property
    def _numeric(self) -> list[int]:
        return [j for j in range(len(self.names)) if j not in self.levels]

    def _indicated(self, position: int) -> Array:
        n_levels = 0 if position in self.summarised else len(self.levels[position])
        return np.array([1]) if n_levels == 2 else np.arange(n_levels)


def _labels(column: pd.Series) -> pd.Series:
    return column.astype(object).where(column.notna(), "")


def levels_of(column: pd.Series) -> pd.Index:
    """In order of appearance, so that renaming levels changes nothing."""
    return pd.Index(_labels(column).unique(), dtype=object)


def _checked_levels(column: pd.Series) -> pd.Index:
    levels = levels_of(column)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {column.name!r} has {len(levels):,} categories, and the limit is "
            f"{MAX_LEVELS:,}. Merge them into broader groups, or leave the column out."
        )
    return levels


def _compact(frame: pd.DataFrame, levels: dict[int, pd.Index]) -> Array:
    plain = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind in "fiub" and j not in levels]
    if len(plain) == frame.shape[1]:
        compact = np.array(frame.to_numpy(float, na_value=np.nan), order="C")
    else:
        compact = np.empty(frame.shape)
        compact[:, plain] = frame.iloc[:, plain].to_numpy(float, na_value=np.nan)
    for j in set(range(frame.shape[1])).difference(plain):
        compact[:, j] = _encode(frame.iloc[:, j], levels.get(j))
    if np.isinf(compact).any():
        name = frame.columns[np.isinf(compact).any(0)][0]
        raise InputError(
            f"Column {name!r} holds infinity. Replace it with a number, or leave those cells empty."
        )
    return compact


def _encode(column: pd.Series, levels: pd.Index | None) -> Array:
    if levels is not None:
        codes, found = pd.factorize(column)
        return levels.get_indexer(pd.Index([*found, ""], dtype=object, tupleize_cols=False))[codes]
    try:
        return in_days(column).to_numpy(float, na_value=np.nan)
    except TypeError, ValueError:
        raise InputError(
            f"Column {column.name!r} held numbers in the fit but holds text here. "
            "Convert it to numbers."
        ) from None
