"""Reading the named columns of a CSV or Parquet file."""

import csv
import io
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from dodensity.data.frames import find_column, folded, select_columns
from dodensity.data.text import MISSING, parse_text
from dodensity.errors import InputError

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50


def read_columns(path: Path, wanted: Sequence[Hashable]) -> pd.DataFrame:
    with _reading(path):
        return _read_parquet(path, wanted) if _is_parquet(path) else _read_csv(path, wanted)


def read_names(path: Path, wanted: Sequence[Hashable]) -> list[str]:
    """All the names in the header that holds the wanted ones."""
    with _reading(path):
        if _is_parquet(path):
            return pyarrow.parquet.ParquetDataset(path).schema.names
        return _find_header(list(islice(_lines(path), _MAX_TITLE_ROWS)), wanted)[2]


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.exists():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    try:
        yield
    except (OSError, pa.ArrowException, csv.Error) as error:
        raise InputError(
            f"{path.name} could not be read: {str(error).splitlines()[0]}. "
            "Check that it is a complete CSV or Parquet file."
        ) from None


def _read_parquet(path: Path, wanted: Sequence[Hashable]) -> pd.DataFrame:
    dataset = pyarrow.parquet.ParquetDataset(path)
    names = dataset.schema.names
    table = dataset.read([names[find_column(name, names)] for name in wanted])
    return select_columns(table.to_pandas(ignore_metadata=True), wanted)


def _lines(path: Path) -> io.StringIO:
    with pa.input_stream(path) as stream:
        decoded = charset_normalizer.from_bytes(
            stream.read(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
        ).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path.name} is not a text file. Save the table as CSV or Parquet.")
    return io.StringIO(str(decoded), newline=None)


def _read_csv(path: Path, wanted: Sequence[Hashable]) -> pd.DataFrame:
    lines = _lines(path)
    top = list(islice(lines, _MAX_TITLE_ROWS))
    if not "".join(top).strip():
        raise InputError(f"{path.name} is empty. It needs a header and rows of data.")
    position, separator, header = _find_header(top, wanted)
    chosen = [str(find_column(name, header)) for name in wanted]
    names = [str(j) for j in range(len(header))]
    body = "".join(top[position + 1 :]) + lines.read() + "\n"
    table = pyarrow.csv.read_csv(
        io.BytesIO(body.encode()),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" {separator}") else "skip",
        ),
        pyarrow.csv.ConvertOptions(null_values=MISSING, strings_can_be_null=True),
    )
    frame = table.to_pandas().dropna(how="all")[chosen].set_axis(list(wanted), axis=1)
    columns = {name: parse_text(frame[name], separator) for name in wanted}
    return pd.DataFrame(columns).reset_index(drop=True)


def _find_header(lines: list[str], wanted: Sequence[Hashable]) -> tuple[int, str, list[str]]:
    """The line and the separator that give most of the wanted names, and all its names."""
    names = set(map(folded, wanted))
    readings = [
        (position, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for position, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    return max(readings, key=lambda r: (len(names & set(map(folded, r[2]))), len(r[2]) > 1))
