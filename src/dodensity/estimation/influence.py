"""From group sums to a CDF, and to bootstrap draws of its error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import chdtri

from dodensity.arrays import Array, effective_size
from dodensity.estimation.sums import GroupSums
from dodensity.threads import single_threaded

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

    def spare(self, arm: int, position: float) -> Array:
        """Draws x 3 more normals: independent between arms, and alike only for nearby doses."""
        pair = np.random.default_rng([*self.entropy, 2, arm]).standard_normal((N_DRAWS, 3, 2))
        return pair @ [np.cos(np.pi * position), np.sin(np.pi * position)]

    def student_scales(self, n_groups: float) -> Array:
        """Per draw, the factor that turns a normal into Student's t, as few groups require."""
        degrees = max(int(n_groups) - 1, 3)
        if degrees > 200:
            return np.ones((N_DRAWS, 1))
        ranks = np.random.default_rng([*self.entropy, 1]).permutation(N_DRAWS)
        return _student_scales(degrees)[ranks, None]

    def __getstate__(self) -> dict[str, object]:
        return {"entropy": self.entropy, "n_groups": self.n_groups}


@cache
def _student_scales(degrees: int) -> Array:
    return np.sqrt(degrees / chdtri(degrees, (np.arange(N_DRAWS) + 0.5) / N_DRAWS))


class CdfEstimate:
    """A CDF on a grid, before it is made monotone, and the influence of each group on it.

    Both come in two parts, because the density smooths the plug-in and the correction apart.
    """

    def __init__(
        self, sums: GroupSums, method: Method, multipliers: Multipliers, arm: int, position: float
    ) -> None:
        self._multipliers, self._arm, self._position = multipliers, arm, position
        self.has_errors = method != "plugin"
        self._model, self._residual = (
            _Ratio(sums.model, sums.population),
            _Ratio(sums.residual, sums.weight),
        )
        self.plugin, self.correction = self._model.mean, self._residual.mean * self.has_errors
        self._unseen = _unseen_errors(sums, self.plugin, self.correction, method)

    def errors(self, read: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Draws of the plug-in's and the correction's error in a linear function of the CDF.

        `read` acts on the last axis. Applying it before the multipliers makes small questions cheap.
        """
        plugin = self._model.errors(read, self._multipliers)
        plugin += self._multipliers.spare(self._arm, self._position) @ read(self._unseen)
        return plugin, self._residual.errors(read, self._multipliers)

    def total_errors(self, read: Callable[[Array], Array]) -> Array | None:
        return np.add(*self.errors(read)) if self.has_errors else None


class _Ratio:
    """A weighted mean over groups."""

    def __init__(self, sums: Array, weights: Array) -> None:
        total = weights.sum()
        self.mean, self._n_groups = sums.sum(0) / total, effective_size(weights)
        # A heavy group pulls the mean towards itself, which would hide part of its deviation.
        scale = total * np.sqrt(np.maximum(1 - weights / total, 0.01))
        self._influence = ((sums - weights[:, None] * self.mean) / scale[:, None]).astype(
            np.float32
        )

    def errors(self, read: Callable[[Array], Array], multipliers: Multipliers) -> Array:
        with single_threaded():
            influence = read(self._influence)
            unit = float(np.abs(influence).max(initial=0)) or 1.0  # keeps any units within float32
            errors = multipliers.normals @ (influence / unit).astype(np.float32)
        return errors * (unit * multipliers.student_scales(self._n_groups))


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
