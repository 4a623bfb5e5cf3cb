"""Prediction regions, found from draws of the distribution that they cover.

A region holds the points whose *height* is above a threshold. The height is the log density, which
gives the highest-density region (Hyndman, 1996), or else minus the Mahalanobis distance.
"""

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
    """A prediction region, which holds a new outcome with probability `level`.

    Attributes
    ----------
    level
        The probability that was asked for.
    shape
        "density" for the smallest such set (Hyndman, 1996), or "ellipsoid" for one around the mean.
    """

    level: float
    shape: Shape
    _margin: Callable[[Any], Array]  # each point's height, less the threshold
    # For the plot: the outcomes' names, some draws, and whether each is inside.
    _example: Callable[[], tuple[Sequence[Hashable], Array, Array]]

    def contains(self, y: Any) -> Array | np.bool_:
        """Whether each point is inside.

        Parameters
        ----------
        y
            Points, as for `logpdf` of the distribution that gave the region.

        Returns
        -------
        numpy.ndarray or numpy.bool
            Booleans, in the shape that `logpdf` gives.
        """
        return self._margin(y) >= 0

    def plot(self, ax: "Axes | None" = None) -> "Axes | Array":
        """Draw simulated outcomes, coloured by whether they are inside. Of many rows, the first.

        Parameters
        ----------
        ax
            Where to draw; it is divided for more than two outcomes. By default a new figure.

        Returns
        -------
        Axes or numpy.ndarray
            The axes drawn on, or an array with one for each pair of outcomes.
        """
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


def calibrated_level(level: float, covering_levels: Array) -> float:
    """The nominal level at which the model's regions have a held-out coverage of about `level`.

    `covering_levels` has, for each held-out outcome, the lowest level whose region holds it. As in
    split conformal prediction (Lei and others, 2018), the result is a quantile of those. Two
    heuristics guard against needless changes: coverage within two standard errors is accepted, and
    so is slightly low coverage, since one fold's regions hold less than the pooled model's.
    """
    covered = np.mean(covering_levels <= level)
    error = np.sqrt(level * (1 - level) / len(covering_levels))
    lowest = level - 0.15 * min(level, 1 - level)
    if lowest - 2 * error <= covered <= level + 2 * error:
        return level
    return float(np.quantile(covering_levels, np.clip(covered, lowest, level)))


def floor_of(heights: Array, level: float) -> Array:
    """For each row of draws' heights, the threshold that a new draw passes at this rate."""
    return np.quantile(np.maximum(heights, -1e300), 1 - level, axis=1, method="weibull") - 1e-9


@dataclass(frozen=True)
class Ellipsoids:
    """The mean and covariance of each row's draws. Points are (1 or rows) x k x outcomes."""

    centres: Array
    whiten: Array

    @classmethod
    def of(cls, draws: Array) -> Ellipsoids:
        centres = draws.mean(1, keepdims=True)
        # An outcome that is constant in a row's draws must then equal that constant.
        scales = np.maximum(draws.std(1, keepdims=True), 1e-9 * np.abs(centres) + 1e-150)
        standard = (draws - centres) / scales
        correlations = standard.mT @ standard / draws.shape[1] + 1e-9 * np.eye(draws.shape[2])
        return cls(centres, np.linalg.inv(np.linalg.cholesky(correlations)).mT / scales.mT)

    def heights(self, points: Array) -> Array:
        """Minus the Mahalanobis distance."""
        return -np.hypot.reduce(np.abs((points - self.centres) @ self.whiten), axis=2)
