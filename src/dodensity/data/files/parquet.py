"""Parquet files, and folders of them."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dodensity.data.files.source import Source
from dodensity.data.reading import Reading

SUFFIXES = (".parquet", ".pq")


def open_parquet(path: Path, known: Sequence[Hashable], reading: Reading) -> Source:
    dataset = pyarrow.parquet.ParquetDataset(path)
    names = dataset.schema.names

    def column(position: int) -> pd.Series:
        """One at a time, so that the table is never in memory twice."""
        cells = dataset.read([names[position]]).column(0).to_pandas()
        pa.default_memory_pool().release_unused()
        return cells

    return Source(names, "Parquet", lambda positions: list(map(column, positions)))
