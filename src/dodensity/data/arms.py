"""The discrete part of a treatment: its arms, known by the user's own labels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.frames import combinations, suggestion
from dodensity.errors import InputError, listing

MAX_ARMS = 50
MIN_ARM_ROWS = 10
MIN_ARM_CLUSTERS = 3


@dataclass(frozen=True)
class Arms:
    """Each combination of labels that occurs. With no discrete column there is one arm.

    Arms are numbered in order of appearance, so that renaming them changes no result.
    """

    levels: dict[Hashable, list[Any]]  # each column's labels, in the order that people expect
    keys: list[tuple[Any, ...]]  # each arm's label in each column
    codes: Array

    @classmethod
    def of(cls, columns: pd.DataFrame, notes: Sequence[str]) -> Self:
        """`notes` say which rows were left out, which may be why an arm is absent."""
        levels = {}
        for name, column in columns.items():
            levels[name] = pd.Index(pd.factorize(column, sort=True)[1]).astype(object).tolist()
            if len(levels[name]) == 1:
                remedy = "Add rows with another treatment to compare it with."
                raise InputError(
                    f"Column {name!r} has only one arm, {levels[name][0]!r}. "
                    + " ".join([*notes, remedy])
                )
        codes, found = combinations(columns)
        if codes.max() >= MAX_ARMS:
            raise InputError(
                f"Column {' with '.join(map(repr, levels))} has {codes.max() + 1:,} arms, and the "
                f"limit is {MAX_ARMS}. Merge similar arms."
            )
        keys = [tuple(map(_level, levels.values(), key, strict=True)) for key in found]
        return cls(levels, keys, codes)

    def of_other(self, columns: pd.DataFrame) -> Self:
        """The same arms in other rows of the table."""
        codes, found = combinations(columns)
        return replace(self, codes=np.array(list(map(self.code, found)), int)[codes])

    def __len__(self) -> int:
        return len(self.keys)

    def label(self, code: int) -> Any:
        """One column's label, or a tuple of several."""
        return self.keys[code][0] if len(self.levels) == 1 else self.keys[code]

    def sorted_codes(self) -> list[int]:
        def ranks(code: int) -> list[int]:
            return list(map(list.index, self.levels.values(), self.keys[code], strict=True))

        return sorted(range(len(self)), key=ranks)

    def level(self, name: Hashable, label: Any) -> Any:
        """The label as the table spells it."""
        levels = self.levels[name]
        if isinstance(label, Hashable) and label in levels:
            return _level(levels, label)
        hint = suggestion(label, levels)
        if hint.endswith("?"):
            hint += f" Its arms are {listing(levels)}."
        raise InputError(f"Column {name!r} has no arm {label!r}. {hint}")

    def code(self, key: tuple[Any, ...]) -> int:
        if key not in self.keys:
            raise InputError(
                f"No row has {listing(self.levels)} = {key!r}. The combinations that occur are "
                f"{listing(self.keys[code] for code in self.sorted_codes())}."
            )
        return self.keys.index(key)

    def shares(self, weights: Array) -> Array:
        return np.bincount(self.codes, weights, len(self)) / weights.sum()

    def indicators(self, codes: Array) -> Array:
        return (codes[:, None] == np.arange(len(self) if len(self) > 1 else 0)).astype(float)

    def describe(self, code: int) -> str:
        return f"Arm {self.label(code)!r} of column {' with '.join(map(repr, self.levels))}"

    def check_sizes(self, row_units: Array, observed: Array, cluster: Hashable) -> None:
        for code in range(len(self)):
            units = row_units[(self.codes == code) & observed]
            if len(units) < MIN_ARM_ROWS:
                have, need = f"{len(units)} rows with an outcome", MIN_ARM_ROWS
            elif len(np.unique(units)) < MIN_ARM_CLUSTERS:
                have = f"{len(np.unique(units))} clusters of {cluster!r}"
                need = MIN_ARM_CLUSTERS
            else:
                continue
            if not self.levels:
                raise InputError(f"The table has only {have}. Supply at least {need}.")
            raise InputError(
                f"{self.describe(code)} has only {have}, and every arm needs at least {need}. "
                "Merge it with a similar arm, or remove its rows."
            )


def _level(levels: list[Any], label: Any) -> Any:
    return levels[levels.index(label)]
