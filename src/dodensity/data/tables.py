"""The columns in use, from a file or from a table in memory."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.data.files import Source, open_file
from dodensity.data.files.source import unreadable
from dodensity.data.frames import Header, as_frame, with_typed_labels
from dodensity.data.reading import Reading


@dataclass(frozen=True)
class Table:
    source: Source
    path: Path | None

    @classmethod
    def open(cls, data: Any, known: Sequence[Hashable], reading: Reading) -> Self:
        """The `known` names show which row of a file is the header."""
        if isinstance(data, str | os.PathLike):
            path = Path(data).expanduser()
            source = open_file(path, known, reading)
            return cls(replace(source, description=f"{path.name} ({source.description})"), path)
        frame = as_frame(data)

        def copies(positions: list[int]) -> list[pd.Series]:
            return [frame.iloc[:, j].reset_index(drop=True) for j in positions]

        return cls(Source(list(frame.columns), "a table in memory", copies), None)

    @cached_property
    def header(self) -> Header:
        return Header(self.source.names)

    def read(self, names: Sequence[Hashable]) -> pd.DataFrame:
        """These columns, under the names by which they were asked for."""
        positions = list(map(self.header.find, names))
        if self.path is None:
            columns = self.source.read(positions)
        else:
            with unreadable(self.path):
                columns = list(map(_whole_if_possible, self.source.read(positions)))
        cells = {k: with_typed_labels(column) for k, column in enumerate(columns)}
        frame = pd.DataFrame(cells, copy=False)
        frame.columns = pd.Index(list(names), dtype=object, tupleize_cols=False)
        return frame

    def value_labels(self, names: Sequence[Hashable]) -> dict[Hashable, dict[Any, str]]:
        labels = ((name, self.source.value_labels.get(self.header.find(name))) for name in names)
        return {name: own for name, own in labels if own}


def read_table(data: Any, names: Sequence[Hashable]) -> pd.DataFrame:
    return Table.open(data, names, Reading()).read(names)


def _whole_if_possible(column: pd.Series) -> pd.Series:
    """So that an arm is 1, and not 1.0, in every format and with empty cells too."""
    if column.dtype.kind != "f" or column.head(10_000).nunique() > 100:
        return column
    values = column.dropna()
    is_whole = ((values == np.round(values)) & (values.abs() < 2**53)).all()
    return column.astype("Int64" if column.hasnans else int) if is_whole else column
