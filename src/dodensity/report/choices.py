"""Which treatments a report is about: those typed, or sensible ones."""

import csv
import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dodensity.data.frames import folded
from dodensity.errors import InputError, listing
from dodensity.study import Among, Study

_CONTROL = re.compile(r"(no|non|none|not|control|placebo|untreated|unexposed)\b")
_CURVE_DOSES = 40  # at most


def parse_choices(study: Study, typed: Sequence[str]) -> list[tuple[Any, ...]]:
    """Commas part the values of several treatments, or several values of a lone one."""
    choices = []
    for text in typed:
        cells = [cell.strip() for cell in next(csv.reader([text], skipinitialspace=True))]
        if len(study.treatments) == 1:
            whole = folded(text) in map(folded, study.arms)
            choices += [
                (_value(study, study.treatments[0], c),) for c in ([text] if whole else cells)
            ]
        elif len(cells) == len(study.treatments):
            choices.append(
                tuple(_value(study, *p) for p in zip(study.treatments, cells, strict=True))
            )
        else:
            raise InputError(
                f"{text!r} does not give one value for each of {listing(study.treatments)}. "
                "Separate them by commas, and repeat --at for each combination."
            )
    return choices


def _value(study: Study, name: Hashable, text: str) -> Any:
    """Text that fits nothing is passed on, for `do` to refuse by name."""
    number = pd.to_numeric(text, errors="coerce")
    if name in study.doses:
        return (
            text if pd.isna(number) else number.item() if isinstance(number, np.generic) else number
        )
    labels = study._estimator.treatment.arms.levels[name]
    return next((x for x in labels if folded(x) == folded(text) or x == number), text)


def default_choices(study: Study, among: Among) -> list[tuple[Any, ...]]:
    """Every arm, with any named like a control first, at low, middle and high doses."""
    treatment = study._estimator.treatment

    def active(code: int) -> tuple[int, bool]:
        controls = sum(
            bool(_CONTROL.match(folded(x)))
            for x in treatment.arms.keys[code][: len(study.treatments) - len(study.doses)]
        )
        return -controls, code in treatment.dosed_arms()

    choices = []
    for code in sorted(treatment.arms.sorted_codes(), key=active):
        seen = treatment.doses[treatment.arms.codes == code]
        if code not in treatment.dosed_arms():
            doses = seen[:1]
        elif treatment.n_doses == 1:
            limits = study._estimator.widest_range(code, study._population(among))
            doses = np.clip(_typical(seen, [0.1, 0.5, 0.9]), *limits)
            if np.ptp(doses) == 0:  # nearly all rows are on one heap
                doses = np.r_[doses, np.clip(_typical(seen, [0.02, 0.98]), *limits)]
        else:
            middle, high = _typical(seen, [0.5, 0.75])
            doses = np.vstack([middle, np.where(np.eye(len(middle)), high, middle)])
        choices += [treatment.at(code, row).values for row in doses]
    return choices


def _typical(doses: np.ndarray, levels: list[float]) -> np.ndarray:
    """Levels x doses: quantiles, rounded to the last digit that their spread makes worthwhile."""
    quantiles = np.quantile(doses, levels, axis=0, method="nearest")
    spreads = np.maximum(np.abs(doses - np.median(doses, axis=0)).mean(0), 1e-12)
    decimals = -np.floor(np.log10(spreads / 4)).astype(int)
    rounded = np.column_stack([np.round(q, d) for q, d in zip(quantiles.T, decimals, strict=True)])
    return np.where(
        (rounded >= doses.min(0)) & (rounded <= doses.max(0)) & (rounded != 0), rounded, quantiles
    )


def curve_doses(study: Study, among: Among) -> list[float]:
    treatment = study._estimator.treatment
    seen = treatment.doses[np.isin(treatment.arms.codes, treatment.dosed_arms())]
    low, high = np.clip(_typical(seen, [0.02, 0.96])[:, 0], *study.dose_range(among=among))
    decade = 10 ** np.floor(np.log10(max(high - low, 1e-12) / _CURVE_DOSES))
    step = next(m * decade for m in (1, 2, 5, 10) if (high - low) / (m * decade) <= _CURVE_DOSES)
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    doses = sorted({float(np.clip(float(f"{k * step:.12g}"), low, high)) for k in multiples}) or [
        low
    ]
    return sorted({0.0, *doses}) if treatment.zero_is_an_arm else doses
