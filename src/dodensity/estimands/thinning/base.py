"""The rows that are drawn stand for the others, and a control variate restores the precision.

The control is known for every row without a model. The gap between its mean and its mean over the
rows drawn has expectation 0, so a poor one adds noise but no bias. That noise is in the influence
function, and so in the intervals.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dodensity.arrays import Array
from dodensity.data.hashing import uniform
from dodensity.engine.chunk import Chunk
from dodensity.engine.sums import Terms
from dodensity.interventions.weighting import Weights

ADDED_VARIANCE = 0.01  # the most, as a share of the correction's
MIN_DRAWN, MIN_RATE = 5000, 0.05  # a pilot misses the rare rows that move a long-tailed mean
MAX_RATE = 0.7  # a higher one would save nothing


@dataclass(frozen=True)
class Thinning(ABC):
    seed: int

    @abstractmethod
    def __call__(self, chunk: Chunk, weights: Weights) -> tuple[Weights, Terms]:
        """The weights of the rows drawn, and the terms "control" and "drawn control"."""

    @abstractmethod
    def restored(self, means: Mapping[str, Any]) -> Mapping[str, Any]:
        """The means of the score's terms, with the gap in the control made up."""

    def _drawn(self, chunk: Chunk, weights: Weights, rates: Array) -> tuple[Weights, Array]:
        """With the members thinned, and each row's factor. Probed rows are all kept."""
        numbers = chunk.shared(
            (Thinning, self.seed), lambda whole: uniform(whole.rows.positions, self.seed, 13)
        )
        factors = (numbers < rates) / rates.clip(max=1)
        factors[chunk.held_out.probed] = 1
        members, unsupported = weights.members * factors, weights.unsupported * factors
        return replace(weights, members=members, unsupported=unsupported), factors
