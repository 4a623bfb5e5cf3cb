"""Statistics of each row's values over time, most of which no few products of columns can form.

The list is the same forwards and backwards, since columns may be numbered by date or by lag.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dodensity.arrays import Array

_RARE = 0.05


def middle_of(values: Array) -> float:
    """What divides high from low: 0 if it can, as debt from credit or none from some."""
    cuts = (0.0, float(np.median(values)))
    dividing = (cut for cut in cuts if _RARE < np.mean(values > cut) < 1 - _RARE)
    return next(dividing, float(values.mean()))


@dataclass(frozen=True)
class Trajectories:
    values: Array  # times x rows
    middle: float  # above which a value is high

    @classmethod
    def of(cls, values: Array, middle: float) -> Self:
        """A missing cell takes the last value before it, or else the first, or else the middle."""
        if (missing := np.isnan(values)).any():
            times = np.where(missing, missing.argmin(0), np.arange(len(values))[:, None])
            values = np.take_along_axis(values, np.maximum.accumulate(times), 0)
            values[np.isnan(values)] = middle
        return cls(values, middle)

    @cached_property
    def changes(self) -> Array:
        return np.diff(self.values, axis=0)

    @cached_property
    def deviations(self) -> Array:
        """From the row's own level. They are exactly 0 in a row that never changes."""
        moved = self.values - self.values[0]
        return moved - moved.mean(0)

    @cached_property
    def shape(self) -> Array:
        """The deviations, scaled to a sum of squares of 1."""
        scaled = self.deviations / np.maximum(np.abs(self.deviations).max(0), 1e-300)
        return scaled / np.maximum(np.linalg.norm(scaled, axis=0), 1)

    @cached_property
    def is_high(self) -> Array:
        return self.values > self.middle

    @cached_property
    def peak(self) -> Array:
        return self.values.argmax(0)

    @cached_property
    def trough(self) -> Array:
        return self.values.argmin(0)


def _slope(values: Array) -> Array:
    times = np.arange(len(values)) - (len(values) - 1) / 2
    return (times[:, None] * values).sum(0) / (times @ times)


def _drawdown(values: Array) -> Array:
    return (np.maximum.accumulate(values) - values).max(0)


def _longest_run(holds: Array) -> Array:
    counts = holds.cumsum(0, dtype=np.int32)
    return (counts - np.maximum.accumulate(counts * ~holds)).max(0)


def _wait(holds: Array) -> Array:
    """How many times pass before the first that holds, which is all of them if none does."""
    return np.where(holds.any(0), holds.argmax(0), len(holds))


STATISTICS: dict[str, Callable[[Trajectories], Array]] = {
    "level": lambda own: own.values.mean(0),
    "trend": lambda own: _slope(own.deviations),
    "spread": lambda own: np.abs(own.deviations).mean(0),
    "trend in spread": lambda own: _slope(own.shape**2),
    "persistence": lambda own: (own.shape[1:] * own.shape[:-1]).sum(0),
    "highest": lambda own: own.values.max(0),
    "lowest": lambda own: own.values.min(0),
    "time of peak": lambda own: own.peak,
    "time of trough": lambda own: own.trough,
    "peak after trough": lambda own: np.sign(own.peak - own.trough),
    "time from trough to peak": lambda own: own.peak - own.trough,
    "largest rise": lambda own: own.changes.max(0),
    "largest fall": lambda own: -own.changes.min(0),
    "time of largest rise": lambda own: own.changes.argmax(0),
    "time of largest fall": lambda own: own.changes.argmin(0),
    "largest rise from a low": lambda own: _drawdown(-own.values),
    "largest fall from a high": lambda own: _drawdown(own.values),
    "mean size of change": lambda own: np.abs(own.changes).mean(0),
    "rises less falls": lambda own: np.sign(own.changes).sum(0),
    "longest run of rises": lambda own: _longest_run(own.changes > 0),
    "longest run of falls": lambda own: _longest_run(own.changes < 0),
    "times high": lambda own: own.is_high.sum(0),
    "switches between high and low": lambda own: np.diff(own.is_high, axis=0).sum(0),
    "longest high spell": lambda own: _longest_run(own.is_high),
    "longest low spell": lambda own: _longest_run(~own.is_high),
    "time until high": lambda own: _wait(own.is_high),
    "time until low": lambda own: _wait(~own.is_high),
    "time since high": lambda own: _wait(own.is_high[::-1]),
    "time since low": lambda own: _wait(~own.is_high[::-1]),
}
