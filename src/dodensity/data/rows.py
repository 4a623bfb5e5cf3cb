"""A table as checked arrays, each with its role."""

import os
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.checks import check_confounder, checked_outcome, checked_weights
from dodensity.data.encoding import Encoder, is_category
from dodensity.data.files import read_columns, read_names
from dodensity.data.frames import as_frame, folded, select_columns
from dodensity.data.support import Support
from dodensity.errors import InputError, listing

MIN_ROWS = 30
MAX_COLUMNS = 5000
MAX_OUTCOMES = 30


@dataclass(frozen=True)
class Roles:
    """The names of the columns in use."""

    outcomes: tuple[Hashable, ...]
    treatments: tuple[Hashable, ...]
    confounders: tuple[Hashable, ...]
    weights: Hashable | None = None
    cluster: Hashable | None = None
    propensity: Hashable | None = None

    @classmethod
    def of(cls, outcome: Any, treatment: Any, confounders: Any, **optional: Any) -> Self:
        if confounders is None:
            raise InputError("Name the confounders, or pass confounders=[] for a randomised trial.")
        if treatment is None or not _names(treatment):
            raise InputError("treatment= takes the name of a column, or a list of names.")
        if outcome is None or not 1 <= len(outcomes := _names(outcome)) <= MAX_OUTCOMES:
            raise InputError(
                f"outcome= takes the name of a column, or a list of at most {MAX_OUTCOMES} names."
            )
        single = {role: _one_name(name, role) for role, name in optional.items()}
        confounders = tuple(dict.fromkeys(_names(confounders)))
        return cls(tuple(outcomes), tuple(_names(treatment)), confounders, **single)

    def columns(self) -> list[Hashable]:
        """Every name once. Only the cluster may be a confounder too."""
        named = [("outcome", name) for name in self.outcomes]
        named += [("treatment", name) for name in self.treatments]
        named += [("weights", self.weights), ("propensity", self.propensity)]
        named += [("confounder", name) for name in self.confounders]
        if self.cluster not in self.confounders:
            named.append(("cluster", self.cluster))
        named = [(role, name) for role, name in named if name is not None]
        roles: dict[Hashable, str] = {}
        for role, name in named:
            if roles.get(name) == role:
                raise InputError(f"Column {name!r} is given twice as {role}. Name it once.")
            if name in roles:
                raise InputError(
                    f"Column {name!r} is given both as {roles[name]} and as {role}. "
                    "A column can have only one role: remove it from the other."
                )
            roles[name] = role
        return list(roles)


def _names(given: Any) -> list[Hashable]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _one_name(given: Any, role: str) -> Hashable:
    names = _names(given)
    if len(names) != 1:
        raise InputError(f"{role}= takes the name of one column.")
    return names[0]


@dataclass(frozen=True)
class Rows:
    """The population: every row that has a treatment and a weight above zero."""

    roles: Roles
    outcomes: Array  # rows x outcomes; all NaN in a row that lacks any
    supports: tuple[Support, ...]
    treatments: pd.DataFrame
    confounders: Array  # in the encoder's compact form
    encoder: Encoder
    weights: Array
    units: Array  # the cluster of each row, or its own number
    propensity: pd.Series | None
    kept: Array  # which rows of the user's table these are
    missing_treatments: int

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def outcome(self) -> Array:
        """The first, like `support`."""
        return self.outcomes[:, 0]

    @property
    def support(self) -> Support:
        return self.supports[0]

    @property
    def target(self) -> Array:
        """What a model is fitted to: a vector, or a matrix for several outcomes."""
        return self.outcome if len(self.supports) == 1 else self.outcomes

    def marginal(self, j: int) -> Self:
        """The same rows with one outcome."""
        roles = replace(self.roles, outcomes=self.roles.outcomes[j : j + 1])
        return replace(
            self, roles=roles, outcomes=self.outcomes[:, [j]], supports=self.supports[j : j + 1]
        )

    @property
    def observed(self) -> Array:
        return ~np.isnan(self.outcome)

    def design(self, index: Array) -> Array:
        """The confounders of some rows as a finite matrix."""
        return self.encoder.expand(self.confounders[index])

    def notes(self) -> list[str]:
        weightless = (~self.kept).sum() - self.missing_treatments
        counted = [
            (
                np.isnan(self.outcome).sum(),
                f"have no {' or no '.join(map(repr, self.roles.outcomes))}. They stay in the "
                "population, and similar rows are weighted up in their place.",
            ),
            (
                self.missing_treatments,
                f"have no {' or no '.join(map(repr, self.roles.treatments))} and are left out.",
            ),
            (weightless, f"have a weight of 0 in {self.roles.weights!r} and are left out."),
        ]
        return [f"{n:,} of {len(self.kept):,} rows {text}" for n, text in counted if n]


