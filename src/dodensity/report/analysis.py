"""The standard analysis: every arm against a reference arm."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from dodensity.data.frames import folded
from dodensity.results import Distribution
from dodensity.results.summary import summarise
from dodensity.study import Among, Study

_CONTROL = re.compile(r"(no|non|none|not|control|placebo|untreated|unexposed)\b")


@dataclass(frozen=True)
class Analysis:
    study: Study
    arms: list[Distribution]
    reference: Distribution
    level: float

    @classmethod
    def of(cls, study: Study, reference: str | None, among: Among, level: float) -> Self:
        """`reference` is a label as typed; by default one that names a control, or the first."""
        if reference is None:
            controls = [arm for arm in study.arms if _CONTROL.match(folded(arm))]
            label = (controls or study.arms)[0]
        else:
            label = next((arm for arm in study.arms if _is_spelt(arm, reference)), reference)
        base = study.do(label, among)
        return cls(study, [study.do(arm, among) for arm in study.arms if arm != label], base, level)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise(self.arms, self.reference, self.level)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(n for arm in (self.reference, *self.arms) for n in arm.notes))


def _is_spelt(label: Any, typed: str) -> bool:
    return folded(label) == folded(typed) or label == pd.to_numeric(typed, errors="coerce")
