"""The model's part in the score of a binary outcome, from the rows in which it matters.

With weights w of mean 1, the score is w 1{Y <= y} + (1 - w) F. The first part needs no model. Where
events are rare or hard to predict, the second is far less noisy, so rows are drawn for it in
proportion to |1 - w|. The plug-in term alone gets noisier, which a density could not afford.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dodensity.arrays import Array
from dodensity.engine.chunk import Chunk, Sample
from dodensity.engine.sums import Term, Terms
from dodensity.estimands.thinning.base import (
    ADDED_VARIANCE,
    MAX_RATE,
    MIN_DRAWN,
    MIN_RATE,
    Thinning,
)
from dodensity.interventions.weighting import Weights

_RATES_PER_GAP = np.geomspace(0.05, 20, 18)


@dataclass(frozen=True)
class BinaryThinning(Thinning):
    least_rate: float
    rate_per_gap: float  # between a row's weight as a member and that of its outcome

    @classmethod
    def of(cls, sample: Sample, weights: Weights, pilot: Array, cdf: Array) -> Self | None:
        """From the CDFs of some members, as sampled. None if most rows would have to be drawn."""
        shares, low = weights.members[pilot] / weights.members[pilot].sum(), cdf[:, 0]
        signal, noise = shares @ (low - shares @ low) ** 2, shares @ (low * (1 - low))
        counts = sample.rows.design_weights[weights.needed]
        gaps = np.abs(weights.members - weights.weights)[weights.needed] / counts
        allowed = ADDED_VARIANCE * noise * weights.overlap.squared_weights
        least = max(MIN_RATE, MIN_DRAWN / counts.sum())
        for factor in _RATES_PER_GAP:
            rates = np.minimum(np.maximum(factor * gaps, least), 1)
            if np.average(rates, weights=counts) > MAX_RATE:
                break
            if signal * (counts @ (gaps**2 * (1 / rates - 1))) <= allowed:
                return cls(sample.settings.seed, least, factor)
        return None

    def __call__(self, chunk: Chunk, weights: Weights) -> tuple[Weights, Terms]:
        rows = chunk.rows
        gaps = np.abs(weights.members - weights.weights) / rows.design_weights
        rates = np.maximum(self.rate_per_gap * gaps, self.least_rate)
        thinned, factors = self._drawn(chunk, weights, rates)
        thinned = replace(thinned, weights=weights.weights * factors)

        def indicators(own: Weights) -> Term:
            is_low = rows.outcome[own.used, None] == rows.support.low
            return Term(own.used, own.weights[own.used], 1.0 * is_low)

        return thinned, {"control": indicators(weights), "drawn control": indicators(thinned)}

    def restored(self, means: Mapping[str, Any]) -> Mapping[str, Any]:
        gap = (means["control"] - means["drawn control"]) * np.array([1, 0], np.float32)
        return {**means, "correction": means["correction"] + gap}
