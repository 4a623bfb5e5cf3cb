"""Parquet files, and folders of them."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dodensity.data.files.source import Source
from dodensity.data.reading import Reading

SUFFIXES = (".parquet", ".pq")


def open_parquet(path: Path, known: Sequence[Hashable], reading: Reading) -> Source:
    dataset = pyarrow.parquet.ParquetDataset(path.resolve(), pre_buffer=False)
    names = dataset.schema.names

    def column(position: int) -> pd.Series:
        """One at a time, so that the table is never in memory twice."""
        cells = dataset.read([names[position]]).column(0).to_pandas(pa.system_memory_pool())
        pa.default_memory_pool().release_unused()
        return cells

    def partitions(positions: list[int]) -> list[Any]:
        from dask import delayed

        wanted = [names[j] for j in positions]
        groups = (group for file in dataset.fragments for group in file.split_by_row_group())
        return [delayed(_frame)(group, dataset.schema, wanted) for group in groups]

    return Source(names, "Parquet", lambda own: list(map(column, own)), partitions=partitions)


def _frame(row_group: Any, schema: pa.Schema, names: list[str]) -> pd.DataFrame:
    return row_group.to_table(schema, names).to_pandas(ignore_metadata=True)
