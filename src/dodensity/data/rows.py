"""A table as checked arrays, each with its role."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array, mean_of, resampled, thinned
from dodensity.data.checks import check_confounder, checked_outcome, checked_weights
from dodensity.data.encoding import Encoder, levels_of
from dodensity.data.roles import Roles
from dodensity.data.sites import Sites, with_indicated_cluster
from dodensity.data.support import Support
from dodensity.data.treatment import Treatment
from dodensity.data.usable import Counts
from dodensity.errors import InputError, listing

MIN_ROWS = 30
_BY_ROW = ("outcomes", "confounders", "weights", "design_weights", "units", "subunits", "positions")


class Sampled(Protocol):
    """A table of any size, and the rows of it that are at hand."""

    @property
    def frame(self) -> pd.DataFrame: ...

    @property
    def design_weights(self) -> Array: ...

    def collect(self, function: Callable[[pd.DataFrame], Any]) -> list[Any]:
        """The function's results on parts of the table that together hold all its rows."""


@dataclass(frozen=True)
class Schema:
    """What all blocks of a table share."""

    roles: Roles
    supports: tuple[Support, ...]
    treatment: Treatment  # without rows
    encoder: Encoder
    counts: Counts
    mean_weight: float
    sites: Sites | None = None

    @classmethod
    def of(
        cls,
        table: Sampled,
        roles: Roles,
        types: Mapping[Hashable, Any],
        counts: Counts,
        is_randomised: bool,
    ) -> Self:
        """Checks the columns. Sites are not sought in a trial, where they cannot confound."""
        frame = table.frame
        if counts.weightless and not counts.usable:
            raise InputError(
                f"Column {roles.weights!r} has no weight above zero. Choose another column."
            )
        outcomes = _outcomes(frame, roles)
        supports = _checked_supports(outcomes[~np.isnan(outcomes[:, 0])], roles)
        filled = dict(zip(roles.by_column(), counts.rows - counts.empty_cells, strict=True))
        if counts.missing_clusters:
            raise InputError(
                f"Column {roles.cluster!r} is missing in {counts.missing_clusters:,} rows. "
                "Give every row a cluster, if need be one of its own."
            )
        sites = None
        if not is_randomised and roles.cluster is not None:
            roles = with_indicated_cluster(frame, roles)
            sites = Sites.find(frame, roles, table.design_weights)
        labels = {name: _all_levels(table, name) for name in (sites.labels if sites else ())}
        for name in (name for name in roles.confounders if not sites or name not in sites.columns):
            check_confounder(frame[name], filled[name] if len(frame) < counts.usable else None)
        encoder = Encoder.of(frame[list(roles.confounders)], labels)
        mean_weight = mean_of(_weights(frame, roles))
        columns, notes = frame[list(roles.treatments)], counts.notes(roles)
        treatment = Treatment.of(columns, types, table.design_weights, notes).without_rows()
        return cls(roles, supports, treatment, encoder, counts, mean_weight, sites)

    @property
    def cluster(self) -> Hashable | None:
        """The column whose groups are independent. A site's averages tie its clusters together."""
        return self.sites.name if self.sites and self.sites.replace_clusters else self.roles.cluster

    @property
    def subcluster(self) -> Hashable | None:
        """The column whose groups are independent once their site is known."""
        return self.sites.subcluster if self.sites else self.roles.cluster

    def read(self, frame: pd.DataFrame, design_weights: Array | None = None) -> Rows:
        """Encodes a frame of usable rows, which is indexed by their position in the table."""
        roles = self.roles
        design_weights = np.ones(len(frame)) if design_weights is None else design_weights
        confounders = self.encoder.compact(frame[list(roles.confounders)])
        if summaries := list(self.encoder.level_summaries):
            confounders = np.c_[confounders, frame[summaries]]
        units = _codes(frame, self.cluster)
        return Rows(
            schema=self,
            outcomes=_outcomes(frame, roles),
            frame=frame,
            treatment=self.treatment.of_other(frame[list(roles.treatments)], design_weights),
            confounders=self.encoder.with_histories(confounders),
            weights=_weights(frame, roles) / self.mean_weight * design_weights,
            design_weights=design_weights,
            units=units,
            subunits=_codes(frame, self.subcluster) if self.sites else units,
            positions=frame.index.to_numpy(),
        )


