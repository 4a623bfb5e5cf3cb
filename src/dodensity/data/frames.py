"""Tables of any library as pandas frames, and columns found by name."""

from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from dodensity.errors import InputError, listing


def as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pa.Table) or (
        hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns")
    ):
        return pa.table(table).to_pandas()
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


def folded(name: object) -> str:
    """A name or label without its letter case and stray spaces."""
    return " ".join(str(name).split()).casefold()


def find_column(wanted: Hashable, names: Sequence[Hashable]) -> int:
    """The position of a column: by its exact name, or else ignoring case and stray spaces."""
    found = [j for j, name in enumerate(names) if name == wanted]
    found = found or [j for j, name in enumerate(names) if folded(name) == folded(wanted)]
    if len(found) > 1:
        raise InputError(
            f"Several columns are named {wanted!r}: {listing(names[j] for j in found)}. "
            "Rename all but one."
        )
    if not found:
        raise InputError(f"There is no column {wanted!r}. {suggestion(wanted, names)}")
    return found[0]


def suggestion(wanted: object, choices: Iterable[object]) -> str:
    by_spelling = {folded(choice): choice for choice in choices}
    for nearest in get_close_matches(folded(wanted), by_spelling, n=1):
        return f"Did you mean {by_spelling[nearest]!r}?"
    return f"Choose from {listing(by_spelling.values())}."


def select_columns(frame: pd.DataFrame, wanted: Sequence[Hashable]) -> pd.DataFrame:
    """The wanted columns, under the names by which they were asked for."""
    names = list(frame.columns)
    chosen = frame.iloc[:, [find_column(name, names) for name in wanted]]
    chosen = chosen.set_axis(list(wanted), axis=1).reset_index(drop=True)
    for name in chosen.select_dtypes(np.float32):
        # Few values may be labels, and a label must be 0.1 as typed, not 0.10000000149.
        if chosen[name].head(10_000).nunique() <= 100:
            codes, values = pd.factorize(
                chosen[name].to_numpy(np.float32, na_value=np.nan), use_na_sentinel=False
            )
            chosen[name] = values.astype(str).astype(float)[codes]
    return chosen
