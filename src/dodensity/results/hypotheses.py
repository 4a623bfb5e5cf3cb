"""Tests of the Kolmogorov-Smirnov type, with p-values from the bootstrap.

See Abadie (2002) for equality, and Barrett and Donald (2003) for stochastic dominance.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from dodensity.arrays import Array
from dodensity.errors import InputError, listing
from dodensity.inference.allowances import small_sample_factor
from dodensity.results.distribution import Distribution
from dodensity.results.gaps import cdf_values, comparison_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Null = Literal["equal", "dominates", "shift"]
NULLS = get_args(Null)

_COMMON_VALUES = 8
_POINTS_AT_ONCE = 128  # whose draws fit the processor's cache


@dataclass(frozen=True)
class Test:
    """The result of `Comparison.test`.

    Attributes
    ----------
    null
        The hypothesis.
    statistic
        The largest gap between the two CDFs, in a direction that the hypothesis rules out.
    p_value
        At least 1 in 2,001, since it comes from 2,000 draws.
    """

    null: str
    statistic: float
    p_value: float
    _drawn: Array = field(repr=False, compare=False)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the statistic's bootstrap distribution under the null, and its observed value.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots.checks import plot_test

        return plot_test(self, self._drawn, ax)


def run_test(null: str, first: Distribution, second: Distribution) -> Test:
    if null not in NULLS:
        raise InputError(f"The null {null!r} is unknown. Choose from {listing(NULLS)}.")
    shift = _best_shift(first, second) if null == "shift" else 0
    points = comparison_points(first, second, shift)
    magnitude = np.positive if null == "dominates" else np.abs
    gap = cdf_values(first, points) - cdf_values(second, points - shift)
    statistic, largest = max(float(magnitude(gap).max()), 0), []
    for y in np.array_split(points, -(-len(points) // _POINTS_AT_ONCE)):
        errors, others = first._draws.errors_at(y), second._draws.errors_at(y - shift)
        if errors is None or others is None:
            raise InputError("method='plugin' has no valid tests. Use 'aipw' or 'ipw'.")
        errors -= others
        largest.append(magnitude(errors, out=errors).max(1))
    widening = small_sample_factor(min(first.effective_size, second.effective_size))
    drawn = np.max(largest, axis=0).astype(float) * widening
    p_value = (1 + int((drawn >= statistic - 1e-12).sum())) / (1 + len(drawn))
    return Test(null, statistic, p_value, drawn)


def _best_shift(first: Distribution, second: Distribution) -> float:
    """The shift that minimises the largest gap between the CDFs.

    Its gap is at most that at the true shift. So the test keeps its level without a correction for
    the search, with point masses too, at some cost in power.
    """

    def largest_gap(shift: float) -> float:
        points = comparison_points(first, second, shift)
        return float(np.abs(cdf_values(first, points) - cdf_values(second, points - shift)).max())

    support, levels = first._grid.support, np.linspace(0.05, 0.95, 19)
    effects = np.subtract(first.quantile(levels).value, second.quantile(levels).value)
    shifts: Array = np.r_[
        0, np.subtract.outer(_largest_masses(first), _largest_masses(second)).ravel(), effects
    ]
    if not support.discrete:
        between = np.linspace(effects.min(), effects.max(), 60)
        shifts = np.r_[shifts, support.round(support.low + between) - support.low]
    return float(min(dict.fromkeys(shifts), key=largest_gap))


def _largest_masses(law: Distribution) -> Array:
    masses = law._grid.support.masses
    return masses[np.argsort(-law.pmf(masses).value, kind="stable")[:_COMMON_VALUES]]
