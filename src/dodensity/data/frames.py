"""Tables of any library as pandas frames, and columns found by name."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from dodensity.arrays import Array
from dodensity.errors import InputError, listing

_LONG_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pa.Table) or (
        hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns")
    ):
        arrow = pa.table(table)
        frame = arrow.to_pandas()
        for name, cells in zip(arrow.column_names, arrow.columns, strict=True):
            if cells.null_count and cells.type in _LONG_INTEGERS and name in frame:
                frame[name] = from_arrow(cells).array
        return frame
    if isinstance(table, dict) and table and all(map(np.isscalar, table.values())):
        return pd.DataFrame([table])  # one row
    if issparse(table):
        table = table.toarray()
    if isinstance(table, dict) or np.ndim(table) == 2:
        return pd.DataFrame(table, copy=False).infer_objects()
    raise InputError(
        f"Expected a table with rows and columns, but got a {type(table).__name__}. "
        "Pass a pandas, polars or Arrow table."
    )


def from_arrow(cells: pa.ChunkedArray, **options: Any) -> pd.Series:
    """A column whose long integers stay exact beside empty cells. As floats, they could merge."""
    return cells.to_pandas(types_mapper=_LONG_INTEGERS.get if cells.null_count else None, **options)


def folded(name: object) -> str:
    """A name or label without its letter case, stray spaces and variant characters."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def plain_number(value: Any) -> Any:
    """1 for 1.0, and anything else as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Header:
    """Finds columns by their exact name, or else ignoring case and stray spaces."""

    def __init__(self, names: Sequence[Any], hint: str = "") -> None:
        self.names, self._hint = list(names), hint
        self._alike: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            self._alike.setdefault(folded(name), []).append(j)

    def __contains__(self, wanted: Hashable) -> bool:
        return folded(wanted) in self._alike

    def find(self, wanted: Hashable) -> int:
        """The column's position."""
        if wanted not in self:
            raise InputError(f"There is no column {wanted!r}. {self.suggestion(wanted)}")
        alike = self._alike[folded(wanted)]
        exact = [j for j in alike if self.names[j] == wanted]
        found = exact or [j for j in alike if str(self.names[j]).strip() == wanted] or alike
        if len(found) > 1:
            twins = listing(self.names[j] for j in found)
            if exact:
                raise InputError(f"Several columns are named {wanted!r}. Rename all but one.")
            raise InputError(
                f"The name {wanted!r} fits the columns {twins}, which differ only in letter case "
                "or spaces. Spell the one you mean exactly, in --outcome, --treatment or "
                "--confounders."
            )
        return found[0]

    def tidy_name(self, position: int) -> Hashable:
        """Without stray spaces, unless they tell it from another."""
        name = self.names[position]
        is_alone = len(self._alike[folded(name)]) == 1
        return name.strip() if is_alone and isinstance(name, str) else name

    def suggestion(self, wanted: Hashable) -> str:
        return suggestion(wanted, self.names) + self._hint


def find_column(wanted: Hashable, names: Sequence[Hashable]) -> int:
    return Header(names).find(wanted)


def suggestion(wanted: object, choices: Iterable[object]) -> str:
    by_spelling = {folded(choice): choice for choice in choices}
    for nearest in get_close_matches(folded(wanted), by_spelling, n=1):
        return f"Did you mean {by_spelling[nearest]!r}?"
    return f"Choose from {listing(by_spelling.values())}."


def combinations(frame: pd.DataFrame) -> tuple[Array, list[tuple[Any, ...]]]:
    """A code for each row, and the cells behind each code, in order of appearance."""
    codes = np.zeros(len(frame), int)
    for j, (_, column) in enumerate(frame.items()):
        positions, found = pd.factorize(column)
        is_in_order = j == 0 and positions.min(initial=0) == 0
        codes = positions if is_in_order else pd.factorize(codes * len(found) + positions)[0]
    firsts = first_rows(codes)
    cells = [column.iloc[firsts].tolist() for _, column in frame.items()]
    return codes, list(zip(*cells, strict=True)) if cells else [()] * len(firsts)


def first_rows(codes: Array) -> Array:
    """Where each code first occurs, if they are numbered in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def as_list(given: Any) -> list[Any]:
    """One value or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all the frames in the table's order, each once."""
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    if len(filled) == 1:
        return filled[0]
    frame = pd.concat(filled)
    return frame.iloc[np.unique(frame.index, return_index=True)[1]]
