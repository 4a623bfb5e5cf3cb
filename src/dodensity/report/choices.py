"""Treatments as typed on a command line."""

import csv
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dodensity.data.frames import folded
from dodensity.errors import InputError, listing
from dodensity.study import Study


def parse_choices(study: Study, typed: Sequence[str]) -> list[Any]:
    """Commas part the values of several treatments, or several values of a lone one."""
    choices, names = [], study.treatments
    for text in typed:
        cells = [cell.strip() for cell in next(csv.reader([text], skipinitialspace=True))]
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


def _value(study: Study, name: Hashable, text: str) -> Any:
    """Text that fits nothing is passed on, for `do` to refuse by name."""
    number = np.asarray(pd.to_numeric(text, errors="coerce")).item()
    if name in study.doses:
        return text if pd.isna(number) else number
    position = [other for other in study.treatments if other not in study.doses].index(name)
    labels = (arm[position] if isinstance(arm, tuple) else arm for arm in study.arms)
    return next((x for x in labels if folded(x) == folded(text) or x == number), text)
