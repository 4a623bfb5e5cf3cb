"""Outcomes moved to a dose by the model's quantile function, which needs no CDF at every cell.

A tied outcome has a span of ranks, and takes one of them at random. That is unbiased, and adds at
most a sixth of the span to the variance of its indicator.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Array
from dodensity.data.hashing import uniform
from dodensity.engine.chunk import Chunk, Sample
from dodensity.inference.grid import Grid
from dodensity.inference.skeleton import Skeleton
from dodensity.nuisances.dose import RANKS, outcome_ranks
from dodensity.nuisances.outcome import model_calls, outcome_models

_NARROW_SPAN = 0.01  # of ranks, which all but a hundredth of the outcomes must keep within


@dataclass(frozen=True)
class Mover:
    seed: int

    @classmethod
    def of(cls, sample: Sample, used: Array) -> Self | None:
        """None if ties are wide, or if the model has only a CDF."""
        if sample.settings.method != "aipw" or RANKS not in sample:
            return None
        is_narrow = np.mean(np.diff(outcome_ranks(sample)[used]) > _NARROW_SPAN) <= 0.01
        has_laws = hasattr(outcome_models(sample)[0], "laws")
        return cls(sample.settings.seed) if is_narrow and has_laws else None

    def __call__(
        self, chunk: Chunk, index: Array, folds: Array, X: Array, grid: Grid, skeleton: Skeleton
    ) -> tuple[Array, Array]:
        """Some rows' CDFs at the skeleton, and their moved outcomes, from one call of the model."""
        (low, high), y = outcome_ranks(chunk)[index].T, grid.lasts[None, skeleton.cells]
        ranks = low + (high - low) * uniform(chunk.rows.positions[index], self.seed, 14)
        cdf, moved = np.empty((len(X), y.size)), np.empty(len(X))
        for model, part in model_calls(chunk, folds, y.size):
            laws = model.laws(X.take(part, axis=0))
            cdf[part], moved[part] = laws.cdf(y), laws.quantile(ranks[part, None])[:, 0]
        cdf[:, -1] = 1
        return cdf, np.minimum(moved, grid.lasts[-1])
