"""Quantities that are only partly identified, so that the data can only bound them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from dodensity.errors import InputError
from dodensity.results.display import Displayed
from dodensity.results.distribution import Distribution
from dodensity.results.estimate import Estimate, FloatOrArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_STRENGTH = 100.0
_FIRST_STEP = 0.4  # in log L
_CLOSE_ENOUGH = 0.01  # to 0, in standard errors of the effect

# From a side and odds factors, as in `Sensitivity.law`, to the extreme distributions.
BoundOf = Callable[[int, Sequence[float]], list[Distribution]]


@dataclass(frozen=True, repr=False)
class Bounds(Displayed):
    """Estimated bounds on a quantity that is only partly identified.

    Attributes
    ----------
    lower, upper
        Each is an `Estimate`, with its own sampling error.
    """

    lower: Estimate
    upper: Estimate

    def interval(self, level: float = 0.95) -> tuple[FloatOrArray, FloatOrArray]:
        """A confidence interval for the whole range between the bounds.

        It runs from the lower limit of `lower` to the upper limit of `upper` (Horowitz and Manski,
        2000), and so is conservative for the quantity itself.

        Parameters
        ----------
        level
            The confidence level, between 0 and 1.

        Returns
        -------
        tuple
            The lower and the upper limit, each in the shape of the bounds.
        """
        return self.lower.interval(level)[0], self.upper.interval(level)[1]

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """The bounds as a table, with a row for each value.

        Parameters
        ----------
        level
            The confidence level, as for `interval`.

        Returns
        -------
        pandas.DataFrame
            What was asked, such as y or p; then lower, upper, conf_low and conf_high.
        """
        lower, upper = self.lower.to_frame(level), self.upper.to_frame(level)
        ends = {"lower": lower.estimate, "upper": upper.estimate}
        return lower.iloc[:, :-4].assign(**ends, conf_low=lower.conf_low, conf_high=upper.conf_high)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the bounds with their intervals.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots.estimates import plot_bounds

        return plot_bounds(self, ax)

    def _display(self) -> tuple[str, pd.DataFrame]:
        return "Bounds, with 95% intervals:", self.to_frame()


@dataclass(frozen=True)
class Breakdown:
    """How strong hidden confounding must be to undo an effect. `Comparison.breakdown` returns it.

    A strength above 100 is given as infinity.

    Attributes
    ----------
    estimate
        The L at which the bounds on the effect reach 0.
    interval
        The smaller L at which their confidence interval does; 1 if it holds 0 already.
    """

    estimate: float
    interval: float
    _path: pd.DataFrame = field(repr=False, compare=False)  # the bound nearer 0, at each L tried

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how the bound nearer 0 moves as L grows.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots.checks import plot_breakdown

        return plot_breakdown(self, self._path, ax)


@dataclass(frozen=True, repr=False)
class Sensitivity(Displayed):
    """Bounds on effects under hidden confounding. `Comparison.sensitivity` returns it.

    They are the sharp bounds (Dorn and Guo, 2023) of the marginal sensitivity model (Tan, 2006). A
    poor outcome model makes them wider than they need be.

    Attributes
    ----------
    L
        The largest factor by which something unobserved may change the odds of an arm.

    Examples
    --------
    >>> import dodensity as dd
    >>> data = dd.data.nhefs().dropna()
    >>> study = dd.fit(data, outcome="wt82_71", treatment="qsmk", confounders=["age"])
    >>> versus = study.compare(1, 0)  # kg gained by quitting smoking
    >>> round(versus.sensitivity(1.5).mean().lower.value)
    1
    >>> versus.sensitivity(3).mean().lower.value > 0
    False
    """

    L: float
    _laws: dict[tuple[int, float], Distribution]  # by side and odds factor
    _bound_of: BoundOf | None

    def mean(self) -> Bounds:
        """Bounds on the average treatment effect.

        Returns
        -------
        Bounds
            On the treated mean less the reference's.
        """
        return self._bounds(Distribution.mean)

    def quantile(self, p: ArrayLike) -> Bounds:
        """Bounds on quantile treatment effects.

        Parameters
        ----------
        p
            A level from 0 to 1, or an array of them.

        Returns
        -------
        Bounds
            On the treated quantile less the reference's, in the shape of `p`.
        """
        return self._bounds(lambda law: law.quantile(p))

    def sf(self, y: ArrayLike) -> Bounds:
        """Bounds on the effect on P(Y > y).

        Parameters
        ----------
        y
            A value of the outcome, or an array of them.

        Returns
        -------
        Bounds
            On the treated probability less the reference's, in the shape of `y`.
        """
        return self._bounds(lambda law: law.sf(y))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the bounds on the effect at each quantile.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots import plot_sensitivity

        return plot_sensitivity(self, ax)

    def law(self, side: int, factor: float) -> Distribution:
        """The extreme distribution that hidden confounding allows.

        Parameters
        ----------
        side
            0 for the treatment, and 1 for the reference.
        factor
            On the odds of low outcomes: `L` for the lowest outcomes, `1 / L` for the highest.

        Returns
        -------
        Distribution
            With a factor of 1, the estimate itself.
        """
        if (side, factor) in self._laws:
            return self._laws[side, factor]
        if self._bound_of is None:
            raise InputError("Another factor needs the study's rows. Call study.compare again.")
        return self._bound_of(side, [factor])[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bound_of": None}  # a shared result must not carry the study's rows

    def _bounds(self, ask: Callable[[Distribution], Estimate]) -> Bounds:
        factors = (self.L, 1 / self.L)
        ends = (ask(self._laws[0, a]) - ask(self._laws[1, b]) for a, b in (factors, factors[::-1]))
        return Bounds(*ends)

    def _display(self) -> tuple[str, pd.DataFrame]:
        heading = f"Sensitivity to hidden confounding of strength {self.L:g}. Effect on the mean:"
        return heading, self.mean().to_frame()


def sensitivity_at(L: float, bound_of: BoundOf) -> Sensitivity:
    factors = (1, L, 1 / L)
    laws = {
        (side, factor): law
        for side in (0, 1)
        for factor, law in zip(factors, bound_of(side, factors), strict=True)
    }
    return Sensitivity(L, laws, bound_of)


def find_breakdown(
    bound_of: BoundOf, ask: Callable[[Distribution], Estimate], level: float
) -> Breakdown:
    """Finds by Brent's method, in log L, where the bounds on the effect on `ask` reach 0."""

    def effect(factor: float) -> Estimate:
        return ask(bound_of(0, [factor])[0]) - ask(bound_of(1, [1 / factor])[0])

    plain = effect(1)
    sign, tolerance = float(np.sign(plain.value)), _CLOSE_ENOUGH * plain.std_error
    known = {0.0: sign * plain}

    def bound(log_strength: float) -> Estimate:
        """The bound nearer 0, with the sign that makes the effect positive."""
        if log_strength not in known:
            known[log_strength] = sign * effect(np.exp(sign * log_strength))
        return known[log_strength]

    def crossing(read: Callable[[Estimate], float]) -> float:
        def margin(log_strength: float) -> float:
            return read(bound(log_strength)) or -1e-300  # at a point mass it may stay at 0

        def rounded(log_strength: float) -> float:
            """0 ends the search, in which each step is a pass over the rows."""
            return 0 if 0 < abs(read(bound(log_strength))) < tolerance else margin(log_strength)

        if not margin(0) > 0:
            return 1.0 if margin(0) <= 0 else np.nan
        # An earlier search may have passed the crossing already.
        high, limit = (
            min((x for x in known if margin(x) <= 0), default=_FIRST_STEP),
            np.log(MAX_STRENGTH),
        )
        low = max(x for x in known if x < high)
        # The bound is nearly a line in log L, so a short step shows about where it crosses.
        while margin(high) > 0:
            if high == limit:
                return np.inf
            fall = max(margin(low) - margin(high), 1e-3 * margin(low))
            low, high = high, min(high + 1.1 * (high - low) * margin(high) / fall + 0.05, limit)
        return float(np.exp(brentq(rounded, low, high, xtol=2e-3)))

    crossings = crossing(float), crossing(lambda e: float(e.interval(level)[0]))
    bound(_FIRST_STEP)  # so that there is a line to draw
    path = [(np.exp(x), sign * e.value, sign * e.interval(level)[0]) for x, e in known.items()]
    return Breakdown(*crossings, pd.DataFrame(sorted(path), columns=["L", "bound", "limit"]))
