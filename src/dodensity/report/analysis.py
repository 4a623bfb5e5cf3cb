"""The standard analysis: several treatments, each against a reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from dodensity.errors import InputError
from dodensity.report.choices import parse_choices
from dodensity.results import Curve, Distribution
from dodensity.results.summary import summarise
from dodensity.study import Among, Study


@dataclass(frozen=True)
class Analysis:
    study: Study
    others: list[Distribution]
    reference: Distribution
    level: float
    among: Among

    @classmethod
    def of(
        cls, study: Study, at: Sequence[str], reference: str | None, among: Among, level: float
    ) -> Self:
        """`at` and `reference` are as typed. The reference is by default the first choice."""
        choices = parse_choices(study, at) or study.typical_treatments(among)
        if reference is not None:
            choices = parse_choices(study, [reference]) + choices
        elif len(set(choices)) == 1:
            choices = [t for t in study.typical_treatments(among) if t not in choices][:1] + choices
        first, *others = (study.do(t, among) for t in dict.fromkeys(choices))
        if not others:
            raise InputError("There is only the reference to report. Add a treatment with --at.")
        return cls(study, others, first, level, among)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise(self.others, self.reference, self.level)

    @cached_property
    def curve(self) -> Curve | None:
        """Over the bulk of a lone dose."""
        if len(self.study.treatments) > 1 or not self.study.doses:
            return None
        return self.study.curve(self.study.typical_doses(self.among), self.among)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(n for d in (self.reference, *self.others) for n in d.notes))
