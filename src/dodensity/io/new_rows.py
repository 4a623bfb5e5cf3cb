"""Rows that a fitted study is asked about."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.encoding import Encoder
from dodensity.errors import InputError, listing
from dodensity.io.origin import Origin
from dodensity.io.reading import Labelling
from dodensity.io.tables import Table


def read_alike(data: Any, names: list[Hashable], origin: Origin) -> pd.DataFrame:
    """These columns, read and recoded as the study's own were."""
    data = dict(data) if isinstance(data, pd.Series) else data
    # A few rows may hold only those labels of a column that look like numbers.
    labelling: dict[Hashable, Labelling] = dict.fromkeys(origin.recoding.texts, "text")
    table = Table.open(data, names, replace(origin.reading, sheet=None, labelling=labelling))
    if not names:  # any one column tells how many rows there are
        return table.read(table.header.names[:1]).iloc[:, :0]
    return origin.recoding(table.read(names))


def read_new_rows(data: Any, encoder: Encoder, origin: Origin) -> tuple[Array, list[str]]:
    """Their confounders in compact form, and notes on values that the fit never saw."""
    try:
        frame = read_alike(data, encoder.names, origin)
    except InputError as error:
        raise InputError(f"The rows must be a table with every confounder. {error}") from None
    if not len(frame):
        raise InputError("There are no rows to answer for. Pass a table with at least one.")
    compact, notes = encoder.compact(frame), []
    for j, name in enumerate(encoder.names):
        if j in encoder.levels and (unseen := compact[:, j] < 0).any():
            notes.append(
                f"{unseen.sum():,} of {len(frame):,} rows have a new category of {name!r}: "
                f"{listing(frame[name][unseen].unique(), 3)}. Their answers are rough guesses."
            )
        if j not in encoder.flagged and (missing := np.isnan(compact[:, j])).any():
            notes.append(
                f"{missing.sum():,} of {len(frame):,} rows lack {name!r}, which the fit always "
                "had. They are given its median."
            )
    return compact, notes
