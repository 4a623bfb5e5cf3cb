"""Finds histories: numbered columns that may be one quantity at several times."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array
from dodensity.data.trajectories import STATISTICS, Trajectories, middle_of

_NUMBER = re.compile(r"(\d{1,18})")
_SPREAD_RATIO, _LEVEL_GAP = 2.5, 3  # between neighbours that are alike; the gap is in spreads
_MOSTLY = 0.7


@dataclass(frozen=True)
class History:
    """Some input columns in the order of their numbers, and the statistics that stand for them."""

    name: str
    positions: tuple[int, ...]
    middle: float  # above which a value is high
    statistics: tuple[str, ...] = tuple(STATISTICS)

    @property
    def summary_names(self) -> list[str]:
        return [f"{self.name}: {statistic}" for statistic in self.statistics]

    def summaries(self, compact: Array) -> Array:
        """Rows x statistics. Each row's depend on that row alone."""
        trajectories = Trajectories.of(compact.T[list(self.positions)], self.middle)
        return np.array([STATISTICS[name](trajectories) for name in self.statistics], float).T


def find_histories(names: Mapping[int, Hashable], compact: Array) -> Iterator[History]:
    """Among the numeric columns, whose `names` are given by position."""
    n_filled = (~np.isnan(compact)).sum(0)
    for positions in numbered_families({j: name for j, name in names.items() if n_filled[j]}):
        if _are_alike(cells := compact[:, positions]):
            name = f"{names[positions[0]]} to {names[positions[-1]]}"
            yield History(name, positions, middle_of(cells[~np.isnan(cells)]))


def numbered_families(names: Mapping[int, Hashable]) -> list[tuple[int, ...]]:
    """The positions of names that differ only in their numbers, in the order of those.

    Where two numbers vary, the names may be years and months, or items and waves. So the whole
    family is offered, and also each part of it in which only one number varies.
    """
    families = defaultdict(list)
    for position, name in names.items():
        parts = _NUMBER.split(str(name).casefold())
        words, numbers = tuple(parts[::2]), tuple(map(int, parts[1::2]))
        fixed = [(k, *numbers[:k], *numbers[k + 1 :]) for k in range(len(numbers))]
        for key in [(), *fixed] if numbers else ():
            families[words, key].append((numbers, position))
    ordered = (tuple(j for _, j in sorted(families[key])) for key in sorted(families))
    return [positions for positions in dict.fromkeys(ordered) if len(positions) > 1]


def _are_alike(cells: Array) -> bool:
    """Whether most neighbours are on one scale. It is a heuristic, which allows for growth."""
    levels = np.nanmean(cells, axis=0)
    spreads = np.nanmean(np.abs(cells - levels), axis=0)
    less, more = np.sort([spreads[:-1], spreads[1:]], axis=0)
    is_alike = (more < _SPREAD_RATIO * less) & (np.abs(np.diff(levels)) < _LEVEL_GAP * more)
    return bool(is_alike.mean() > _MOSTLY)
