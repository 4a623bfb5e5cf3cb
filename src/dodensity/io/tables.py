"""The columns in use, from a file or from a table in memory."""

import os
from collections.abc import Collection, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.data.checks import check_single_values
from dodensity.data.extremes import extreme_rows
from dodensity.data.frames import Header, as_frame, stacked
from dodensity.io.files import Source, open_file
from dodensity.io.files.source import unreadable
from dodensity.io.reading import Reading
from dodensity.paths import with_home
from dodensity.progress import progress_bar
from dodensity.work import Work, block_bounds

_TOP_ROWS = 10_000  # which show whether a column has few values


@dataclass(frozen=True)
class Table:
    source: Source
    path: Path | None

    @classmethod
    def open(cls, data: Any, known: Sequence[Hashable], reading: Reading) -> Self:
        """The `known` names show which row of a file is the header."""
        if isinstance(data, str | os.PathLike):
            path = with_home(data)
            source = open_file(path, known, reading)
            return cls(replace(source, description=f"{path.name} ({source.description})"), path)
        if is_dask(data):
            return cls(_dask_source(data), None)
        frame = as_frame(data)

        def copies(positions: list[int]) -> list[pd.Series]:
            return [frame.iloc[:, j].reset_index(drop=True) for j in positions]

        return cls(Source(list(frame.columns), "a table in memory", copies), None)

    @cached_property
    def header(self) -> Header:
        return Header(self.source.names, self.source.hint)

    def read(self, names: Sequence[Hashable]) -> pd.DataFrame:
        """These columns, under the names by which they were asked for."""
        positions = list(map(self.header.find, names))
        if self.path is None:
            columns = self.source.read(positions)
        else:
            with unreadable(self.path):
                columns = list(map(_whole_if_possible, self.source.read(positions)))
        for name, column in zip(names, columns, strict=True):
            check_single_values(column, name)
        cells = (_as_typed(c) if _has_float32_labels(c) else c for c in columns)
        frame = pd.DataFrame(dict(enumerate(cells)), copy=False)
        frame.columns = _index(names)
        return frame

    def blocks(
        self, names: Sequence[Hashable], workers: Any, detailed: Collection[Hashable]
    ) -> tuple[Work, pd.DataFrame]:
        """These columns in blocks held by the workers, and rows that show all kinds of cells."""
        if self.source.partitions is None or not hasattr(workers, "holding_blocks"):
            with progress_bar("Reading", None, workers.progress):
                frame = self.read(names)
            return workers.holding(frame.iloc[a:b] for a, b in block_bounds(len(frame))), frame
        with unreadable(self.path) if self.path else nullcontext():
            partitions = self.source.partitions(list(map(self.header.find, names)))
            blocks = workers.holding_blocks(partitions, _index(names))
        top, *_ = replace(blocks, items=blocks.items[:1]).collect(lambda own: own.head(_TOP_ROWS))
        float32_labels = [name for name, column in top.items() if _has_float32_labels(column)]
        blocks = blocks.map(
            partial(_tidied, float32_labels=float32_labels, is_file=self.path is not None)
        )
        step = len(blocks.collect(len))
        spread = blocks.collect(lambda block: block.iloc[::step])
        return blocks, stacked([*spread, extreme_rows(blocks, detailed)])

    def value_labels(self, names: Sequence[Hashable]) -> dict[Hashable, dict[Any, str]]:
        labels = ((name, self.source.value_labels.get(self.header.find(name))) for name in names)
        return {name: own for name, own in labels if own}


def read_table(data: Any, names: Sequence[Hashable]) -> pd.DataFrame:
    return Table.open(data, names, Reading()).read(names)


def is_dask(data: Any) -> bool:
    return hasattr(data, "to_delayed") and hasattr(data, "columns")


def _dask_source(table: Any) -> Source:
    def columns(positions: list[int]) -> list[pd.Series]:
        frame = table.iloc[:, positions].compute().reset_index(drop=True)
        return [column for _, column in frame.items()]

    def partitions(positions: list[int]) -> list[Any]:
        return list(table.iloc[:, positions].to_delayed())

    return Source(list(table.columns), "a Dask table", columns, partitions=partitions)


def _index(names: Sequence[Hashable]) -> pd.Index:
    return pd.Index(list(names), dtype=object, tupleize_cols=False)


def _tidied(block: pd.DataFrame, float32_labels: list[Hashable], is_file: bool) -> pd.DataFrame:
    """What `Table.read` does to whole columns."""
    block = block.copy(deep=False)
    for name, column in list(block.items()):
        check_single_values(column, name)
        own = _whole_if_possible(column) if is_file else column
        block[name] = _as_typed(own) if name in float32_labels and own.dtype == np.float32 else own
    return block


def _whole_if_possible(column: pd.Series) -> pd.Series:
    """Whole numbers as integers, so that an arm is 1, not 1.0, in every file format."""
    if column.dtype == np.int64 and len(column) > _TOP_ROWS:
        return pd.to_numeric(column, downcast="integer")  # to save memory
    if column.dtype.kind != "f" or column.head(_TOP_ROWS).nunique() > 100:
        return column
    values = column.dropna()
    is_whole = ((values == np.round(values)) & (values.abs() < 2**53)).all()
    return column.astype("Int64" if column.hasnans else int) if is_whole else column


def _has_float32_labels(column: pd.Series) -> bool:
    """Few values may be labels, and a label must be 0.1 as typed, not 0.10000000149."""
    return column.dtype == np.float32 and column.head(_TOP_ROWS).nunique() <= 100


def _as_typed(column: pd.Series) -> pd.Series:
    """Single-precision numbers as the doubles with the same shortest decimal form."""
    codes, values = pd.factorize(column.to_numpy(), use_na_sentinel=False)
    return pd.Series(values.astype(str).astype(float)[codes], column.index, name=column.name)
