"""A few rows that show what a large table holds, which a random sample could miss."""

from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.encoding import MAX_LEVELS
from dodensity.data.frames import stacked
from dodensity.work import Work

_EXTREMES = 50


def extreme_rows(frames: Work, detailed: Collection[Hashable]) -> pd.DataFrame:
    """The first row with each label, and each column's ends and first empty cell.

    A `detailed` column of numbers adds a row for each value if it has few, or else its extremes.
    """
    return _extreme_rows(
        stacked(frames.collect(lambda own: _extreme_rows(own, detailed))), detailed
    )


def _extreme_rows(frame: pd.DataFrame, detailed: Collection[Hashable]) -> pd.DataFrame:
    rows = [_extremes(column, name in detailed) for name, column in frame.items()]
    return frame.iloc[np.unique(np.concatenate(rows))]


def _extremes(column: pd.Series, is_detailed: bool) -> Array:
    missing = column.isna().to_numpy()
    rows, given = [np.flatnonzero(missing)[:1]], np.flatnonzero(~missing)
    cells, is_text = column.iloc[given] if missing.any() else column, column.dtype.kind == "O"
    if is_text or is_detailed:
        firsts = given[~cells.duplicated().to_numpy()]
        if is_text and len(firsts) > MAX_LEVELS:  # perhaps numbers, among which words stand out
            words = pd.to_numeric(column.iloc[firsts].astype(str), errors="coerce").isna()
            rows.append(firsts[words.to_numpy()][:MAX_LEVELS])
        if is_text or len(firsts) <= MAX_LEVELS:
            return np.concatenate([*rows, firsts[: MAX_LEVELS + 1]])
        is_outer = _is_near_an_end(cells)
        order = given[is_outer][cells[is_outer].argsort(kind="stable").to_numpy()]
        rows += [order[:_EXTREMES], order[-_EXTREMES:]]
    elif len(cells):
        rows.append(given[[cells.argmin(), cells.argmax()]])
    return np.concatenate(rows)


def _is_near_an_end(cells: pd.Series) -> Array:
    """True at least for the extremes, so that only a few cells need to be sorted."""
    if (values := cells.to_numpy()).dtype.kind not in "fiu":
        return np.ones(len(values), bool)
    ends = [_EXTREMES, len(values) - 1 - _EXTREMES]
    low, high = np.partition(values, ends)[ends]
    return (values <= low) | (values >= high)
