"""What cells stand for: missing codes, value labels, spellings and ordered words.

The rules are read off a table once, and then apply to any rows with the same columns.
"""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.data.checks import check_no_stray_text
from dodensity.data.encoding import MAX_LEVELS
from dodensity.data.frames import Header, folded, plain_number, suggestion
from dodensity.data.kinds import is_category
from dodensity.data.reading import Reading, as_list, by_column, flag
from dodensity.data.roles import Roles
from dodensity.data.text import NO_NUMBER
from dodensity.errors import InputError

Step = Callable[[pd.Series], pd.Series]

_NO_AND_YES = [("no", "yes"), ("n", "y"), ("false", "true"), ("f", "t"), ("nein", "ja")]
_NO_AND_YES += [("non", "oui"), ("no", "si"), ("no", "sí")]
_NO_ANSWER = re.compile(
    r"\b(missing|refus\w+|unknown|don.?t know|do not know|dk|no (answer|response)|"
    r"not (applicable|available|asked|stated|ascertained)|inapplicable|n/?a)\b"
)
_SENTINELS = (-9, -99, -999, -9999, 999, 9999, 99999)


@dataclass(frozen=True)
class Recoding:
    steps: dict[Hashable, list[Step]]
    words: dict[Hashable, dict[Any, Any]]  # for an outcome of words, the number of each
    notes: list[str]

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        roles: Roles,
        reading: Reading,
        value_labels: Mapping[Hashable, dict[Any, str]],
        types: Mapping[Hashable, Any],
    ) -> Self:
        """`types` says which treatments were declared to be arms or doses."""
        header = Header(list(frame.columns))
        missing = {_used(k, header, "missing"): v for k, v in by_column(reading.missing).items()}
        orders = {_used(k, header, "order"): v for k, v in by_column(reading.order).items()}
        nominal = [_used(name, header, "categories") for name in as_list(reading.categories)]
        recoding = cls({}, {}, [])
        for name, role in roles.by_column().items():
            plan = _Plan(frame[name], recoding)
            plan.declare_missing(missing.get(None, []) + missing.get(name, []), reading.missing)
            labels = value_labels.get(name, {})
            if role == "outcome":
                plan.score(labels, orders.get(name) or orders.get(None, []))
            elif role in ("treatment", "confounder"):
                is_nominal = True if name in nominal else {"dose": False}.get(types.get(name, ""))
                plan.name_levels(labels, is_nominal)
                if plan.is_text() and not types.get(name):
                    check_no_stray_text(plan.column)
                plan.settle_spellings(reading.spellings, role)
        return recoding

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = frame.copy(deep=False)
        for name in self.steps.keys() & set(frame.columns):
            for step in self.steps[name]:
                frame[name] = step(frame[name])
        return frame


def _used(name: Hashable, header: Header, option: str) -> Hashable:
    try:
        return None if name is None else header.names[header.find(name)]
    except InputError as error:
        raise InputError(f"{option} takes only columns that the study uses. {error}") from None


