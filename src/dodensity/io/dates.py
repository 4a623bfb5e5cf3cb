"""Dates, durations and times of day that are spelt as text."""

import datetime
import re

import numpy as np
import pandas as pd

from dodensity.errors import InputError, flag
from dodensity.io.reading import DateOrder

_TIME = r"(?:[ T]\d{1,2}:\d\d.*)?"
_NUMBERED_DATE = rf"(\d{{1,2}})[./-](\d{{1,2}})[./-](?:\d\d|\d{{4}}){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = (
    rf"(?:\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}|\d{{1,2}}[ -]?{_MONTH}[ -]?\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}}){_TIME}"
)
_SHORT_YEAR = rf"(?i)^(\d{{1,2}}(?:[./-]\d{{1,2}}[./-]|[ -]?{_MONTH}[ -]?))(\d\d)({_TIME})$"
_DURATION = re.compile(
    r"(?i)(?=.)(?:(?P<days>-?\d+(?:\.\d+)?) days?,? ?\+?)?"
    r"(?:(?P<sign>-)?(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r"(?: ?(?P<half>[ap])m)?)?"
)


def parse_dates(
    cells: pd.Series, others: pd.Series, name: object, order: DateOrder | None
) -> pd.Series | None:
    """None unless all are dates. The `others` are cells of the column that are not text."""
    if pd.api.types.infer_dtype(others) not in ("empty", "date", "datetime", "datetime64"):
        return None
    if not cells.str.fullmatch(f"(?i){_PLAIN_DATE}|{_NUMBERED_DATE}").all():
        return None
    leading = cells.str.extract(f"^{_NUMBERED_DATE}").dropna().astype(int)
    day_first, month_first = (leading > 12).any()
    if day_first and month_first:
        examples = [cells[leading[part].idxmax()] for part in leading]
        raise InputError(
            f"Column {name!r} holds both {examples[0]!r} and {examples[1]!r}, so it mixes "
            "day-first and month-first dates. Save them all as year-month-day."
        )
    if len(leading) and not (day_first or month_first or order):
        raise InputError(
            f"Column {name!r} holds dates such as {cells[leading.index[0]]!r}, where the day "
            f"or the month may come first. Give the order: {flag('date_order', 'dmy')}, or mdy."
        )
    day_first = day_first or (not month_first and order == "dmy")
    full = _with_centuries(cells, name)
    parts = [(full[leading.index], day_first), (full.drop(leading.index), False), (others, False)]
    dates = pd.concat(
        pd.to_datetime(part, format="mixed", dayfirst=first, errors="coerce", utc=True)
        for part, first in parts
        if len(part)
    )
    dates = dates.dt.as_unit("us").copy()  # or pandas 2 would warn of the changes below
    for k, cell in pd.concat([full, others.astype(object)])[dates.isna()].items():
        try:
            dates[k] = pd.Timestamp(cell, tz="UTC")  # before pandas 3, columns end in 2262
        except ValueError:
            raise InputError(
                f"Column {name!r} holds {cells[k]!r}, which is not a date. Correct it."
            ) from None
    return dates


def _with_centuries(cells: pd.Series, name: object) -> pd.Series:
    """Puts two-digit years in the last 100 years, and refuses if that leaves a suspect gap."""
    parts = cells.str.extract(_SHORT_YEAR).dropna()
    if not len(parts):
        return cells
    this_year = datetime.date.today().year
    years = this_year - (this_year - parts[1].astype(int)) % 100
    found = np.unique(years)
    if np.diff(found).max(initial=0) > 100 - np.ptp(found):
        raise InputError(
            f"Column {name!r} holds dates such as {cells[years.idxmin()]!r} and "
            f"{cells[years.idxmax()]!r}, whose century is in doubt. Save years with four digits."
        )
    full = parts[0] + years.astype(str).astype(object) + parts[2]
    return full.reindex(cells.index).fillna(cells)


def spells_durations(cells: pd.Series) -> bool:
    """Whether all are such as 14:30, 2:30 pm or 3 days 04:00:00."""
    return all(_DURATION.fullmatch(str(cell).strip()) for cell in cells)


def as_durations(column: pd.Series) -> pd.Series:
    """A time of day is the time since midnight. Numbers are days already."""
    if column.dtype.kind != "O":
        return column
    codes, found = pd.factorize(column)
    seconds = np.array([*(_seconds(cell, column.name) for cell in found), np.nan])
    return pd.Series(pd.to_timedelta(seconds[codes], "s"), column.index, name=column.name)


def _seconds(cell: object, name: object) -> float:
    if not (parts := _DURATION.fullmatch(str(cell).strip())):
        raise InputError(
            f"Column {name!r} holds times, but also {cell!r}. Correct it, or if it means missing, "
            f"pass {flag('missing', cell)}."
        )
    days, hours, minutes, seconds = (
        float(parts[unit] or 0) for unit in ("days", "hours", "minutes", "seconds")
    )
    if parts["half"]:
        hours = hours % 12 + 12 * (parts["half"].lower() == "p")
    return 86400 * days + (-1 if parts["sign"] else 1) * (3600 * hours + 60 * minutes + seconds)
