"""The further questions that the command line can ask of each comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dodensity.base_study import Among
from dodensity.errors import InputError
from dodensity.report.choices import parse_statistics
from dodensity.results import Comparison, Sensitivity
from dodensity.results.distances import DISTANCES
from dodensity.results.hypotheses import NULLS
from dodensity.results.summary import QUANTILES, stacked
from dodensity.study import Study

DIAGNOSTIC_TABLES = ("overlap", "balance", "propensity", "outcome_model", "correction")
_USUAL_STRENGTH = 1.5
_DECILES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class Question:
    study: Study  # of one outcome
    versus: Comparison
    among: Among
    level: float
    requests: Requests

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return self.versus.sensitivity(self.requests.sensitivity or _USUAL_STRENGTH)

    @cached_property
    def decomposition(self) -> Any:
        labels = (self.versus.treated.treatment, self.versus.reference.treatment)
        return self.study.decompose(*labels, self.among)


@dataclass(frozen=True)
class Requests:
    """The flags, as typed."""

    statistics: str = ""
    tests: bool = False
    harmed: bool = False
    lower_is_better: bool = False
    sensitivity: float | None = None
    decompose: bool = False
    diagnostics: bool = False

    def tables(self) -> list[str]:
        """The names in `TABLES` that were asked for."""
        asked = {
            "statistics": parse_statistics(self.statistics),
            **dict.fromkeys(("distances", "tests"), self.tests),
            "harmed": self.harmed or self.lower_is_better,
            **dict.fromkeys(("sensitivity", "strengths"), self.sensitivity is not None),
            "decomposition": self.decompose,
        }
        return [name for name in TABLES if asked[name]]

    def names(self) -> list[str]:
        """Of everything that they add to the results."""
        return self.tables() + list(DIAGNOSTIC_TABLES) * self.diagnostics


def _statistics(question: Question) -> pd.DataFrame:
    frames = {}
    for name, ask in parse_statistics(question.requests.statistics).items():
        try:
            first, second = ask(question.versus.treated), ask(question.versus.reference)
        except InputError as error:
            raise InputError(f"The statistic {name!r} cannot be given. {error}") from None
        figures = {"treatment": first, "reference": second, "difference": first - second}
        # A ratio says nothing if its denominator may be 0.
        if second.value and not np.prod(second.interval(question.level)) <= 0:
            figures["ratio"] = first / second
        frames[name] = stacked(
            "of", {k: e.to_frame(question.level).iloc[:, -4:] for k, e in figures.items()}
        )
    return stacked("statistic", frames)


def _distances(question: Question) -> pd.DataFrame:
    distance = question.versus.distance
    return stacked(
        "distance", {name: distance(name).to_frame(question.level) for name in DISTANCES}
    )


def _tests(question: Question) -> pd.DataFrame:
    tests = map(question.versus.test, NULLS)
    records = [(test.null, test.statistic, test.p_value) for test in tests]
    return pd.DataFrame(records, columns=["null", "statistic", "p_value"])


def _harmed(question: Question) -> pd.DataFrame:
    return question.versus.harmed(question.requests.lower_is_better).to_frame(question.level)


def _sensitivity(question: Question) -> pd.DataFrame:
    versus, frames = question.versus, {}
    bounded = question.sensitivity
    for p in (None, *QUANTILES):
        bounds = bounded.mean() if p is None else bounded.quantile(p)
        breaks = versus.breakdown(p, question.level)
        frame = bounds.to_frame(question.level).iloc[:, -4:]
        figures = {
            "L": bounded.L,
            "breaks_at": breaks.estimate,
            "interval_breaks_at": breaks.interval,
        }
        frames["mean" if p is None else f"q{p}"] = frame.assign(**figures)
    return stacked("statistic", frames)


def _strengths(question: Question) -> pd.DataFrame:
    return question.versus.confounder_strengths().reset_index()


def _decomposition(question: Question) -> pd.DataFrame:
    gap = question.decomposition
    parts = {"mean": gap.mean()} | {f"q{p}": gap.quantile(p) for p in _DECILES}
    frames = {name: part.to_frame(question.level) for name, part in parts.items()}
    return stacked("statistic", frames).drop(columns="p")


TABLES: dict[str, tuple[str, Callable[[Question], pd.DataFrame]]] = {
    "statistics": ("Further statistics", _statistics),
    "distances": ("Distances", _distances),
    "tests": ("Tests", _tests),
    "harmed": ("Bounds on the share made worse off", _harmed),
    "sensitivity": ("Bounds under hidden confounding of strength L", _sensitivity),
    "strengths": ("The L that each observed confounder amounts to", _strengths),
    "decomposition": ("The observed gap, split into composition and structure", _decomposition),
}