@dataclass
class _Plan:
    """Adds one column's steps to a recoding, and keeps the column as they leave it."""

    column: pd.Series
    recoding: Recoding

    def declare_missing(self, codes: list[Any], declared: Any) -> None:
        if self.is_text() and (strays := _no_numbers_among_numbers(self.column, codes)):
            self._add(_as_numbers, strays=strays)
        if codes:
            self._add(_without, codes=codes)
        if declared is None and (code := _sentinel(self.column)) is not None:
            self._note(
                f"holds {code}, far from its other values. It is taken as a real value. "
                f"If it means missing, pass {flag('missing', code)}."
            )

    def name_levels(self, labels: dict[Any, str], is_nominal: bool | None) -> None:
        """A column is nominal if most of its values have a label, unless the user says."""
        if not labels and not is_nominal:
            return
        values = sorted(self.column.dropna().unique().tolist(), key=_numbers_first)
        answers = [v for v in values if not _NO_ANSWER.search(folded(labels.get(v, "")))]
        if is_nominal is None:
            is_nominal = 2 * sum(value in labels for value in answers) > len(answers)
        if not is_nominal:
            return self._drop_non_answers(labels)
        names = pd.Series([" ".join(str(labels.get(v, plain_number(v))).split()) for v in values])
        twins = names.map(folded).duplicated(keep=False)
        names[twins] = [f"{names[k]} ({plain_number(values[k])})" for k in names.index[twins]]
        self._add(_renamed, names=dict(zip(values, names if labels else values, strict=True)))

    def settle_spellings(self, spellings: str | None, role: str) -> None:
        if spellings == "keep" or not self.is_text():
            return
        counts = self.column.value_counts()
        commonest: dict[str, Any] = {}
        names = {
            label: commonest.setdefault(folded(label).rstrip("."), label)
            for label in counts.index[counts > 0][: MAX_LEVELS + 1]
        }
        twin = next((label for label, name in names.items() if label != name), None)
        if twin is None:
            return
        finding = (
            f"holds both {names[twin]!r} and {twin!r}. If they are one, pass "
            f"{flag('spellings', 'merge')}; if they differ, keep."
        )
        if spellings == "merge":
            self._add(_respelt, names=names)
        elif role == "treatment":
            raise InputError(f"Column {self.column.name!r} {finding}")
        else:
            self._note(f"{finding} They are taken to differ.")

    def score(self, labels: dict[Any, str], order: list[Any]) -> None:
        """Makes an outcome of words a number: its place in their order, from 0."""
        self._drop_non_answers(labels)
        if not (labels or order or self.is_text()):
            return
        values = self.column.dropna().unique().tolist()
        words = {value: folded(labels.get(value, plain_number(value))) for value in values}
        if not labels and pd.to_numeric(pd.Series(words.values()), errors="coerce").notna().all():
            return
        if not order and getattr(self.column.dtype, "ordered", False):
            order = list(self.column.cat.categories)
        order = order or next((list(p) for p in _NO_AND_YES if set(words.values()) <= set(p)), [])
        if not order:  # codes stay as they are, and other text is refused later
            self.recoding.words[self.column.name] = {
                labels[value]: plain_number(value) for value in sorted(labels.keys() & set(values))
            }
            return
        places = {folded(word): place for place, word in enumerate(order)}
        for value in (value for value in values if words[value] not in places):
            raise InputError(
                f"Column {self.column.name!r} holds {labels.get(value, value)!r}, which the order "
                f"leaves out. Add it, or declare it missing. {suggestion(words[value], order)}"
            )
        self.recoding.words[self.column.name] = {word: k for k, word in enumerate(order)}
        self._add(_scored, scores={value: places[word] for value, word in words.items()})

    def _drop_non_answers(self, labels: dict[Any, str]) -> None:
        """A code labelled "Refused" is no quantity, though a file seldom declares it missing."""
        for code, label in labels.items():
            if _NO_ANSWER.search(folded(label)) and (count := self.column.isin([code]).sum()):
                self._add(_without, codes=[code])
                self._note(f"has the label {label!r} in {count:,} rows, which count as missing.")

    def is_text(self) -> bool:
        return self.column.dtype.kind == "O" and is_category(self.column)

    def _add(self, function: Callable[..., pd.Series], **settings: Any) -> None:
        step = partial(function, **settings)
        self.recoding.steps.setdefault(self.column.name, []).append(step)
        self.column = step(self.column)

    def _note(self, text: str) -> None:
        self.recoding.notes.append(f"Column {self.column.name!r} {text}")


def _without(column: pd.Series, codes: list[Any]) -> pd.Series:
    if column.dtype.kind == "O":
        spelt = {folded(plain_number(code)) for code in codes}
        absent = [cell for cell in column.dropna().unique() if folded(plain_number(cell)) in spelt]
    elif column.dtype.kind in "fiu":
        absent = list(pd.to_numeric(pd.Series(codes, dtype=object), errors="coerce").dropna())
    else:
        return column
    return column.astype("Int64" if column.dtype.kind in "iu" else column.dtype).mask(
        column.isin(absent)
    )


def _no_numbers_among_numbers(column: pd.Series, codes: list[Any]) -> list[Any]:
    """Cells such as "." that have turned a column of numbers into text."""
    cells = pd.Series(column.dropna().unique(), dtype=object)
    others = cells[pd.to_numeric(cells, errors="coerce").isna()]
    # The text "nan" is what is left of a missing cell when codes are made text on purpose.
    is_meant = column.dtype == "category" or others.isin(["nan", "<NA>", ""]).all()
    unknown = [cell for cell in others if not NO_NUMBER.fullmatch(str(cell)) and cell not in codes]
    return [] if is_meant or unknown or len(others) == len(cells) else list(others)


def _as_numbers(column: pd.Series, strays: list[Any]) -> pd.Series:
    return pd.to_numeric(column.astype(object).mask(column.isin(strays))).convert_dtypes()


def _sentinel(column: pd.Series) -> int | None:
    """A code that surveys use for a missing value, alone at one end of the column."""
    if column.dtype.kind not in "fi" or not column.count():
        return None
    for code in {column.min(), column.max()}.intersection(_SENTINELS):
        others = column[column != code].dropna()
        if len(others) and (others.min() >= -1 if code < 0 else others.max() < code / 3):
            return int(code)
    return None


def _renamed(column: pd.Series, names: dict[Any, Any]) -> pd.Series:
    """Categories in the order of their codes. New rows may hold codes, names or unseen values."""
    named = _respelt(column, names)
    levels = dict.fromkeys([*names.values(), *named.dropna().unique()])
    return named.astype(pd.CategoricalDtype(pd.Index(list(levels))))


def _respelt(column: pd.Series, names: dict[Any, Any]) -> pd.Series:
    codes, found = pd.factorize(column)
    labels = np.array([*(names.get(value, value) for value in found), None], dtype=object)
    return pd.Series(labels[codes], column.index, object, column.name)


def _scored(column: pd.Series, scores: dict[Any, int]) -> pd.Series:
    return _respelt(column, scores).astype(float)


def _numbers_first(value: Any) -> tuple[bool, Any]:
    return isinstance(value, str), value
