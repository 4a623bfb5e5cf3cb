"""Parquet files, and folders of them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from dodensity.data.frames import from_arrow, plain_number
from dodensity.errors import InputError
from dodensity.io.files.source import Source
from dodensity.io.reading import Reading
from dodensity.io.text import Notation
from dodensity.threads import parallel_map

SUFFIXES = (".parquet", ".pq")

_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}

Keys = dict[str, pd.Series]  # for each column that names folders, the value behind each name


def open_parquet(path: Path, known: Sequence[Hashable], reading: Reading) -> Source:
    if path.is_dir():
        _check_no_history(path)
    dataset = pyarrow.parquet.ParquetDataset(path.resolve(), partitioning=None, pre_buffer=False)
    keys: Keys = {}
    if path.is_dir() and (key_names := _key_names(dataset, path.resolve())):
        as_text = pa.schema(dict.fromkeys(key_names, pa.string()))
        folders = pyarrow.dataset.partitioning(as_text, flavor="hive")
        dataset = pyarrow.parquet.ParquetDataset(
            path.resolve(), partitioning=folders, pre_buffer=False
        )
        keys = {name: _key_values(dataset, name, reading) for name in key_names}
    names = dataset.schema.names

    def column(position: int) -> pd.Series:
        name = names[position]
        cells = from_arrow(dataset.read([name]).column(0), memory_pool=pa.system_memory_pool())
        pa.default_memory_pool().release_unused()
        return cells.map(keys[name]) if name in keys else cells

    def columns(positions: list[int]) -> list[pd.Series]:
        """Two at a time, so that the table is never in memory twice."""
        return list(parallel_map(column, positions, 2))

    def partitions(positions: list[int]) -> list[Any]:
        from dask import delayed

        wanted = [names[j] for j in positions]
        groups = (group for file in dataset.fragments for group in file.split_by_row_group())
        return [delayed(_frame)(group, dataset.schema, wanted, keys) for group in groups]

    return Source(names, "Parquet", columns, partitions=partitions)


def _frame(row_group: Any, schema: pa.Schema, names: list[str], keys: Keys) -> pd.DataFrame:
    table = row_group.to_table(schema, names)
    frame = pd.DataFrame({name: from_arrow(table[name]) for name in names}, copy=False)
    return frame.assign(**{name: frame[name].map(keys[name]) for name in names if name in keys})


def _check_no_history(folder: Path) -> None:
    """Refuses table formats that keep deleted and replaced rows, which only their log can tell."""
    for name, log in _LOGS.items():
        if any(folder.rglob(log)) or any(any(up.glob(log)) for up in folder.resolve().parents):
            raise InputError(
                f"{folder.name} holds files of a table in the {name} format, which keeps deleted "
                f"rows too. Load it with a library for {name} and pass the result, or export it "
                "to Parquet."
            )


def _key_names(dataset: Any, root: Path) -> list[str]:
    """The columns in folder names such as dose=2.5, unless the files hold them too."""
    folders = (part for file in dataset.files for part in Path(file).relative_to(root).parent.parts)
    names = dict.fromkeys(unquote(part.partition("=")[0]) for part in folders if "=" in part)
    return [name for name in names if name not in dataset.schema.names]


def _key_values(dataset: Any, name: str, reading: Reading) -> pd.Series:
    """A folder spells its value as text. If pandas wrote it, the files tell what it was."""
    keys = (pyarrow.dataset.get_partition_keys(f.partition_expression) for f in dataset.fragments)
    spelt = list(dict.fromkeys(own[name] for own in keys if own.get(name) is not None))
    records = (dataset.schema.pandas_metadata or {}).get("columns", [])
    record: dict[str, Any] = next((own for own in records if own["name"] == name), {})
    is_category = record.get("pandas_type") == "categorical"
    if record.get("pandas_type") == "unicode" or record.get("numpy_type") in ("str", "string"):
        reading = replace(reading, labelling={name: "text"})
    elif is_category:
        reading = replace(reading, labelling={name: "labels"})
    notation = Notation.of(replace(reading, decimal="."), [], points_may_group=False)
    values = notation.parse(pd.Series(spelt, name=name, dtype=object)).set_axis(spelt)
    return values.map(plain_number).astype("category") if is_category else values
