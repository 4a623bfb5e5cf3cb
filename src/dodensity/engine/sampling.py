"""The sample of a large table that its models learn from.

It is a stratified Poisson sample. A row's random number depends on its position and the seed
alone, so each block can draw its own rows. A row's design weight is the inverse of its inclusion
probability (Horvitz and Thompson 1952).
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from dodensity.arrays import Array
from dodensity.data.encoding import MAX_LEVELS, Encoder
from dodensity.data.extremes import extreme_rows
from dodensity.data.frames import combinations, stacked
from dodensity.data.hashing import uniform
from dodensity.data.kinds import is_category
from dodensity.data.roles import Roles
from dodensity.data.rows import Rows
from dodensity.data.treatment import is_dose
from dodensity.work import Work

FULL_SAMPLE = 100_000
_GROWTH = 0.3  # the power of the table's size by which the sample grows; a heuristic
_MAX_FULL_COLUMNS = 100  # with more, the sample shrinks so that it takes no more memory
_PILOT_SHARE = 0.1  # of a full sample: the pilot sample, from which the strata are found
_MODE_SHARE = 0.7  # an outcome that is mostly one value has rare events
_ZERO_SHARE = 0.04
_MAX_STRATA = 1000


def sample_size(n_rows: int, n_columns: int) -> float:
    size = FULL_SAMPLE * (n_rows / FULL_SAMPLE) ** _GROWTH
    return max(size * min(1, _MAX_FULL_COLUMNS / max(n_columns, 1)), FULL_SAMPLE / 2)


def is_sampled(rows: Rows) -> bool:
    """Whether the rows that a study was fitted on are only part of its table."""
    return bool(rows.design_weights.max() > 1)


@dataclass(frozen=True)
class Sampler:
    """Strata are arms crossed with rare events. Small ones stay whole; the rest get one size."""

    arms: list[Hashable]
    zeros: list[Hashable]  # a lone dose, if it is 0 so often that this may be an arm
    modes: dict[Hashable, float]  # each outcome's dominant value, or NaN; any other is an event
    seed: int
    rates: dict[tuple[Any, ...], float]
    certain: pd.Index  # the rows that are drawn with certainty

    @classmethod
    def of(
        cls,
        frames: Work,
        roles: Roles,
        n_rows: int,
        types: Mapping[Hashable, Any],
        seed: int,
    ) -> Self | None:
        """None if the table is small enough to be its own sample."""
        if n_rows <= FULL_SAMPLE:
            return None
        share = _PILOT_SHARE * FULL_SAMPLE / n_rows
        extremes = extreme_rows(frames, {*roles.outcomes, *roles.treatments})
        some = stacked(frames.collect(lambda frame: frame[_random_numbers(frame, seed) < share]))
        pilot = stacked([some, extremes])
        arms = [name for name in roles.treatments if not is_dose(pilot[name], types)]
        if arms and len(pilot.drop_duplicates(arms)) > _MAX_STRATA:  # which is refused later
            arms = []
        modes = {name: _dominant_value(some[name]) for name in roles.outcomes}
        doses = [name for name in roles.treatments if name not in arms]
        zeros = [
            name for name in doses if not doses[1:] and some[name].isin([0]).mean() > _ZERO_SHARE
        ]
        sampler = cls(arms, zeros, modes, seed, {}, extremes.index)
        counts = frames.total(sampler._counts, "Sampling")
        sizes = np.array(list(counts.values()))
        wanted = sample_size(n_rows, _design_width(pilot[list(roles.confounders)]))
        most = sizes.max()
        if wanted < sizes.sum():
            most = round(brentq(lambda m: np.minimum(sizes, m).sum() - wanted, 0, most))
        return replace(sampler, rates={key: most / size for key, size in counts.items()})

    def draw(self, frame: pd.DataFrame, boost: float = 1) -> pd.DataFrame:
        return frame[_random_numbers(frame, self.seed) < self.inclusion_probabilities(frame, boost)]

    def inclusion_probabilities(self, frame: pd.DataFrame, boost: float = 1) -> Array:
        """Each row's probability of being drawn. `boost` multiplies the rates."""
        codes, keys = self._strata(frame)
        rates = np.minimum([boost * self.rates[key] for key in keys], 1)
        return np.where(frame.index.isin(self.certain), 1, rates[codes])

    def _counts(self, frame: pd.DataFrame) -> Counter[tuple[Any, ...]]:
        codes, keys = self._strata(frame)
        return Counter(dict(zip(keys, np.bincount(codes).tolist(), strict=True)))

    def _strata(self, frame: pd.DataFrame) -> tuple[Array, list[tuple[Any, ...]]]:
        """Each row's stratum, and the strata's keys: the arm, then the event."""
        outcomes = frame[list(self.modes)].to_numpy(float, na_value=np.nan)
        is_event = np.abs(outcomes - list(self.modes.values())) > 0
        events = is_event[:, :4] @ (1 << np.arange(4))[: is_event.shape[1]]
        events = np.where(np.isnan(outcomes).any(1), -1, events + 16 * is_event[:, 4:].any(1))
        arms = [*(frame[name] for name in self.arms), *(frame[n].isin([0]) for n in self.zeros)]
        return combinations(pd.DataFrame(dict(enumerate([*arms, events]))))


@dataclass(frozen=True)
class Drawn:
    """A table's blocks, and its sample. Without a sampler, that is all of its rows."""

    frames: Work
    frame: pd.DataFrame
    design_weights: Array
    sampler: Sampler | None

    @classmethod
    def of(cls, frames: Work, sampler: Sampler | None) -> Self:
        if sampler is None:
            frame = stacked(frames.collect(lambda frame: frame))
            return cls(frames, frame, np.ones(len(frame)), None)
        frame = stacked(frames.collect(sampler.draw, "Sampling"))
        return cls(frames, frame, 1 / sampler.inclusion_probabilities(frame), sampler)

    def collect(self, function: Callable[[pd.DataFrame], Any]) -> list[Any]:
        """The function's result on each block that has rows."""
        results = self.frames.collect(lambda frame: function(frame) if len(frame) else None)
        return [result for result in results if result is not None]

    def map(self, function: Callable[[pd.DataFrame], pd.DataFrame]) -> Self:
        """Applies a function, which must keep every row, to the blocks and to the sample."""
        return replace(self, frames=self.frames.map(function), frame=function(self.frame))


def _design_width(confounders: pd.DataFrame) -> int:
    """The number of columns that the models will be given.

    A category past the limit on levels is skipped: it names sites, or is refused later.
    """
    narrow = [
        name
        for name, column in confounders.items()
        if not is_category(column) or column.nunique(dropna=False) <= MAX_LEVELS
    ]
    return len(Encoder.of(confounders[narrow]).pooled()[0].owners())


def _random_numbers(frame: pd.DataFrame, seed: int) -> Array:
    return uniform(frame.index.to_numpy(), seed, 7)


def _dominant_value(outcome: pd.Series) -> float:
    shares = outcome.value_counts(normalize=True)
    return float(shares.index[0]) if len(shares) and shares.iloc[0] > _MODE_SHARE else np.nan
