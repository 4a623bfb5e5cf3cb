"""What a column holds: numbers, dates, durations or categories."""

import pandas as pd

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date", "period"}


def is_category(column: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    return kind not in _NUMERIC | _DATES | {"timedelta64", "timedelta"}


def is_date(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column, skipna=True) in _DATES


def in_days(column: pd.Series) -> pd.Series:
    """Dates as days since 1970, durations as days, and anything else as it is."""
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "period":
        column = column.infer_objects().dt.to_timestamp()
    if kind in _DATES:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    if kind in _DATES or kind.startswith("timedelta"):
        column = pd.to_timedelta(column) / pd.Timedelta(days=1)
    return column
