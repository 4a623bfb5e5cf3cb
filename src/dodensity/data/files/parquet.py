"""Parquet files, and folders of them."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from dodensity.data.files.source import Source
from dodensity.data.frames import from_arrow
from dodensity.data.reading import Reading
from dodensity.data.text import Notation
from dodensity.errors import InputError

SUFFIXES = (".parquet", ".pq")

_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}

Keys = dict[str, pd.Series]  # for each column that names folders, the value behind each name


def open_parquet(path: Path, known: Sequence[Hashable], reading: Reading) -> Source:
    if path.is_dir():
        _check_no_history(path)
    dataset = pyarrow.parquet.ParquetDataset(path.resolve(), pre_buffer=False)
    keys: Keys = {}
    if path.is_dir() and (key_names := _key_names(dataset)):
        as_text = pa.schema(dict.fromkeys(key_names, pa.string()))
        folders = pyarrow.dataset.partitioning(as_text, flavor="hive")
        dataset = pyarrow.parquet.ParquetDataset(
            path.resolve(), partitioning=folders, pre_buffer=False
        )
        keys = {name: _key_values(dataset, name, reading) for name in key_names}
    names = dataset.schema.names

    def column(position: int) -> pd.Series:
        """One at a time, so that the table is never in memory twice."""
        name = names[position]
        cells = from_arrow(dataset.read([name]).column(0), memory_pool=pa.system_memory_pool())
        pa.default_memory_pool().release_unused()
        return cells.map(keys[name]) if name in keys else cells

    def partitions(positions: list[int]) -> list[Any]:
        from dask import delayed

        wanted = [names[j] for j in positions]
        groups = (group for file in dataset.fragments for group in file.split_by_row_group())
        return [delayed(_frame)(group, dataset.schema, wanted, keys) for group in groups]

    return Source(names, "Parquet", lambda own: list(map(column, own)), partitions=partitions)


def _frame(row_group: Any, schema: pa.Schema, names: list[str], keys: Keys) -> pd.DataFrame:
    table = row_group.to_table(schema, names)
    frame = pd.DataFrame({name: from_arrow(table[name]) for name in names}, copy=False)
    return frame.assign(**{name: frame[name].map(keys[name]) for name in names if name in keys})


def _check_no_history(folder: Path) -> None:
    """These formats keep the files of deleted and replaced rows, and only a log tells which."""
    for name, log in _LOGS.items():
        if any(folder.rglob(log)) or any(any(up.glob(log)) for up in folder.resolve().parents):
            raise InputError(
                f"{folder.name} holds files of a table in the {name} format, which keeps deleted "
                f"rows too. Load it with a library for {name} and pass the result, or export it "
                "to Parquet."
            )


def _keys_of(file: Any) -> dict[str, Any]:
    return pyarrow.dataset.get_partition_keys(file.partition_expression)


def _key_names(dataset: Any) -> list[str]:
    return list(dict.fromkeys(name for file in dataset.fragments for name in _keys_of(file)))


def _key_values(dataset: Any, name: str, reading: Reading) -> pd.Series:
    """A folder such as dose=2.5 spells its value as text, and pandas records what it was."""
    spelt = list({_keys_of(file).get(name) for file in dataset.fragments} - {None})
    cells = pd.Series(spelt, name=name, dtype=object)
    recorded = (dataset.schema.pandas_metadata or {}).get("columns", [])
    if not any(own["name"] == name and own["numpy_type"] in ("str", "string") for own in recorded):
        cells = Notation.of(reading, ["0.5"], points_may_group=False).parse(cells)
    return cells.set_axis(spelt)