def read_table(data: Any, names: list[Hashable]) -> pd.DataFrame:
    if isinstance(data, str | os.PathLike):
        return read_columns(Path(data).expanduser(), names)
    return select_columns(as_frame(data), names)


def column_names(data: Any, known: list[Hashable]) -> list[Any]:
    if isinstance(data, str | os.PathLike):
        return read_names(Path(data).expanduser(), known)
    return list(as_frame(data).columns)


def read_rows(data: Any, roles: Roles) -> Rows:
    if len(roles.confounders) > MAX_COLUMNS:
        raise InputError(
            f"There are {len(roles.confounders):,} confounders, and the limit is "
            f"{MAX_COLUMNS:,}. Keep those that may affect both treatment and outcome."
        )
    frame = read_table(data, roles.columns())
    _check_not_one_column(frame)

    kept = np.all([_is_given(frame[name]) for name in roles.treatments], axis=0)
    missing_treatments = int((~kept).sum())
    weights = np.ones(len(frame))
    if roles.weights is not None and kept.any():
        weights[kept] = checked_weights(frame[roles.weights][kept])
        kept = kept & (weights > 0)
    frame = frame[kept].reset_index(drop=True)

    outcomes = np.column_stack([checked_outcome(frame[name]) for name in roles.outcomes])
    incomplete = np.isnan(outcomes).any(1)
    outcomes[incomplete] = np.nan
    supports = _checked_supports(outcomes[~incomplete], roles)
    confounders = frame[list(roles.confounders)]
    for name in roles.confounders:
        check_confounder(confounders[name])
    encoder = Encoder.of(confounders)
    return Rows(
        roles=roles,
        outcomes=outcomes,
        supports=supports,
        treatments=frame[list(roles.treatments)],
        confounders=encoder.compact(confounders),
        encoder=encoder,
        weights=weights[kept] / weights[kept].mean(),
        units=np.arange(len(frame)) if roles.cluster is None else _clusters(frame[roles.cluster]),
        propensity=None if roles.propensity is None else frame[roles.propensity],
        kept=kept,
        missing_treatments=missing_treatments,
    )


def _is_given(column: pd.Series) -> Array:
    cells = column.dropna().unique() if is_category(column) else []
    return (column.notna() & ~column.isin([c for c in cells if not str(c).strip()])).to_numpy()


def _check_not_one_column(frame: pd.DataFrame) -> None:
    """Names match whatever their case, so two of them may have found the same column."""
    seen: dict[str, Hashable] = {}
    for name in frame.columns:
        first = seen.setdefault(folded(name), name)
        if first != name and frame[first].equals(frame[name]):
            raise InputError(f"{first!r} and {name!r} are the same column. Give it only one role.")


def _checked_supports(known: Array, roles: Roles) -> tuple[Support, ...]:
    if len(known) < MIN_ROWS:
        raise InputError(
            f"Only {len(known)} rows have both {listing(roles.outcomes)} and "
            f"{listing(roles.treatments)}. That is too few: supply at least {MIN_ROWS} rows."
        )
    for name, y in zip(roles.outcomes, known.T, strict=True):
        if y.min() == y.max():
            raise InputError(
                f"Column {name!r} is constant ({y[0]:g} in every row), so no treatment changes "
                "it. Choose an outcome that varies."
            )
    return tuple(map(Support.of, known.T))


def _clusters(column: pd.Series) -> Array:
    if column.isna().any():
        raise InputError(
            f"Column {column.name!r} is missing in {column.isna().sum():,} rows. "
            "Give every row a cluster, if need be one of its own."
        )
    return pd.factorize(column)[0]
