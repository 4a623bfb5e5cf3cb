"""The options that settle what a table leaves open."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from dodensity.errors import InputError, listing

Decimal = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]
Spellings = Literal["merge", "keep"]


@dataclass(frozen=True)
class Reading:
    """As `fit` describes them."""

    sheet: str | None = None
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    missing: Any = None
    categories: Any = None
    order: Any = None
    spellings: Spellings | None = None
    encoding: str | None = None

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


def as_list(given: Any) -> list[Any]:
    """One value or several."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def by_column(given: Any) -> Mapping[Hashable, list[Any]]:
    """Values for every column stand under None."""
    pairs = given.items() if isinstance(given, Mapping) else [(None, given)]
    return {name: as_list(values) for name, values in pairs}


def flag(option: str, value: object = "...") -> str:
    """An option as it is typed on the command line and in Python."""
    typed = str(value) if str(value).replace(".", "").lstrip("-").isalnum() else f'"{value}"'
    return f"--{option.replace('_', '-')} {typed} ({option}={value!r} in Python)"
