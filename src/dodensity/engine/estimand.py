"""What the engine asks of a question."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from dodensity.arrays import Array
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.nuisance import Nuisance
from dodensity.engine.sums import Terms

CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Plan[Result]:
    """How one question is answered.

    Attributes
    ----------
    score
        A pure function of any chunk. It may run on another machine, so it must not refer to the
        sample. It may leave out terms to which the chunk adds nothing.
    finish
        Makes the result from the same names, under which each `Term` has become its mean over the
        whole table, as a `Linearized`.
    doing
        The label of the progress bar.
    chunk_rows
        The most rows that the score should be given at a time.
    """

    score: Callable[[Chunk], Terms]
    finish: Callable[[Mapping[str, Any]], Result]
    doing: str
    chunk_rows: int = CHUNK_ROWS


class Subgroup(Hashable, Protocol):
    def eligible(self, chunk: Chunk) -> Array:
        """Whether each row has a bearing on a question."""


class Estimand[Result](Hashable, Protocol):
    """A question. It is frozen and hashable, since it is the key of its own answer."""

    @property
    def population(self) -> Subgroup:
        """Whom it is about. The sample that it is planned from has enough such rows."""

    @property
    def outcome(self) -> int | None:
        """Which of several outcomes it is about. None means all that the study has."""

    @property
    def nuisances(self) -> Iterable[Nuisance]:
        """Those that its score reads. Any that the study lacks are fitted first."""

    def plan(self, sample: Sample) -> Plan[Result]:
        """Settles such things as the grid and the cap on weights, or raises `InputError`."""
