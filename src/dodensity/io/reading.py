"""The options for reading a table, which resolve what is ambiguous in it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from dodensity.data.frames import as_list
from dodensity.errors import InputError, listing

Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]
Spellings = Literal["merge", "keep"]
# How sure it is that a column's cells are labels, even if they look like numbers.
Labelling = Literal["maybe arms", "labels", "text"]


@dataclass(frozen=True)
class Reading:
    """The reading options of `fit`, which describes them."""

    sheet: str | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    missing: Any = None
    categories: Any = None
    order: Any = None
    spellings: Spellings | None = None
    encoding: str | None = None
    labelling: Mapping[Hashable, Labelling] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, kind in (
            ("decimal", Decimal),
            ("date_order", DateOrder),
            ("spellings", Spellings),
        ):
            if (given := getattr(self, name)) not in (None, *get_args(kind)):
                raise InputError(
                    f"{name}={given!r} is unknown. Choose from {listing(get_args(kind))}."
                )
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except LookupError, TypeError, ValueError:
            raise InputError(
                f"encoding={self.encoding!r} is unknown. Give a name such as 'utf-8', 'cp1252', "
                "'cp1251', 'gbk' or 'shift_jis'."
            ) from None


def by_column(given: Any) -> Mapping[Hashable, list[Any]]:
    """An option's values by column. Those that apply to every column are under None."""
    if given is None:
        return {}
    pairs = given.items() if isinstance(given, Mapping) else [(None, given)]
    return {name: as_list(values) for name, values in pairs}
