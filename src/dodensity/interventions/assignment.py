"""The treatment that an intervention gives to each row."""

from typing import NamedTuple

import numpy as np

from dodensity.arrays import Array
from dodensity.data.rows import Rows


class Assignment(NamedTuple):
    """The same for all rows, or each row's own."""

    arms: int | Array
    doses: tuple[float, ...] | Array  # or rows x doses

    def take(self, index: Array) -> Assignment:
        arms = self.arms[index] if isinstance(self.arms, np.ndarray) else self.arms
        return Assignment(arms, self.doses if isinstance(self.doses, tuple) else self.doses[index])

    def pick(self, by_arm: Array) -> Array:
        """From rows x arms, each row's value for the arm assigned to it."""
        return by_arm[np.arange(len(by_arm)) if np.ndim(self.arms) else slice(None), self.arms]

    def by_arm(self, values: Array, n_arms: int) -> Array:
        """Arms x rows: each row's value under the arm assigned to it, and 0 under the others."""
        return (np.arange(n_arms)[:, None] == self.arms) * values

    def design(self, rows: Rows, index: Array) -> Array:
        """What the outcome model is given for some of the rows."""
        return rows.treatment.design(rows.design(index), *self.take(index))
