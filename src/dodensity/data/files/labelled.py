"""Stata, SPSS and SAS files. Codes are kept, and their labels handed on beside them."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from dodensity.data.files.source import Source
from dodensity.data.reading import Reading
from dodensity.errors import InputError

FORMATS = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
}
_TRANSPORT_RECORD = 80


def open_labelled(path: Path, known: Sequence[Hashable], reading: Reading) -> Source:
    import pyreadstat  # slow to import

    description, reader = FORMATS[path.suffix.lower()]
    # A transport file does not count its rows, so only its length can show that some are lost.
    if reader == "read_xport" and path.stat().st_size % _TRANSPORT_RECORD:
        raise InputError(f"{path.name} is cut short, or is not a SAS transport file. Copy it anew.")
    read = getattr(pyreadstat, reader)
    about = read(path, metadataonly=True)[1]
    names, labels = about.column_names, about.variable_value_labels

    def columns(positions: list[int]) -> list[pd.Series]:
        frame = read(path, usecols=[names[j] for j in positions])[0]
        return [_typed(frame[names[j]], about.readstat_variable_types[names[j]]) for j in positions]

    by_position = {j: labels[name] for j, name in enumerate(names) if name in labels}
    return Source(names, description, columns, value_labels=by_position)


def _typed(column: pd.Series, stored: str) -> pd.Series:
    if stored == "string":
        return column.str.strip().replace("", None)
    if pd.api.types.infer_dtype(column) in ("date", "datetime", "datetime64", "time"):
        return column
    return column.astype("float32" if stored == "float" else float)
