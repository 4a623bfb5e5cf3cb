"""The Gaussian multiplier bootstrap (Chernozhukov, Chetverikov and Kato 2013)."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from dodensity.arrays import Array
from dodensity.inference.allowances import Unseen, student_scales
from dodensity.threads import single_threaded

N_DRAWS = 2000
_N_PARTS, _MANY_GROUPS = 4, 400


class Source(NamedTuple):
    """What an error that the scores do not show belongs to. Only the same error cancels."""

    key: tuple[int, ...]  # the arm, the population and the outcome
    position: float = 0  # of a lone dose, from 0 to 1: nearby doses share most of the error


@dataclass(frozen=True)
class Multipliers:
    """A study's bootstrap weights. Sharing them gives all its results joint uncertainty.

    Many groups are cut into four parts, whose sums under one set of normals are added with four
    orthogonal patterns of signs. That gives four draws for the price of one. Each has exactly the
    law of an ordinary draw, and they are independent as far as the parts' covariances are alike,
    which random groups ensure.
    """

    entropy: tuple[int, ...]
    n_groups: int

    @cached_property
    def normals(self) -> Array:
        """Groups x draws, before any signs are changed."""
        rng = np.random.default_rng([*self.entropy, 0])
        return rng.standard_normal((self.n_groups, N_DRAWS // self.n_parts), dtype=np.float32)

    @property
    def n_parts(self) -> int:
        return _N_PARTS if self.n_groups >= _MANY_GROUPS else 1

    def draw(self, influence: Array, degrees: int | None, dtype: type = float) -> Array:
        """Draws of an error, from groups x values of influence: normal, or else Student's t.

        Each value's draws lie together in memory, which is how they are sorted and interpolated.
        """
        unit = float(np.abs(influence).max(initial=0)) or 1.0  # keeps any units within float32
        scaled = (influence / unit).astype(np.float32, copy=False)
        parts = (np.array_split(own, self.n_parts) for own in (scaled, self.normals))
        with single_threaded():
            sums = np.stack([own.T @ normals for own, normals in zip(*parts, strict=True)], 1)
            errors = hadamard(self.n_parts, np.float32) @ sums
        errors = errors.reshape(-1, N_DRAWS).astype(dtype, copy=False)
        errors *= unit
        if degrees:
            ranks = np.random.default_rng([*self.entropy, 1]).permutation(N_DRAWS)
            errors *= student_scales(degrees, N_DRAWS)[ranks]
        return errors.T

    def unseen(self, source: Source) -> Array:
        """Draws x the kinds of `Unseen` error: standard normals, independent of the groups'."""
        return _unseen(self.entropy, source)

    def __getstate__(self) -> dict[str, object]:
        return {"entropy": self.entropy, "n_groups": self.n_groups}


@lru_cache(64)  # every question about an arm asks for them again
def _unseen(entropy: tuple[int, ...], source: Source) -> Array:
    rng, angle = np.random.default_rng([*entropy, 2, *source.key]), np.pi * source.position
    normals = rng.standard_normal((N_DRAWS, len(Unseen), 2)) @ [np.cos(angle), np.sin(angle)]
    normals.flags.writeable = False
    return normals
