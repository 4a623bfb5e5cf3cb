"""Treatments worth reporting when the user names none."""

import re
from typing import Any

import numpy as np

from dodensity.arrays import Array
from dodensity.data.frames import folded
from dodensity.errors import InputError
from dodensity.interventions.parsing import at_doses
from dodensity.interventions.supported import Supported

_CONTROL = re.compile(r"(no|non|none|not|control|placebo|untreated|unexposed)\b")
_MAX_CURVE_DOSES = 40


def typical_treatments(supported: Supported) -> list[Any]:
    """Every arm, with any named like a control first, at low, middle and high doses."""
    treatment = supported.treatment
    n_labels = len(treatment.names) - treatment.n_doses

    def activity(code: int) -> tuple[int, bool]:
        labels = treatment.arms.keys[code][:n_labels]
        n_controls = sum(bool(_CONTROL.match(folded(label))) for label in labels)
        return -n_controls, code in treatment.dosed_arms()

    interventions = []
    for code in sorted(treatment.arms.sorted_codes(), key=activity):
        seen = treatment.doses_in([code])
        if code not in treatment.dosed_arms():
            doses = seen[:1]
        elif treatment.n_doses == 1:
            # The same doses in every arm, as far as each supports them.
            seen = treatment.doses_in(treatment.dosed_arms())
            doses = _round_quantiles(seen, [0.1, 0.5, 0.9])
            if np.ptp(doses) == 0:  # nearly all rows are on one heap
                doses = _round_quantiles(seen, [0.5, 0.02, 0.98])
            doses = np.clip(doses, *supported.widest_range(code))
        else:
            middle, high = _round_quantiles(seen, [0.5, 0.75])
            doses = np.vstack([middle, np.where(np.eye(len(middle)), high, middle)])
        interventions += [at_doses(treatment, code, row) for row in doses]
    return [at.label for at in dict.fromkeys(interventions)]


def typical_doses(supported: Supported) -> list[float]:
    """Round steps over the bulk of a lone dose."""
    treatment = supported.treatment
    if not len(treatment.names) == treatment.n_doses == 1:
        raise InputError("typical_doses needs a treatment that is exactly one dose.")
    code = treatment.dosed_arms()[0]
    seen = treatment.doses_in([code])
    low, high = np.clip(_round_quantiles(seen, [0.02, 0.96])[:, 0], *supported.widest_range(code))
    finest = max(high - low, 1e-12) / _MAX_CURVE_DOSES
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(finest))
    step = steps[steps >= finest][0]
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
    doses = [float(f"{dose:.12g}") for dose in multiples] + [0] * treatment.zero_is_an_arm
    tried = (at_doses(treatment, code, (dose,)) for dose in np.unique(doses or [low]))
    return [at.label for at in tried if at in supported]


def _round_quantiles(doses: Array, levels: list[float]) -> Array:
    """Levels x doses, rounded to the last digit that their spread makes worthwhile."""
    quantiles = np.quantile(doses, levels, axis=0, method="nearest")
    spreads = np.maximum(np.abs(doses - np.median(doses, axis=0)).mean(0), 1e-12)
    decimals = -np.floor(np.log10(spreads / 4)).astype(int)
    rounded = np.column_stack(list(map(np.round, quantiles.T, decimals, strict=True)))
    usable = (rounded >= doses.min(0)) & (rounded <= doses.max(0)) & (rounded != 0)
    return np.where(usable, rounded, quantiles)
