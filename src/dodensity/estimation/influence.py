"""From group sums to a CDF, and to bootstrap draws of its error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.stats import chi2

from dodensity.arrays import Array, effective_size
from dodensity.estimation.sums import GroupSums

Method = Literal["aipw", "plugin", "ipw"]

N_DRAWS = 2000


@dataclass(frozen=True)
class Multipliers:
    """A study's bootstrap weights. Sharing them gives all its results joint uncertainty."""

    entropy: tuple[int, ...]
    n_groups: int

    @cached_property
    def normals(self) -> Array:
        rng = np.random.default_rng([*self.entropy, 0])
        return rng.standard_normal((N_DRAWS, self.n_groups), dtype=np.float32)

    def spare(self, key: int, count: int) -> Array:
        """Draws x count normals that are independent of the groups' and of other keys'."""
        return np.random.default_rng([*self.entropy, 2, key]).standard_normal((N_DRAWS, count))

    def student_scales(self, group_weights: Array) -> Array:
        """Per draw, the factor that turns a normal into Student's t, as few groups require."""
        degrees = max(effective_size(group_weights) - 1, 3)
        if degrees > 200:
            return np.ones((N_DRAWS, 1))
        ranks = np.random.default_rng([*self.entropy, 1]).permutation(N_DRAWS)
        return np.sqrt(degrees / chi2.ppf((ranks[:, None] + 0.5) / N_DRAWS, degrees))

    def __getstate__(self) -> dict[str, object]:
        return {"entropy": self.entropy, "n_groups": self.n_groups}


@dataclass(frozen=True)
class CdfEstimate:
    """A CDF on a grid, before it is made monotone, and the draws x cells of its error.

    The errors are in two parts because the density smooths only the correction's.
    """

    plugin: Array
    correction: Array
    plugin_errors: Array | None
    correction_errors: Array | None

    @classmethod
    def of(cls, sums: GroupSums, method: Method, multipliers: Multipliers, key: int) -> Self:
        plugin, plugin_errors = _ratio(sums.model, sums.population, multipliers)
        if method == "plugin":
            return cls(plugin, np.zeros_like(plugin), None, None)
        correction, correction_errors = _ratio(sums.residual, sums.weight, multipliers)
        plugin_errors += multipliers.spare(key, 3) @ _unseen_errors(
            sums, plugin, correction, method
        )
        return cls(plugin, correction, plugin_errors, correction_errors)


def _ratio(sums: Array, weights: Array, multipliers: Multipliers) -> tuple[Array, Array]:
    """A weighted mean over groups, and draws of its error."""
    total = weights.sum()
    mean = sums.sum(0) / total
    # A heavy group pulls the mean towards itself, which would hide part of its deviation.
    influence = sums - weights[:, None] * mean
    influence /= total * np.sqrt(np.maximum(1 - weights / total, 0.01))[:, None]
    errors = multipliers.normals @ influence.astype(np.float32)
    return mean, errors * multipliers.student_scales(weights)


def _unseen_errors(sums: GroupSums, plugin: Array, correction: Array, method: Method) -> Array:
    """Three errors that the scores' variance does not show, each at one standard error.

    The unsupported rows may differ from the others by less or more than the model says, and
    they may lie higher or lower than it says, relative to their own spread. And the correction
    leaves a bias where the model and the weight are both wrong; their errors are taken to
    line up about half as well as they could.
    """
    total = sums.population.sum()
    if method == "ipw":
        cdf = np.clip(plugin + correction, 0, 1)
        return np.outer([0, 0, 4 * sums.unsupported / total], cdf * (1 - cdf))
    trend = sums.unsupported_model - sums.unsupported * plugin
    return np.array([trend / 2, sums.unsupported_spread, 0.55 * sums.doubt]) / total
