"""How far a column's values are believed: a long tail is data, and a lone wild value is not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dodensity.arrays import Array

_NORMAL_GROWTH = 1.8  # of the distance from the median, when a normal tail thins tenfold
_LONG_GROWTH = 3.0  # an exponential tail has 2.4
_RARITY = 100  # a true tail passes its reach in about one table of so many
_MIN_TAIL_ROWS = 30
_MAX_WILD_ROWS = 4  # more than so many are a group of their own, and no accident


@dataclass(frozen=True)
class Limits:
    """Each field is (low, high) x columns x 1, but for the medians."""

    clips: Array
    wild: Array  # a value beyond these says nothing about its row, and counts as the median
    medians: Array

    @classmethod
    def of(cls, ordered: Array) -> Self:
        """From columns x rows, with each column sorted."""
        last = ordered.shape[1] - 1
        ranks = np.round(np.array([0, 0.01, 0.99, 1]) * last).astype(int)
        low, inner_low, inner_high, high = ordered.T[ranks]
        medians = ordered[:, last // 2 : last // 2 + 2].mean(1)  # so that no row's value is kept
        margin = np.where(inner_high > inner_low, (inner_high - inner_low) / 2, high - low)
        near = np.array([medians - inner_low, inner_high - medians]) + margin
        sides = np.empty((2, 2, len(ordered)))
        for j, (column, median) in enumerate(zip(ordered, medians, strict=True)):
            below, above = column.searchsorted(median), column.searchsorted(median, "right")
            sides[:, 0, j] = _side(median - column[:below], near[0, j])
            sides[:, 1, j] = _side(column[above:][::-1] - median, near[1, j])
        clips, wild = (medians + sides * [[-1], [1]])[..., None]
        return cls(clips, wild, medians[:, None])

    def apply(self, columns: Array) -> Array:
        """Changes columns x rows in place."""
        lows, highs = columns.min(1, initial=np.inf), columns.max(1, initial=-np.inf)
        for j in np.flatnonzero((lows < self.clips[0, :, 0]) | (highs > self.clips[1, :, 0])):
            column = columns[j]
            column[(column < self.wild[0, j]) | (column > self.wild[1, j])] = self.medians[j]
            np.clip(column, *self.clips[:, j], out=column)
        return columns


def _side(distances: Array, near: float) -> tuple[float, float]:
    """How far from the median values are clipped, and are wild. `distances` fall.

    The tail's reach follows from how fast it grows between two ranks that a few wild values cannot
    move, as if it were a power law (Weissman, 1978). One that grows slowly and ends `near` is
    clipped there.
    """
    if len(distances) < _MIN_TAIL_ROWS:
        return max(near, distances.max(initial=0)), np.inf
    rank = max(3, len(distances) // 50)
    growth = max(distances[rank - 1] / distances[10 * rank - 1], _NORMAL_GROWTH)
    reach = max(distances[rank - 1] * growth ** np.log10(_RARITY * rank), near)
    n_beyond = np.count_nonzero(distances[: _MAX_WILD_ROWS + 1] > reach)
    if n_beyond > _MAX_WILD_ROWS:
        return reach, np.inf
    is_short = distances[n_beyond] <= near and growth < _LONG_GROWTH
    return (near if is_short else reach), reach
