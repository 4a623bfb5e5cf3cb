"""A table as checked arrays, each with its role."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.checks import check_confounder, checked_outcome, checked_weights
from dodensity.data.encoding import Encoder, is_category
from dodensity.data.roles import Roles
from dodensity.data.support import Support
from dodensity.errors import InputError, listing

MIN_ROWS = 30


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

    def without_confounders(self, among: Array) -> Self:
        """Some of the rows, as if from a randomised trial."""
        return replace(
            self,
            roles=replace(self.roles, confounders=(), propensity=None),
            outcomes=self.outcomes[among],
            treatments=self.treatments[among].reset_index(drop=True),
            confounders=self.confounders[among, :0],
            encoder=Encoder.of(self.treatments.iloc[:, :0]),
            weights=self.weights[among],
            units=pd.factorize(self.units[among])[0],
            propensity=None,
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


def read_rows(frame: pd.DataFrame, roles: Roles) -> Rows:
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