@dataclass(frozen=True)
class Rows:
    """The population, a block of it, or a sample that stands for it."""

    schema: Schema
    frame: pd.DataFrame  # holds these rows and perhaps others, indexed by position
    outcomes: Array  # rows x outcomes; all NaN in a row that lacks any
    treatment: Treatment
    confounders: Array  # in the encoder's compact form
    weights: Array  # the user's sampling weights times the design weights
    design_weights: Array  # 1 / the probability of being in a large table's sample, or else 1
    units: Array  # the cluster of each row, or its own number
    subunits: Array  # what is independent once the sites are known; without sites, the units
    positions: Array  # in the user's table

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def roles(self) -> Roles:
        return self.schema.roles

    @property
    def encoder(self) -> Encoder:
        return self.schema.encoder

    @property
    def supports(self) -> tuple[Support, ...]:
        return self.schema.supports

    @property
    def outcome(self) -> Array:
        """The first outcome, or the only one. `support` is its support."""
        return self.outcomes[:, 0]

    @property
    def support(self) -> Support:
        return self.supports[0]

    @property
    def target(self) -> Array:
        """What a model is fitted to: a vector, or a matrix for several outcomes."""
        return self.outcome if len(self.supports) == 1 else self.outcomes

    @property
    def sites(self) -> Array | None:
        """A number for each row's site, which is the same in every block."""
        sites = self.schema.sites
        return self.confounders[:, self.encoder.names.index(sites.name)] if sites else None

    @cached_property
    def observed(self) -> Array:
        return ~np.isnan(self.outcome)

    def marginal(self, j: int) -> Self:
        """The same rows with one outcome."""
        roles = replace(self.roles, outcomes=self.roles.outcomes[j : j + 1])
        schema = replace(self.schema, roles=roles, supports=self.supports[j : j + 1])
        return replace(self, schema=schema, outcomes=self.outcomes[:, [j]])

    def take(self, index: Array) -> Self:
        arrays = {name: getattr(self, name)[index] for name in _BY_ROW}
        return replace(self, treatment=self.treatment.take(index), **arrays)

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        """Some columns of these rows as they were read, before encoding."""
        return self.frame.iloc[self.frame.index.searchsorted(self.positions)][list(names)]

    def without_confounders(self) -> Self:
        """The same rows, as if they came from a randomised trial."""
        roles = replace(self.roles, confounders=(), propensity=None)
        table, notes = self.columns(roles.treatments), self.schema.counts.notes(roles)
        treatment = Treatment.of(table, self.treatment.types, self.design_weights, notes)
        encoder, units = Encoder.of(table.iloc[:, :0]), pd.factorize(self.units)[0]
        schema = replace(
            self.schema,
            roles=roles,
            treatment=treatment.without_rows(),
            encoder=encoder,
            sites=None,
        )
        return replace(
            self,
            schema=schema,
            treatment=treatment,
            confounders=self.confounders[:, :0],
            units=units,
            subunits=units,
        )

    def check_arm_sizes(self) -> None:
        self.treatment.arms.check_sizes(self.units, self.observed, self.schema.cluster)

    def typical(self, index: Array, most: int | None = None) -> Array:
        """A subsample of `index` in proportion to the design weights, which then needs none."""
        index = resampled(index, self.design_weights[index])
        return thinned(index, most) if most else index

    def design(self, index: Array | slice = slice(None)) -> Array:
        """The confounders as a finite matrix."""
        return self.encoder.expand(self.confounders[index])

    def own_design(self, index: Array | slice = slice(None)) -> Array:
        """What an outcome model is given: each row's own treatment, then its confounders."""
        return self.treatment.own_design(self.design(index), index)


def _codes(frame: pd.DataFrame, name: Hashable | None) -> Array:
    if name is None:
        return np.arange(len(frame))
    return pd.factorize(frame[name], use_na_sentinel=False)[0]


def _all_levels(table: Sampled, name: Hashable) -> pd.Index:
    first, *others = table.collect(lambda frame: levels_of(frame[name]))
    return first.append(others).unique().astype(object)


def _outcomes(frame: pd.DataFrame, roles: Roles) -> Array:
    columns = [checked_outcome(frame[name]) for name in roles.outcomes]
    outcomes = np.column_stack(columns)
    outcomes[np.isnan(np.stack(columns)).any(0)] = np.nan
    return outcomes


def _weights(frame: pd.DataFrame, roles: Roles) -> Array:
    return np.ones(len(frame)) if roles.weights is None else checked_weights(frame[roles.weights])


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
