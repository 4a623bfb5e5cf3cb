"""A number or a curve, with its uncertainty."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.errors import InputError
from dodensity.results import limits

# How the error is distributed, which decides how limits are drawn.
Kind = Literal["normal", "skewed", "probability", "probability gap"]


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """An estimated number or curve, which a `Distribution` returns.

    Estimates of one study can be added, subtracted, multiplied and divided, with each other and
    with numbers. The result keeps its uncertainty, correlations included.

    Attributes
    ----------
    value, std_error
        A float if the question was a scalar, otherwise an array. Under `method="plugin"`,
        which has no valid intervals, standard errors and limits are NaN.
    """

    _value: Array
    _draws: Array | None  # draws x the shape of the value
    _study: str
    _keys: dict[str, Array] = field(default_factory=dict)
    _kind: Kind = "normal"
    _n_effective: float = np.inf
    _range: tuple[float, float] = (-np.inf, np.inf)
    _separate: bool = False  # whether the points' errors are nearly independent

    __array_ufunc__ = None  # so that `array - estimate` comes here, and does not loop

    @property
    def value(self) -> Any:
        return self._shaped(self._value)

    @property
    def std_error(self) -> Any:
        return self._shaped(limits.spread(*self._flat()))

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """(low, high) limits that hold at each point separately."""
        return self._finished(self._interval(level))

    def band(self, level: float = 0.95) -> tuple[Any, Any]:
        """(low, high) limits that hold at all points at once."""
        low, high = self._interval(level)
        if self._value.size > 1 and self._draws is not None:
            if self._separate:
                wide = self._interval(level ** (1 / self._value.size))
            elif self._kind == "normal":
                wide = limits.studentised_band(*self._flat(), level)
            elif self._kind == "skewed":
                wide = limits.percentile_band(*self._flat(), level)
            else:
                wide = limits.constant_band(*self._flat(), level, self._n_effective)
            low, high = np.minimum(low, wide[0]), np.maximum(high, wide[1])
        return self._finished((low, high))

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """The keys, then estimate, std_error, and the pointwise conf_low and conf_high."""
        low, high = self.interval(level)
        figures = {"estimate": self.value, "std_error": self.std_error}
        columns = self._keys | figures | {"conf_low": low, "conf_high": high}
        shape = self._value.shape
        return pd.DataFrame({k: np.broadcast_to(v, shape).ravel() for k, v in columns.items()})

    @classmethod
    def stack(cls, estimates: Sequence[Self], keys: dict[str, Array]) -> Self:
        """Answers to one question, joined along a new first axis that `keys` describe."""
        first = estimates[0]
        draws = [estimate._draws for estimate in estimates if estimate._draws is not None]
        keys = {name: key.reshape(-1, *[1] * first._value.ndim) for name, key in keys.items()}
        return replace(
            first,
            _value=np.stack([estimate._value for estimate in estimates]),
            _draws=np.stack(draws, axis=1) if draws else None,
            _keys=keys | first._keys,
            _n_effective=min(estimate._n_effective for estimate in estimates),
        )

    def _interval(self, level: float) -> limits.Limits:
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, not {level!r}. For 95%, pass 0.95.")
        value, draws = self._flat()
        if self._kind == "skewed":
            return limits.percentile_interval(value, draws, level)
        if self._kind == "probability":
            return limits.wilson_interval(value, draws, level, self._n_effective)
        if self._kind == "probability gap":
            return limits.padded_interval(value, draws, level, self._n_effective)
        return limits.normal_interval(value, draws, level)

    def _flat(self) -> tuple[Array, Array]:
        value = self._value.ravel()
        if self._draws is None:
            return value, np.full((1, len(value)), np.nan)
        return value, self._draws.reshape(len(self._draws), -1)

    def _shaped(self, values: Array) -> Any:
        return values.reshape(self._value.shape).copy() if self._value.ndim else values.item()

    def _finished(self, bounds: limits.Limits) -> tuple[Any, Any]:
        low, high = np.clip(bounds, *self._range)
        return self._shaped(low), self._shaped(high)

    def _combine(self, other: Any, operation: Callable[[Array, Array], Array]) -> Self:
        if not isinstance(other, Estimate):
            other = self._exact(other)
        elif other._study != self._study:
            raise InputError(
                "These estimates come from different studies, so their joint uncertainty is "
                "unknown. Ask both questions of one study, or combine their `.value`s."
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            value, draws = np.asarray(operation(self._value, other._value)), None
            if self._draws is not None and other._draws is not None:
                # Draws go last, so that the values' own axes broadcast as usual.
                aligned = (np.moveaxis(d, 0, -1) for d in (self._draws, other._draws))
                draws = np.moveaxis(operation(*aligned), -1, 0)
        kinds = {self._kind, other._kind}
        kind: Kind = "normal"
        if "skewed" in kinds or (operation is operator.truediv and other._is_uncertain()):
            kind = "skewed"
        elif "normal" not in kinds and operation in (operator.add, operator.sub):
            kind = "probability gap"
        n_effective = min(self._n_effective, other._n_effective)
        return type(self)(value, draws, self._study, self._keys_with(other), kind, n_effective)

    def _exact(self, given: Any) -> Self:
        number = np.asarray(given, dtype=float)
        return type(self)(number, number[None], self._study)

    def _is_uncertain(self) -> bool:
        return self._draws is None or len(self._draws) > 1

    def _keys_with(self, other: "Estimate") -> dict[str, Array]:
        keys = dict(self._keys)
        for name, values in other._keys.items():
            if not np.array_equal(keys.setdefault(name, values), values):
                keys[f"other_{name}"] = values
        return keys

    def __add__(self, other: Any) -> Self:
        return self._combine(other, operator.add)

    def __sub__(self, other: Any) -> Self:
        return self._combine(other, operator.sub)

    def __mul__(self, other: Any) -> Self:
        return self._combine(other, operator.mul)

    def __truediv__(self, other: Any) -> Self:
        return self._combine(other, operator.truediv)

    def __rsub__(self, other: Any) -> Self:
        return -self + other

    def __rtruediv__(self, other: Any) -> Self:
        return self._exact(other) / self

    def __neg__(self) -> Self:
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def __float__(self) -> float:
        return float(self._value)

    def __repr__(self) -> str:
        return (
            f"Estimate, with 95% intervals:\n{self.to_frame().to_string(index=False, max_rows=30)}"
        )
