"""Values for each row that come with a pandas index of their own."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dodensity.errors import InputError


def in_row_order(given: Any, table: Any, option: str) -> Any:
    """A Series or a frame, or a dict of them, matched to the table's rows by their index.

    Rows that the index lacks get missing values. Anything without an index stays as it is.
    """
    if isinstance(given, Mapping):
        return {key: in_row_order(own, table, option) for key, own in given.items()}
    if not isinstance(given, pd.Series | pd.DataFrame):
        return given
    has_index = isinstance(table, pd.DataFrame)
    if has_index and given.index.equals(table.index):
        return given.reset_index(drop=True)
    is_plain = given.index.equals(pd.RangeIndex(len(given)))
    if has_index and given.index.is_unique and table.index.is_unique:
        n_shared = table.index.isin(given.index).sum()
        # A plain index may be only the positions of the rows that have a treatment.
        if n_shared == len(table) or (n_shared == len(given) and not is_plain):
            return given.reindex(table.index).reset_index(drop=True)
    if is_plain or (not has_index and given.index.is_monotonic_increasing):
        return given.reset_index(drop=True)
    raise InputError(
        f"The index of {option} does not match the table's, so its values cannot be given to the "
        "right rows. Make it a column of the table, or pass `.to_numpy()` if the order is the same."
    )
