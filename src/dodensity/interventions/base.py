"""What every intervention has, be it an arm, a dose or a policy."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, runtime_checkable
from zlib import crc32

from dodensity.data.rows import Rows
from dodensity.engine.chunk import Sample
from dodensity.engine.nuisance import Nuisance
from dodensity.interventions.assignment import Assignment
from dodensity.interventions.population import Population
from dodensity.interventions.weighting import Weighting
from dodensity.nuisances.missing import OBSERVATION
from dodensity.nuisances.outcome import OUTCOME
from dodensity.nuisances.oversampling import OVERSAMPLING
from dodensity.nuisances.propensity import PROPENSITY


@dataclass(frozen=True)
class Intervention(ABC):
    """It assigns each row a treatment, and says how the rows that received theirs are weighted.

    Attributes
    ----------
    label
        As the user would pass it to `do`.
    values
        How the setting of each treatment column is shown.
    description
        For messages.
    key
        A number that tells it from other interventions. For a fixed treatment, its arm.
    """

    label: Any
    values: tuple[Any, ...]
    description: str
    key: int

    nuisances: ClassVar[tuple[Nuisance, ...]] = (OUTCOME, PROPENSITY, OBSERVATION, OVERSAMPLING)
    uses_own_treatment: ClassVar[bool] = False  # whether `assign` reads more than the confounders
    reach: ClassVar[str] = ""  # what follows its name in a sentence
    assumptions: ClassVar[tuple[str, ...]] = ()  # that a report must add for it

    @property
    def table_label(self) -> Any:
        return str(self.label)

    @classmethod
    def of_policy(cls, policy: Policy, rows: Rows, *fields: Any) -> Self:
        """Named after the policy. `fields` are those that a subclass adds."""
        values = (str(policy),) * len(rows.roles.treatments)
        description = f"{' and '.join(map(repr, rows.roles.treatments))} = {policy}"
        return cls(policy, values, description, crc32(f"{policy}{fields}".encode()), *fields)

    @abstractmethod
    def assign(self, rows: Rows) -> Assignment: ...

    def plan(self, sample: Sample, population: Population) -> Weighting:
        """Refuses with `InputError` where the data do not support it.

        These weights are right only for arms that are assigned by the confounders alone.
        """
        return Weighting(self, population).capped(sample).checked(sample)


@runtime_checkable
class Policy(Protocol):
    """What users pass to `do` in place of a treatment. Results call it by its `str`."""

    def _intervention(self, rows: Rows) -> Intervention:
        """What it means for a study with these rows. Refuses a treatment that it does not suit."""
