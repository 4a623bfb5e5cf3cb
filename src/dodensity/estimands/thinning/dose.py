"""The plug-in term of a lone dose, as a regression estimate (Cochran 1977).

The correction rests on the few rows near the dose, and is by far the noisier term. With z a row's
`Profile`, B the slopes of F on z, and S the rows drawn, the plug-in term is

    mean over S of F  +  ( mean of z - mean over S of z ) B
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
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
from dodensity.inference.linearized import Linearized
from dodensity.interventions.population import Population
from dodensity.interventions.weighting import Weights
from dodensity.nuisances.profile import outcome_profiles, tail_masses

_RIDGE = 1.0  # the square of a profile's unit, so that no slope rests on its rounding
_FOR_TAILS = 0.3  # so many more rows are drawn by their mass in the tails, which few rows have


@dataclass(frozen=True)
class DoseThinning(Thinning):
    population: Population
    rate: float
    rate_per_tail_mass: float
    slopes: Array  # values of a profile x cells

    @classmethod
    def of(
        cls, sample: Sample, population: Population, weights: Weights, pilot: Array, cdf: Array
    ) -> Self | None:
        """From the CDFs of some typical members. None if most rows would have to be drawn."""
        profiles = outcome_profiles(sample)[pilot]
        regressors, centred = profiles - profiles.mean(0), cdf - cdf.mean(0)
        gram = regressors.T @ regressors + _RIDGE * len(pilot) * np.eye(profiles.shape[1])
        slopes = np.linalg.solve(gram, regressors.T @ centred)
        left = ((centred - regressors @ slopes) ** 2).sum(0) / max(len(pilot) - len(gram), 1)

        members, n_near = weights.members, weights.overlap.effective_size
        n_members = members.sum() ** 2 / (members @ (members / sample.rows.design_weights))
        variance = (np.mean(cdf * (1 - cdf), axis=0) + 1 / n_near) / n_near
        n_drawn = max(np.max(left / variance) / ADDED_VARIANCE, MIN_DRAWN)
        rate = max(n_drawn / n_members, MIN_RATE)
        for_tails = _FOR_TAILS * rate / max(tail_masses(profiles).mean(), 1e-3)
        thinning = cls(sample.settings.seed, population, rate, for_tails, slopes)
        return thinning if rate < MAX_RATE else None

    def __call__(self, chunk: Chunk, weights: Weights) -> tuple[Weights, Terms]:
        profiles, key = outcome_profiles(chunk), (DoseThinning, chunk.outcome)
        tails = chunk.kept(key, partial(tail_masses, profiles))
        thinned, _ = self._drawn(chunk, weights, self.rate + self.rate_per_tail_mass * tails)
        drawn = np.flatnonzero(thinned.members > 0)
        everyone = Term(np.arange(len(chunk)), weights.members, profiles)
        add_up = partial(chunk.held_out.groups.add_up, everyone)
        return thinned, {
            "control": chunk.kept((*key, self.population), add_up),
            "drawn control": Term(drawn, thinned.members[drawn], profiles.take(drawn, axis=0)),
        }

    def restored(self, means: Mapping[str, Any]) -> Mapping[str, Any]:
        gap: Linearized = means["control"] - means["drawn control"]
        slopes = self.slopes.astype(np.float32)
        influence = {key: own @ slopes for key, own in gap.influence.items()}
        gap = replace(gap, value=gap.value @ self.slopes, influence=influence)
        return {**means, "plugin": means["plugin"] + gap}
