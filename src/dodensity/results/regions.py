"""Prediction regions, found from draws of the law that they cover."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from dodensity.arrays import Array
from dodensity.errors import InputError, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Shape = Literal["density", "ellipsoid"]


@dataclass(frozen=True, repr=False)
class Region:
    """A set that holds a new outcome with probability `level`.

    Attributes
    ----------
    level, shape
        As asked for: the smallest such set ("density"), or an "ellipsoid" around the mean.
    """

    level: float
    shape: Shape
    _margin: Callable[[Any], Array]
    _example: Callable[
        [], tuple[Sequence[Hashable], Array, Array]
    ]  # outcomes, draws, and if inside

    def contains(self, y: Any) -> Any:
        """Whether each point is inside. Points are given as to the law's `logpdf`."""
        return self._margin(y) >= 0

    def plot(self, ax: "Axes | None" = None) -> Any:
        """Draws points from the law, inside and outside; of several rows' laws, the first one's."""
        from dodensity.plots.regions import plot_region

        return plot_region(repr(self), *self._example(), ax)

    def __getstate__(self) -> None:
        raise InputError(
            "A region cannot be pickled, since it rests on the study's rows. Save what `contains` "
            "gives, or pickle the study."
        )

    def __repr__(self) -> str:
        name = "highest-density region" if self.shape == "density" else "ellipsoid"
        return f"{100 * self.level:g}% {name}"


def check_region(level: float, shape: str) -> None:
    if np.ndim(level) or not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, not {level!r}. For 90%, pass 0.9.")
    if shape not in get_args(Shape):
        raise InputError(f"shape={shape!r} is unknown. Choose from {listing(get_args(Shape))}.")


def calibrated(level: float, entries: Array) -> float:
    """The level to ask of the model, given those at which its regions reach held-out outcomes.

    The entries come from single folds, whose regions hold slightly less than the pooled model's.
    """
    covered, error = np.mean(entries <= level), np.sqrt(level * (1 - level) / len(entries))
    lowest = level - 0.15 * min(level, 1 - level)
    if lowest - 2 * error <= covered <= level + 2 * error:
        return level
    return float(np.quantile(entries, np.clip(covered, lowest, level)))


def floor_of(heights: Array, level: float) -> Array:
    """For each row of draws' heights, the one that a new draw reaches with probability `level`."""
    return np.quantile(np.maximum(heights, -1e300), 1 - level, axis=1, method="weibull") - 1e-9


@dataclass(frozen=True)
class Ellipsoids:
    """One for each row. Points are (1 or rows) x k x outcomes."""

    centres: Array
    whiten: Array

    @classmethod
    def of(cls, draws: Array) -> "Ellipsoids":
        centres = draws.mean(1, keepdims=True)
        # An outcome that is constant in a row's draws must then equal that constant.
        scales = np.maximum(draws.std(1, keepdims=True), 1e-9 * np.abs(centres) + 1e-150)
        standard = (draws - centres) / scales
        correlations = standard.mT @ standard / draws.shape[1] + 1e-9 * np.eye(draws.shape[2])
        return cls(centres, np.linalg.inv(np.linalg.cholesky(correlations)).mT / scales.mT)

    def heights(self, points: Array) -> Array:
        """Minus the Mahalanobis distance."""
        return -np.hypot.reduce(np.abs((points - self.centres) @ self.whiten), axis=2)
