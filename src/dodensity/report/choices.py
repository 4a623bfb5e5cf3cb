"""Treatments, populations and statistics as typed on a command line."""

import csv
import re
import shlex
from collections.abc import Callable, Hashable, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dodensity.base_study import Among, BaseStudy
from dodensity.data.frames import find_column, folded
from dodensity.errors import InputError, listing
from dodensity.io.origin import shareable

_LOCAL_OPTIONS = ("--out", "--n-jobs", "--scheduler")


def parse_choices(study: BaseStudy, typed: Sequence[str]) -> list[Any]:
    """Commas part the values of several treatments, or several values of a lone one."""
    choices, names = [], study.treatments
    for text in typed:
        cells = _cells(text)
        if len(names) == 1:
            is_one_label = folded(text) in map(folded, study.arms)
            choices += [
                _value(study, names[0], cell) for cell in ([text] if is_one_label else cells)
            ]
        elif len(cells) == len(names):
            choices.append(tuple(_value(study, *pair) for pair in zip(names, cells, strict=True)))
        else:
            raise InputError(
                f"{text!r} does not give one value for each of {listing(names)}. "
                "Separate them by commas, and repeat --at for each combination."
            )
    return choices


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([text], skipinitialspace=True), [])]


def parse_by_column(typed: Sequence[str]) -> dict[Hashable, list[str]] | None:
    """Values such as -9,-8 for every column, which stand under None, or age=999 for one.

    Nothing, as in "" or age=, is an empty list.
    """
    values: dict[Hashable, list[str]] = {}
    for text in typed:
        name, _, cells = text.rpartition("=")
        values.setdefault(name.strip() or None, []).extend(_cells(cells))
    return values or None


def reproduction(words: Sequence[str], data: Path) -> str:
    """The command as typed, without the folders and addresses of this machine."""
    kept, rest = [], iter(words)
    for word in rest:
        if word in _LOCAL_OPTIONS:
            next(rest)
        elif word.partition("=")[0] not in (*_LOCAL_OPTIONS, "--force"):
            kept.append(shareable(data) if word and Path(word) == data else word)
    return shlex.join(["dodensity", *kept, "--out", "reproduced"])


def _value(study: BaseStudy, name: Hashable, text: str) -> Any:
    """Text that fits nothing is passed on, for `do` to refuse by name."""
    number = np.asarray(pd.to_numeric(text, errors="coerce")).item()
    if name in study.doses:
        return text if pd.isna(number) else number
    position = [other for other in study.treatments if other not in study.doses].index(name)
    labels = [arm[position] if isinstance(arm, tuple) else arm for arm in study.arms]
    if text in labels:
        return text
    return next((x for x in labels if folded(x) == folded(text) or x == number), text)


def parse_among(study: BaseStudy, typed: Sequence[str]) -> Among:
    """The word overlap, or conditions such as sex=1, region=north,south and age=30..50."""
    if list(map(folded, typed)) in ([], ["overlap"]):
        return "overlap" if typed else None
    names, among = [*study.confounders, *study.treatments], {}
    for text in typed:
        given, equals, wanted = text.partition("=")
        if not equals or not wanted.strip():
            raise InputError(
                f"--among {text!r} is not understood. Give overlap alone, or conditions such as "
                "sex=1, region=north,south or age=30..50."
            )
        try:
            name = names[find_column(given, names)]
        except InputError as error:
            raise InputError(f"--among takes a confounder or a treatment. {error}") from None
        if name in among:
            raise InputError(f"--among names {name!r} twice. List its values with commas.")
        among[name] = _condition(study, name, wanted)
    return among


def _condition(study: BaseStudy, name: Hashable, text: str) -> Any:
    cells = _cells(text)
    if name in study.treatments:
        return [_value(study, name, cell) for cell in cells]
    if (levels := study.categories(name)) is not None:
        spelt = {folded(level): level for level in levels}
        cells = [text] if folded(text) in spelt else cells
        return [cell if cell in levels else spelt.get(folded(cell), cell) for cell in cells]
    low, is_range, high = text.partition("..")
    try:
        if not is_range:
            return list(map(_quantity, cells))
        return pd.Interval(_quantity(low or "-inf"), _quantity(high or "inf"), "both")
    except TypeError, ValueError:
        raise InputError(
            f"--among cannot read {text!r} for {name!r}. Give numbers, or a rising range such as "
            "30..50, 30.. or 2020-01-01..2020-12-31."
        ) from None


def _quantity(text: str) -> Any:
    if re.fullmatch(r"\s*\d{4}-\d\d-\d\d\s*", text):
        return pd.Timestamp(text)
    return float({"true": "1", "false": "0"}.get(folded(text), text))


_STATISTICS: dict[str, Callable[[Any, float], Any]] = {
    "above": lambda law, y: law.sf(y),
    "atmost": lambda law, y: law.cdf(y),
    "quantile": lambda law, p: law.quantile(p),
    "range": lambda law, p: law.interquantile_range(*sorted([p, 1 - p])),
    "bottom": lambda law, p: law.expected_shortfall(p),
    "top": lambda law, p: law.expected_shortfall(p, "upper"),
    "power": lambda law, k: law.expectation(lambda y: y**k),
}
_PLAIN: dict[str, Callable[[Any], Any]] = {
    **{name: methodcaller(name) for name in ("mean", "std", "gini", "entropy")},
    "log": methodcaller("expectation", np.log),
}


def parse_statistics(typed: str) -> dict[str, Callable[[Any], Any]]:
    """By name, functions of a distribution. `typed` is such as "gini,above:10"."""
    return {text: _statistic(text) for text in map(folded, typed.split(",")) if text}


def _statistic(text: str) -> Callable[[Any], Any]:
    name, _, argument = text.partition(":")
    number = pd.to_numeric(argument, errors="coerce")
    if text in _PLAIN:
        return _PLAIN[text]
    if name not in _STATISTICS or pd.isna(number):
        raise InputError(
            f"The statistic {text!r} is unknown. Choose from {listing(_PLAIN)}, or with a number, "
            f"as in above:10, from {listing(_STATISTICS)}."
        )
    return lambda law: _STATISTICS[name](law, float(number))
