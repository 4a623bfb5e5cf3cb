"""The rows that a question is about."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array, between
from dodensity.data.frames import suggestion
from dodensity.data.rows import MIN_ROWS, Rows
from dodensity.errors import InputError
from dodensity.treatments.arms import Arms
from dodensity.treatments.treatment import Intervention, Treatment

_OVERLAP_FRACTION = 0.2  # of an arm's overall share: with two equal arms, chances of 0.1 to 0.9


@dataclass(frozen=True)
class Population:
    """A row belongs if its confounders are eligible and its own arm is included."""

    eligible: Array
    included_arms: Array
    description: str

    @classmethod
    def of(cls, among: Any, rows: Rows, treatment: Treatment, propensities: Array) -> Self:
        arms = treatment.arms
        eligible, included = np.ones(len(rows), bool), np.ones(len(arms), bool)
        if among is None:
            return cls(eligible, included, "")
        if isinstance(among, str) and among == "overlap":
            if len(arms) == 1:
                raise InputError(
                    "among='overlap' needs arms. For a dose, stay within study.dose_range()."
                )
            eligible = in_overlap(rows, arms, propensities)
        elif isinstance(among, Mapping):
            for name, wanted in among.items():
                if name in treatment.dose_names:
                    raise InputError(
                        f"among= cannot use the dose {name!r}. Use confounders or arms."
                    )
                if name in arms.levels:
                    labels, j = (
                        [arms.level(name, t) for t in _values(wanted)],
                        list(arms.levels).index(name),
                    )
                    included &= [key[j] in labels for key in arms.keys]
                else:
                    eligible &= _matches(rows, name, wanted)
        else:
            raise InputError(
                "among= is not understood. Pass 'overlap', or a dict from confounders or "
                "the treatment to a value, a list or a pandas.Interval."
            )
        population = cls(eligible, included, _described(among))
        if population.members(arms).sum() < MIN_ROWS:
            raise InputError(
                f"among={among!r} leaves {population.members(arms).sum()} rows, and at least "
                f"{MIN_ROWS} are needed. Ask about a wider population."
            )
        return population

    def within(self, at: Intervention) -> Self:
        """Only the rows that received this arm."""
        description = " and ".join(filter(None, [self.description, at.description]))
        return type(self)(self.eligible, np.arange(len(self.included_arms)) == at.code, description)

    def members(self, arms: Arms) -> Array:
        return self.eligible & self.included_arms[arms.codes]

    def key(self) -> bytes:
        return np.packbits(np.r_[self.eligible, self.included_arms]).tobytes()


def in_overlap(rows: Rows, arms: Arms, propensities: Array) -> Array:
    """The rows that could have had any arm."""
    shares = np.bincount(arms.codes, rows.weights) / rows.weights.sum()
    return (propensities >= _OVERLAP_FRACTION * shares).all(1)


def _described(among: Any) -> str:
    if isinstance(among, str):
        return among
    return " and ".join(
        f"{name} in {wanted}"
        if isinstance(wanted, pd.Interval)
        else f"{name} = {' or '.join(map(str, _values(wanted)))}"
        for name, wanted in among.items()
    )


def _values(wanted: Any) -> list[Any]:
    return list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]


def _is_quantity(value: Any) -> bool:
    if isinstance(value, str):
        return bool(pd.notna(pd.to_numeric(value, errors="coerce")))
    return pd.api.types.is_scalar(value)


def _matches(rows: Rows, name: Hashable, wanted: Any) -> Array:
    names = rows.encoder.names
    if name not in names:
        raise InputError(
            f"among= cannot use {name!r}: only within confounders or the treatment is the answer "
            f"causal. {suggestion(name, [*names, *rows.roles.treatments])}"
        )
    position = names.index(name)
    column = rows.confounders[:, position]
    levels = rows.encoder.levels.get(position)
    # An interval may also be a label, as pandas.cut makes them.
    is_range = isinstance(wanted, pd.Interval) and (levels is None or wanted not in list(levels))
    if (levels is not None and is_range) or (
        levels is None and not is_range and not all(map(_is_quantity, _values(wanted)))
    ):
        kinds = "one of its labels" if is_range else "a number, a pandas.Timestamp or Interval"
        raise InputError(f"among= cannot use {wanted!r} for {name!r}. Give {kinds}, or a list.")
    if not is_range:
        values = _values(wanted)
        codes = rows.encoder.encode_values(position, values)
        for value, found in zip(values, pd.Series(codes).isin(column), strict=True):
            if not found:
                hint = (
                    "Check it, or pass a pandas.Interval."
                    if levels is None
                    else suggestion(value, levels)
                )
                raise InputError(f"Column {name!r} has no value {value!r}. {hint}")
        return pd.Series(column).isin(codes).to_numpy()
    low, high = rows.encoder.encode_values(position, [wanted.left, wanted.right])
    return between(column, low, high, wanted.closed)
