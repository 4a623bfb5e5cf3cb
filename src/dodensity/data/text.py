"""Numbers and dates that a text file spells in some other way."""

import re

import pandas as pd

from dodensity.errors import InputError

MISSING = ["", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]

_DECIMAL_POINT = r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_DECIMAL_COMMA = r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?"
_TIME = r"(?:[ T]\d{1,2}:\d\d.*)?"
_NUMBERED_DATE = rf"(\d{{1,2}})[./-](\d{{1,2}})[./-](?:\d\d|\d{{4}}){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = (
    rf"(?:\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}|\d{{1,2}}[ -]?{_MONTH}[ -]?\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}}){_TIME}"
)


def parse_text(column: pd.Series, separator: str) -> pd.Series:
    """Numbers or dates if every cell is one, and otherwise the text without its padding."""
    if pd.api.types.infer_dtype(column, skipna=True) != "string":
        return column
    column = column.str.strip()
    column = column.mask(column.isin(MISSING))
    cells = pd.Series(column.dropna().unique(), dtype=object)
    parsed = _numbers(cells, column.name, separator)
    if parsed is None:
        parsed = _dates(cells, column.name)
    return column if parsed is None else column.map(parsed.set_axis(cells))


def _numbers(cells: pd.Series, name: object, separator: str) -> pd.Series | None:
    plain = cells.str.replace(r"(?<=\d)[ \u00a0\u202f'](?=\d{3}\b)", "", regex=True)
    plain = plain.str.replace("\u2212", "-")
    point, comma = (plain.str.fullmatch(rule).all() for rule in (_DECIMAL_POINT, _DECIMAL_COMMA))
    with_comma = plain[plain.str.contains(",")]
    if point and comma and len(with_comma) and separator != ",":
        raise InputError(
            f"Column {name!r} holds numbers such as {with_comma.iloc[0]!r}, where the comma may "
            "mark decimals or thousands. Save them with a decimal point and no thousands marks."
        )
    if point:
        return plain.str.replace(",", "").astype(float)
    if comma:
        return plain.str.replace(".", "").str.replace(",", ".").astype(float)
    return None


def _dates(cells: pd.Series, name: object) -> pd.Series | None:
    if not cells.str.fullmatch(f"{_PLAIN_DATE}|{_NUMBERED_DATE}", flags=re.IGNORECASE).all():
        return None
    leading = cells.str.extract(f"^{_NUMBERED_DATE}").dropna().astype(int)
    day_first, month_first = (leading > 12).any()
    if len(leading) and day_first == month_first:
        raise InputError(
            f"Column {name!r} holds dates such as {cells[leading.index[0]]!r}, where the day or "
            "the month may come first. Save them as year-month-day."
        )
    dates = pd.to_datetime(cells, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
    for cell in cells[dates.isna()]:
        raise InputError(f"Column {name!r} holds {cell!r}, which is not a date. Correct it.")
    return dates
