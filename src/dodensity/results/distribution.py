"""The distribution of the outcome under one intervention."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dodensity.arrays import Array
from dodensity.data.checks import probabilities
from dodensity.errors import InputError
from dodensity.inference.allowances import small_sample_factor
from dodensity.inference.cdf_draws import CdfDraws
from dodensity.inference.density import Density
from dodensity.inference.grid import Grid
from dodensity.inference.linearized import OneStep
from dodensity.results import statistics
from dodensity.results.arithmetic import Kind
from dodensity.results.context import Context
from dodensity.results.display import Displayed, figures_of, with_notes
from dodensity.results.estimate import Estimate
from dodensity.results.summary import summarise
from dodensity.threads import single_threaded

if TYPE_CHECKING:
    from matplotlib.axes import Axes


Elementwise = Callable[[Array], ArrayLike]


class Distribution(Displayed):
    """The distribution of the outcome if everyone received one treatment. `Study.do` returns it.

    Every method but `pdf` reads one monotone CDF, so the answers agree with each other. A scalar
    argument gives an `Estimate` of floats, and a sequence one of arrays.

    Attributes
    ----------
    support
        The lowest and the highest observed outcome. No mass lies outside them.
    discrete
        Whether the outcome takes only a few values, and so has a `pmf` but no `pdf`.
    effective_size
        The effective sample size of the inverse-propensity weights (Kish, 1965).
    notes
        The warnings that apply to this result.

    Examples
    --------
    >>> import dodensity as dd
    >>> data = dd.data.nhefs().dropna()
    >>> study = dd.fit(data, outcome="wt82_71", treatment="qsmk", confounders=["age"])
    >>> gain = study.do(1)  # in kg, if everyone quit smoking
    >>> round(gain.mean().value)
    5
    >>> gain.cdf([-1, 11]).value.round(1)
    array([0.2, 0.8])
    """

    def __init__(self, grid: Grid, estimate: OneStep, context: Context) -> None:
        self._grid, self._estimate, self.context = grid, estimate, context
        self._cdf = grid.monotone(estimate.value)
        self.support = (grid.support.low, grid.support.high)
        self.discrete = grid.support.discrete
        self.effective_size = context.n_effective
        self.notes = context.notes
        self._draws = CdfDraws(grid, estimate, self._cdf, self.effective_size)

    @property
    def treatment(self) -> Hashable:
        """The arm's label, the dose, a tuple of them, or the policy."""
        return self.context.label

    @property
    def is_binary(self) -> bool:
        """Whether the outcome takes only two values."""
        return self._grid.support.n_values == 2

    @property
    def is_lumpy(self) -> bool:
        """Whether point masses hold most of the probability, so that quantiles hardly move."""
        return self.discrete or bool(np.sum(self.point_masses().value) > 0.5)

    def cdf(self, y: ArrayLike) -> Estimate:
        """The cumulative distribution function, P(Y <= y).

        Parameters
        ----------
        y
            A value of the outcome, or an array of them.

        Returns
        -------
        Estimate
            In the shape of `y`, with Wilson's (1927) intervals.
        """
        return self._probability(y, self._grid.cdf_at, "cumulative")

    def sf(self, y: ArrayLike) -> Estimate:
        """The survival function, P(Y > y).

        Parameters
        ----------
        y
            A value of the outcome, or an array of them.

        Returns
        -------
        Estimate
            In the shape of `y`, with Wilson's (1927) intervals.
        """
        return self._probability(y, self._grid.cdf_at, "cumulative", is_complement=True)

    def pmf(self, y: ArrayLike) -> Estimate:
        """The probability mass function, P(Y = y).

        Parameters
        ----------
        y
            A value of the outcome, or an array of them.

        Returns
        -------
        Estimate
            In the shape of `y`, with Wilson's (1927) intervals.
        """
        grid = self._grid

        def jump(cdfs: Array, y: Array) -> Array:
            jumps = grid.cdf_at(cdfs, y) - grid.cdf_at(cdfs, grid.support.just_below(y))
            return np.where(np.abs(jumps) > 1e-12, jumps, 0)

        return self._probability(y, jump, "skewed")

    def point_masses(self) -> Estimate:
        """The probability of each point mass: every value if `discrete`, otherwise the spikes.

        Returns
        -------
        Estimate
            One probability for each, whose value is in the column y of `to_frame()`.
        """
        return self.pmf(self._grid.support.masses)

    def pdf(self, y: ArrayLike) -> Estimate:
        """The density of the outcomes that are not point masses.

        It is the model's density plus a kernel-smoothed doubly robust correction, and integrates to
        1 less the point masses. A `discrete` outcome has none.

        Parameters
        ----------
        y
            A value of the outcome, or an array of them.

        Returns
        -------
        Estimate
            In the shape of `y`. Its limits allow for sampling error, but not for smoothing bias.
        """
        if self.discrete:
            raise InputError(
                f"Column {self.context.outcome!r} is discrete, so it has no density. Use pmf(y)."
            )
        y, density = _points(y), self._density
        value = density.at(density.heights, y.ravel())

        def draws() -> Array | None:
            errors = density.errors_at(y.ravel())
            return None if errors is None else value + errors

        return self._result(value, draws, {"y": y}, "normal", (0, np.inf))

    def quantile(self, p: ArrayLike) -> Estimate:
        """The quantile function: the smallest y with P(Y <= y) >= p.

        Parameters
        ----------
        p
            A level from 0 to 1, or an array of them.

        Returns
        -------
        Estimate
            In the shape of `p`. Its intervals invert the CDF's, so they hold at point masses too.
        """
        p = probabilities(p).copy()
        value = self._grid.quantiles(self._cdf[None], p.ravel())[0]
        draws = partial(self._draws.quantiles, p.ravel())
        return self._result(value, draws, {"p": p}, "skewed", self.support)

    def mean(self) -> Estimate:
        """The expected outcome, E[Y | do(t)].

        Returns
        -------
        Estimate
            A scalar. Its interval is normal, or Wilson's (1927) if it rests on a few rare events.
        """
        value, draws = self._draws.cell_mean(self._grid.centres)
        allowance = self._draws.rare_event_allowance()
        if draws is None or allowance is None:
            return self._result(value, draws, {}, "normal", self.support)
        draws = np.clip(draws + allowance, *self.support)
        return self._result(value, draws, {}, "skewed", self.support)

    def std(self) -> Estimate:
        """The standard deviation of the outcome.

        Returns
        -------
        Estimate
            A scalar. For the standard error of the mean, use `mean().std_error`.
        """
        deviations = self._grid.centres - self._draws.cell_mean(self._grid.centres)[0]
        variance, draws = self._draws.cell_mean(deviations**2 + self._grid.variances)
        draws = None if draws is None else np.sqrt(np.maximum(draws, 0))
        return self._result(np.sqrt(variance), draws, {}, "normal", (0, np.inf))

    def expectation(self, function: Elementwise) -> Estimate:
        """The mean of a function of the outcome, E[g(Y) | do(t)].

        Parameters
        ----------
        function
            g, such as `np.log`. It is given an array, and must be finite on all of `support`.

        Returns
        -------
        Estimate
            A scalar.
        """
        points = statistics.points_within(self._grid)
        by_cell = _applied(function, points.ravel(), "the outcome").reshape(points.shape).mean(1)
        return self._delta_method(np.diff(self._cdf, prepend=0) @ by_cell, by_cell)

    def expected_shortfall(self, p: float, tail: Literal["lower", "upper"] = "lower") -> Estimate:
        """The mean outcome within a tail (Rockafellar and Uryasev, 2002).

        Parameters
        ----------
        p
            The probability of the tail, above 0 and up to 1.
        tail
            "lower" for the lowest outcomes, or "upper" for the highest.

        Returns
        -------
        Estimate
            A scalar.
        """
        if np.ndim(p) or not 0 < p <= 1 or tail not in ("lower", "upper"):
            raise InputError("Pass one share above 0 and up to 1, and tail='lower' or 'upper'.")
        sign = -1 if tail == "lower" else 1
        value, influence = statistics.shortfall(self._grid, self._cdf, p, sign, self.effective_size)
        return self._delta_method(value, influence, self.support, p)

    def interquantile_range(self, low: float = 0.25, high: float = 0.75) -> Estimate:
        """The distance between two quantiles; by default the interquartile range.

        Parameters
        ----------
        low, high
            Their levels, from 0 to 1.

        Returns
        -------
        Estimate
            `quantile(high) - quantile(low)`.
        """
        if np.any(probabilities(low) > probabilities(high)):
            raise InputError(f"The lower level comes first. Pass ({high}, {low}).")
        return replace(self.quantile(high) - self.quantile(low), _range=(0, np.inf), _keys={})

    def gini(self) -> Estimate:
        """The Gini coefficient, E|Y - Y'| / (2 E[Y]). It needs a clearly positive mean.

        Returns
        -------
        Estimate
            A scalar from 0 to 1, or beyond 1 if some outcomes are negative.
        """
        mean = self.mean()
        if mean.value <= np.nan_to_num(mean.std_error):
            raise InputError(
                f"The Gini coefficient needs a clearly positive mean, but under "
                f"{self.context.intervention} it is {mean.value:.3g}."
            )
        limits = (0, 1 if self.support[0] >= 0 else np.inf)
        return self._delta_method(*statistics.gini(self._grid, self._cdf), limits)

    def functional(self, h: Elementwise, dh: Elementwise) -> Estimate:
        """The integral of h(p(y)) over y, where p is the density.

        This is the one-step estimator (Kennedy, Balakrishnan and Wasserman, 2023): the integral for
        the estimated p, plus the doubly robust mean of h'(p(Y)), less the integral of h'(p) p. A
        point mass adds h of its probability.

        Parameters
        ----------
        h, dh
            A smooth function and its derivative. Each is given an array of positive numbers.

        Returns
        -------
        Estimate
            A scalar. Its interval is too narrow if h'(p(Y)) is nearly constant.
        """
        masses, grid = np.diff(self._cdf, prepend=0), self._grid
        pieces = 1.0 * (grid.lasts[:, None] == grid.support.masses)  # cells x point masses
        fitted, widths = masses @ pieces, np.ones(pieces.shape[1])
        if not self.discrete:
            density = self._density
            pieces, widths = np.c_[pieces, density.membership], np.r_[widths, density.widths]
            fitted = np.r_[fitted, density.heights[1:-1] * density.widths]
        # A heuristic floor: a derivative such as that of p log p is infinite at 0.
        fitted = np.maximum(fitted, 1 / (self.effective_size * (len(widths) + 100)))
        values, derivatives = (_applied(f, fitted / widths, "the density") for f in (h, dh))
        correction = (masses @ pieces - fitted) @ derivatives * (self.context.method != "plugin")
        return self._delta_method(widths @ values + correction, pieces @ derivatives)

    def entropy(self) -> Estimate:
        """The differential entropy, or Shannon's for a discrete outcome.

        Returns
        -------
        Estimate
            A scalar, in nats: `functional` with h(p) = -p log p.
        """
        return self.functional(lambda p: -p * np.log(p), lambda p: -1 - np.log(p))

    def sample(self, size: int, seed: int | None = None) -> Array:
        """Draw outcomes from the estimated distribution.

        Parameters
        ----------
        size
            The number of draws.
        seed
            By default the study's, so that asking twice gives the same draws.

        Returns
        -------
        numpy.ndarray
            Of shape (size,).
        """
        rng = np.random.default_rng(self.context.seed if seed is None else seed)
        return self._grid.quantiles(self._cdf[None], rng.random(size))[0]

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The mean, the standard deviation, five quantiles and the largest point masses.

        Parameters
        ----------
        level
            The confidence level of the pointwise intervals.

        Returns
        -------
        pandas.DataFrame
            A row for each statistic, with the columns of `Comparison.summary`.
        """
        return summarise([self], None, level)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the density and the point masses, with their bands.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots import plot_distributions

        return plot_distributions([self], ax)

    def __str__(self) -> str:
        context = self.context
        return f"Distribution of {context.outcome} under {context.intervention}{context.population}"

    def _display(self) -> tuple[str, pd.DataFrame]:
        return with_notes(str(self), self.notes), figures_of(self.summary())

    @cached_property
    def _density(self) -> Density:
        with single_threaded():
            return Density.of(self._draws, has_model=self.context.method != "ipw")

    def _delta_method(
        self,
        value: float,
        influence: Array,
        limits: tuple[float, float] = (-np.inf, np.inf),
        share: float = 1,
    ) -> Estimate:
        """A statistic whose influence function, up to a constant, is given for each cell.

        In small samples such draws are too narrow. They are widened by a factor that fades with the
        effective sample size of the `share` of the population that the statistic rests on.
        """
        mean, draws = self._draws.cell_mean(influence)
        if draws is not None:
            widening = small_sample_factor(self.effective_size * share)
            draws = np.clip(value + (draws - mean) * widening, *limits)
        return self._result(np.asarray(value), draws, {}, "normal", limits)

    def _probability(
        self,
        y: ArrayLike,
        read: Callable[[Array, Array], Array],
        kind: Kind,
        is_complement: bool = False,
    ) -> Estimate:
        """The probabilities that `read(cdfs, y)` gives, which is linear in the CDFs."""
        y = _points(y)
        value = np.clip(read(self._cdf, y.ravel()), 0, 1)

        def draws() -> Array | None:
            if is_mass := kind != "cumulative":
                errors = self._estimate.total.errors(lambda cdfs: read(cdfs, y.ravel()))
            else:
                errors = self._draws.errors_at(y.ravel())
            if errors is None:
                return None
            drawn = self._draws.wilson(value, errors.astype(float), y.ravel(), is_mass)
            return 1 - drawn if is_complement else drawn

        return self._result(1 - value if is_complement else value, draws, {"y": y}, kind, (0, 1))

    def _result(
        self,
        value: Array,
        draws: Array | Callable[[], Array | None] | None,
        keys: dict[str, Array],
        kind: Kind,
        limits: tuple[float, float],
    ) -> Estimate:
        shape = next((key.shape for key in keys.values()), ())
        value = np.asarray(value).reshape(shape)
        return Estimate(value, draws, self.context.study, keys, kind, self.effective_size, limits)


def _applied(function: Elementwise, points: Array, what: str) -> Array:
    if not callable(function):
        raise InputError(f"Expected a function, such as np.square, but got {function!r}.")
    with np.errstate(all="ignore"):
        try:
            values = np.broadcast_to(np.asarray(function(points), float), points.shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The function must work on arrays, as np.log and np.maximum do: {error}"
            ) from error
    for point in points[~np.isfinite(values)]:
        raise InputError(f"The function must be finite, but is not where {what} is {point:.4g}.")
    return values


def _points(y: ArrayLike) -> Array:
    points = np.array(y, dtype=float)
    if np.isnan(points).any():
        raise InputError("The outcome values to evaluate at include NaN. Remove it.")
    return points
