"""Questions about two interventions that their two distributions cannot answer."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from dodensity.engine.run import Engine
from dodensity.errors import InputError
from dodensity.estimands.cdf import Cdf, distributions
from dodensity.estimands.harm import ShareLower
from dodensity.estimands.sensitivity import ArmBounds
from dodensity.estimands.strength import confounder_strengths
from dodensity.interventions.arm import Arm
from dodensity.results import Bounds, Comparison
from dodensity.results.bounds import BoundOf
from dodensity.threads import single_threaded


@dataclass(frozen=True)
class Pair:
    """What a `Comparison` passes its further questions to."""

    engine: Engine
    treated: Cdf
    reference: Cdf

    def comparison(self) -> Comparison:
        treated, reference = distributions(self.engine, [self.treated, self.reference])
        return Comparison(treated, reference, self)

    def harmed(self, lower_is_better: bool) -> Bounds:
        self._check_modelled("harmed")
        first, second = self.treated.at, self.reference.at
        for at in (first, second):
            if at.uses_own_treatment:
                raise InputError(
                    f"harmed is not defined against {at.description}. Compare with one arm at a "
                    "time, and use among= for the rows that had that arm."
                )
        pair = (second, first) if lower_is_better else (first, second)
        return self.engine.ask(ShareLower(pair, self.treated.population, self.treated.outcome))

    def bounds(self, question: str) -> BoundOf:
        self._check_arms(question)
        return lambda side, factors: self._arm_bounds[side].at(factors)

    @cached_property
    def _arm_bounds(self) -> list[ArmBounds]:
        return [ArmBounds.shared(self.engine, own) for own in (self.treated, self.reference)]

    def confounder_strengths(self) -> pd.Series:
        self._check_arms("confounder_strengths")
        sample = self.engine.samples()[0]
        with single_threaded():
            return confounder_strengths(sample, self.treated.at.key, self.reference.at.key)

    def _check_modelled(self, question: str) -> None:
        if self.engine.settings.method == "ipw":
            raise InputError(f"{question} needs an outcome model. Use method='aipw'.")
        if self.treated == self.reference:
            raise InputError(f"{question} needs two different treatments.")

    def _check_arms(self, question: str) -> None:
        start = f"Hidden confounding acts on the odds of an arm, so {question} is not defined for"
        if doses := self.engine.rows.treatment.dose_names:
            raise InputError(f"{start} the dose {doses[0]!r}. Cut the dose into a few arms.")
        for at in (self.treated.at, self.reference.at):
            if not isinstance(at, Arm):
                raise InputError(f"{start} a policy. Compare two arms.")
        self._check_modelled(question)
