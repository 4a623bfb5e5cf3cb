"""A number or a curve, with its uncertainty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.errors import InputError
from dodensity.inference import intervals
from dodensity.results.arithmetic import UNBOUNDED, Kind, Operand, Range, applied
from dodensity.results.display import Displayed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FloatOrArray = float | Array  # a float if the question was a scalar


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Displayed):
    """An estimated number or curve, with bootstrap draws that give its uncertainty.

    Estimates of one study combine with each other and with numbers by `+`, `-`, `*`, `/`, `**` and
    `abs`, and can be passed to NumPy functions such as `np.log`. The result keeps its uncertainty,
    correlations included. Where a divisor or the argument of a logarithm may be 0, a limit is
    infinite, as in Fieller (1954). Under `method="plugin"`, standard errors and limits are NaN.

    Examples
    --------
    >>> import dodensity as dd
    >>> data = dd.data.nhefs().dropna()
    >>> study = dd.fit(data, outcome="wt82_71", treatment="qsmk", confounders=["age"])
    >>> effect = study.do(1).mean() - study.do(0).mean()
    >>> round(effect.value), [round(limit) for limit in effect.interval()]
    (3, [2, 4])
    """

    _value: Array
    _source: Array | Callable[[], Array | None] | None  # the draws, or a function that makes them
    _study: str
    _keys: dict[str, Array] = field(default_factory=dict)
    _kind: Kind = "normal"
    _n_effective: float = np.inf
    _range: Range = UNBOUNDED

    @property
    def value(self) -> FloatOrArray:
        """The point estimate: a float if the question was a scalar, otherwise an array."""
        return self._in_shape(self._value)

    @property
    def std_error(self) -> FloatOrArray:
        """The standard error, in the shape of `value`."""
        spread = intervals.spread if self._draws is None else intervals.standard_error
        return self._in_shape(spread(*self._flat()))

    def interval(self, level: float = 0.95) -> tuple[FloatOrArray, FloatOrArray]:
        """The pointwise confidence interval, which holds at each point separately.

        Parameters
        ----------
        level
            The confidence level, between 0 and 1.

        Returns
        -------
        tuple
            The lower and the upper limit, each in the shape of `value`.
        """
        return self._clipped(self._interval(level))

    def band(self, level: float = 0.95) -> tuple[FloatOrArray, FloatOrArray]:
        """The simultaneous confidence band, which holds at all points at once.

        Where errors are normal it is the sup-t band (Montiel Olea and Plagborg-Møller, 2019). For a
        CDF it has constant width, and otherwise it is an equal-tailed envelope of the draws.

        Parameters
        ----------
        level
            The confidence level, between 0 and 1.

        Returns
        -------
        tuple
            The lower and the upper limit, each in the shape of `value`. They contain `interval`.
        """
        low, high = self._interval(level)
        if self._value.size > 1 and self._draws is not None:
            if self._kind == "normal":
                joint = intervals.studentised_band(*self._flat(), level)
            elif self._kind == "cumulative":
                joint = intervals.constant_band(*self._flat(), level, self._n_effective)
            else:
                joint = intervals.percentile_band(*self._flat(), level)
            low, high = np.minimum(low, joint[0]), np.maximum(high, joint[1])
        return self._clipped((low, high))

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """The estimate as a table, with a row for each value.

        Parameters
        ----------
        level
            The confidence level of the pointwise limits.

        Returns
        -------
        pandas.DataFrame
            What was asked, such as y or p; then estimate, std_error, conf_low and conf_high.
        """
        low, high = self.interval(level)
        figures = {"estimate": self.value, "std_error": self.std_error}
        columns = self._keys | figures | {"conf_low": low, "conf_high": high}
        shape = self._value.shape
        return pd.DataFrame({k: np.broadcast_to(v, shape).ravel() for k, v in columns.items()})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the values with their simultaneous 95% band.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots.estimates import plot_estimates

        return plot_estimates({"": self}, ax)

    @classmethod
    def stack(cls, estimates: Sequence[Self], keys: dict[str, Array]) -> Self:
        """Join estimates along a new first axis, so that one band covers them all.

        Parameters
        ----------
        estimates
            Of one study, and all of one shape.
        keys
            Columns for `to_frame` by name, each with one label per estimate.

        Returns
        -------
        Estimate
            Of shape (estimates, ...).
        """
        first, estimates = estimates[0], tuple(estimates)

        def draws() -> Array | None:
            each = [estimate._draws for estimate in estimates if estimate._draws is not None]
            return np.stack(each, axis=1) if each else None

        keys = {name: key.reshape(-1, *[1] * first._value.ndim) for name, key in keys.items()}
        return replace(
            first,
            _value=np.stack([estimate._value for estimate in estimates]),
            _source=draws,
            _keys=keys | first._keys,
            _kind=first._kind if all(e._kind == first._kind for e in estimates) else "skewed",
            _n_effective=min(estimate._n_effective for estimate in estimates),
            _range=(min(e._range[0] for e in estimates), max(e._range[1] for e in estimates)),
        )

    @cached_property
    def _draws(self) -> Array | None:
        """Draws x the shape of the value. Made on first use, since they cost far more than it."""
        draws = self._source() if callable(self._source) else self._source
        return None if draws is None else draws.reshape(len(draws), *self._value.shape)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_source": self._draws}

    def _interval(self, level: float) -> intervals.Limits:
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, not {level!r}. For 95%, pass 0.95.")
        value, draws = self._flat()
        if self._kind == "normal" or self._draws is None:
            return intervals.normal_interval(value, draws, level)
        return intervals.percentile_interval(value, draws, level)

    def _flat(self) -> tuple[Array, Array]:
        """The values, and draws x values. Without draws, one row of NaN stands in."""
        value = self._value.ravel()
        if self._draws is None:
            return value, np.full((1, len(value)), np.nan)
        return value, self._draws.reshape(len(self._draws), -1)

    def _in_shape(self, values: Array) -> FloatOrArray:
        return values.reshape(self._value.shape).copy() if self._value.ndim else values.item()

    def _clipped(self, bounds: intervals.Limits) -> tuple[FloatOrArray, FloatOrArray]:
        """The limits, cut to the values that the estimand can take."""
        low, high = np.clip(bounds, *self._range)
        return self._in_shape(low), self._in_shape(high)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Self:
        numeric = "d" * ufunc.nin + "->d" in ufunc.types and not ufunc.signature
        if method != "__call__" or options or not numeric:
            return NotImplemented
        return self._apply(ufunc, *inputs)

    def _apply(self, ufunc: np.ufunc, *inputs: Any) -> Self:
        """An elementwise function of the values, and of each draw."""
        estimates = [x for x in inputs if isinstance(x, Estimate)]
        if any(estimate._study != self._study for estimate in estimates):
            raise InputError(
                "These estimates come from different studies, so their joint uncertainty is "
                "unknown. Ask both questions of one study, or combine their `.value`s."
            )
        if ufunc is np.multiply and inputs[0] is inputs[1]:
            ufunc, inputs = np.square, inputs[:1]
        operands = [
            x._operand() if isinstance(x, Estimate) else Operand.constant(x) for x in inputs
        ]
        result = applied(ufunc, operands)
        draws = None if self._draws is None else np.moveaxis(result.draws, -1, 0)
        keys = dict(estimates[0]._keys)
        for name, key in estimates[-1]._keys.items():
            if not np.array_equal(keys.setdefault(name, key), key):
                keys[f"other_{name}"] = key
        n_effective = min(estimate._n_effective for estimate in estimates)
        kind = result.kind or "skewed"
        return type(self)(result.value, draws, self._study, keys, kind, n_effective, result.range)

    def _operand(self) -> Operand:
        # Draws go last, so that the values' own axes broadcast as usual.
        draws = np.stack([self._value] * 2) if self._draws is None else self._draws
        return Operand(self._value, np.moveaxis(draws, 0, -1), self._range, self._kind)

    def __add__(self, other: Any) -> Self:
        return self._apply(np.add, self, other)

    def __sub__(self, other: Any) -> Self:
        return self._apply(np.subtract, self, other)

    def __mul__(self, other: Any) -> Self:
        return self._apply(np.multiply, self, other)

    def __truediv__(self, other: Any) -> Self:
        return self._apply(np.divide, self, other)

    def __rsub__(self, other: Any) -> Self:
        return self._apply(np.subtract, other, self)

    def __rtruediv__(self, other: Any) -> Self:
        return self._apply(np.divide, other, self)

    def __pow__(self, other: Any) -> Self:
        return self._apply(np.power, self, other)

    def __rpow__(self, other: Any) -> Self:
        return self._apply(np.power, other, self)

    def __abs__(self) -> Self:
        return self._apply(np.absolute, self)

    def __neg__(self) -> Self:
        return self._apply(np.negative, self)

    __radd__, __rmul__ = __add__, __mul__

    def __float__(self) -> float:
        return float(self._value)

    def _display(self) -> tuple[str, pd.DataFrame]:
        if self._draws is None:
            return "Estimate, without intervals:", self.to_frame().iloc[:, :-3]
        return "Estimate, with 95% intervals:", self.to_frame()
