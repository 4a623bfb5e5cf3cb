"""Numbers, dates and truth values that a file spells as text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import pandas as pd

from dodensity.data.frames import folded
from dodensity.data.reading import DateOrder, Decimal, Reading, by_column, flag
from dodensity.errors import InputError

MISSING = ["", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
# Among numbers these are missing too, but among labels they may be labels.
NO_NUMBER = re.compile(r"(?i)\s*(\.[a-z]?|n[./]?a\.?|nan|nat|null|#[a-z/0]+[!?]?|<na>|\\n|)\s*")

_DIGITS = r"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{1}]\d{{3}})+|\d+)(?:[{0}]\d*)?|[{0}]\d+)(?:[eE][+-]?\d+)?"
_NUMBERS: dict[Decimal, re.Pattern[str]] = {
    ".": re.compile(_DIGITS.format(".", ",")),
    ",": re.compile(_DIGITS.format(",", ".")),
}
_CURRENCY = r"[$€£¥₹]"
_REWRITES = [
    ("\u2212", "-"),
    (r"(?<=\d)[ '\u2019](?=\d{3}\b)", ""),
    (rf"\s*{_CURRENCY}\s*|\s*%$", ""),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
]
_TIME = r"(?:[ T]\d{1,2}:\d\d.*)?"
_NUMBERED_DATE = rf"(\d{{1,2}})[./-](\d{{1,2}})[./-](?:\d\d|\d{{4}}){_TIME}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = (
    rf"(?:\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}|\d{{1,2}}[ -]?{_MONTH}[ -]?\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}},? \d{{4}}){_TIME}"
)


@dataclass(frozen=True)
class Notation:
    """How one file writes its cells."""

    decimal: Decimal | None  # None if nothing shows which mark it uses
    points_may_group: bool  # whether 1.234 is in doubt then
    date_order: DateOrder | None
    missing: dict[str | None, list[str]]

    @classmethod
    def of(cls, reading: Reading, cells: Iterable[object], points_may_group: bool) -> Self:
        """Some `cells` from all over the table show its decimal mark."""
        fits = {
            tuple(mark for mark, rule in _NUMBERS.items() if rule.fullmatch(cell.strip()))
            for cell in cells
            if isinstance(cell, str)
        }
        shown = [marks[0] for marks in fits if len(marks) == 1]
        missing = {
            None if name is None else folded(name): list(map(folded, codes))
            for name, codes in by_column(reading.missing).items()
        }
        decimal = reading.decimal or (shown[0] if len(shown) == 1 else None)
        return cls(decimal, points_may_group, reading.date_order, missing)

    @property
    def plain_mark(self) -> Decimal | None:
        """The decimal mark, if a column can be read with it without a closer look."""
        return self.decimal or (None if self.points_may_group else ".")

    def parse(self, column: pd.Series) -> pd.Series:
        """Numbers, dates or booleans if every cell is one, and otherwise tidy labels.

        Cells that are not text, as a workbook has them, are taken as they are.
        """
        codes, found = pd.factorize(column)
        cells = pd.Series(list(found), dtype=object)
        is_text = cells.map(lambda cell: isinstance(cell, str)).astype(bool)
        text = cells[is_text].str.normalize("NFC").str.replace(r"\s+", " ", regex=True).str.strip()
        declared = self.missing.get(None, []) + self.missing.get(folded(column.name), [])
        is_absent = text.isin(MISSING) | text.map(folded).isin(declared)
        text, others = text[~is_absent], cells[~is_text].infer_objects()
        filled = text[~text.str.fullmatch(NO_NUMBER).astype(bool)].str.normalize("NFKC")
        parsed = None
        if len(filled) or len(others):
            readers = (self._numbers, self._dates, _booleans)
            tries = (read(filled, others, column.name) for read in readers)
            parsed = next((values for values in tries if values is not None), None)
        if parsed is None:
            parsed = pd.concat([text, others.map(_label).astype(object)])
        return parsed.reindex(codes).reset_index(drop=True).rename(column.name)

    def _numbers(self, cells: pd.Series, others: pd.Series, name: object) -> pd.Series | None:
        # A few labels are enough to rule out numbers.
        if (len(others) and others.dtype.kind not in "fi") or not _have_digits(cells):
            return None
        plain = cells
        for pattern, replacement in _REWRITES:
            plain = plain.str.replace(pattern, replacement, regex=True)
        marks = [mark for mark, rule in _NUMBERS.items() if plain.str.fullmatch(rule).all()]
        if not marks or cells.str.extract(f"({_CURRENCY})")[0].nunique() > 1:
            return None
        mark = marks[0] if len(marks) == 1 else self.decimal
        if mark is None:
            for cell in plain[plain.str.contains("[,.]" if self.points_may_group else ",")]:
                raise InputError(
                    f"Column {name!r} holds numbers such as {cell!r}, whose mark may be for "
                    f"decimals or thousands. Give the decimal mark: {flag('decimal', ',')}, or a "
                    "point."
                )
        plain = plain.str.replace("." if mark == "," else ",", "").str.replace(",", ".")
        numbers = plain.astype(float) / cells.str.endswith("%").map({True: 100.0, False: 1.0})
        return pd.concat([numbers.astype(float), others.astype(float)])

    def _dates(self, cells: pd.Series, others: pd.Series, name: object) -> pd.Series | None:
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
        if len(leading) and not (day_first or month_first or self.date_order):
            raise InputError(
                f"Column {name!r} holds dates such as {cells[leading.index[0]]!r}, where the day "
                f"or the month may come first. Give the order: {flag('date_order', 'dmy')}, or mdy."
            )
        day_first = day_first or (not month_first and self.date_order == "dmy")
        parts = [(cells[leading.index], day_first), (cells.drop(leading.index), False)]
        dates = pd.concat(
            pd.to_datetime(part, format="mixed", dayfirst=first, errors="coerce", utc=True)
            for part, first in (*parts, (others, False))
            if len(part)
        )
        for cell in cells[dates[cells.index].isna()]:
            raise InputError(f"Column {name!r} holds {cell!r}, which is not a date. Correct it.")
        return dates


def _have_digits(cells: pd.Series) -> bool:
    return bool(cells.head(20).str.contains(r"\d").all())


def _booleans(cells: pd.Series, others: pd.Series, name: object) -> pd.Series | None:
    words = pd.concat([cells, others.map(str).astype(object)]).str.lower()
    return words.eq("true").astype("boolean") if words.isin(["true", "false"]).all() else None


def _label(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
