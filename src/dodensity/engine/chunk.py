"""Rows with their held-out nuisances: all that a score or a plan ever sees of a table."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.data.rows import Rows
from dodensity.engine.cache import Cache
from dodensity.engine.nuisance import Nuisance
from dodensity.engine.settings import Settings
from dodensity.engine.sums import Groups

_PROBED_ROWS = 400


@dataclass(frozen=True)
class HeldOut:
    """What cross-fitting says of some rows.

    A few `probed` rows are also predicted by a second fold, whose disagreement with the first
    measures the models' errors. In `values`, those predictions follow the rows' own.
    """

    folds: Array  # the fold that scores each row, or -1 if it only trains
    n_folds: int
    groups: Groups
    probed: Array  # in increasing order
    rows_per_probe: float
    predictors: Mapping[Nuisance, list[Any]]  # by fold
    values: Mapping[Nuisance, Array]

    @classmethod
    def empty(cls, folds: Array, n_folds: int, groups: Groups) -> Self:
        stride = -(-len(folds) // _PROBED_ROWS)
        probes = [np.flatnonzero(folds == fold)[::stride] for fold in range(n_folds)]
        probed = np.sort(np.concatenate(probes)) if n_folds > 1 else np.arange(0)
        return cls(folds, n_folds, groups, probed, len(folds) / max(len(probed), 1), {}, {})

    def entries(self) -> tuple[Array, Array]:
        """For each entry of `values`: its row, and the fold whose predictors give it."""
        # A single split has one set of predictors, also for the rows that train them.
        folds = np.r_[np.maximum(self.folds, 0), (self.folds[self.probed] - 1) % self.n_folds]
        return np.r_[np.arange(len(self.folds)), self.probed], folds

    def take(self, index: Array) -> Self:
        found = np.searchsorted(self.probed, index)
        probed = np.flatnonzero(np.r_[self.probed, -1][found] == index)
        entries = np.r_[index, len(self.folds) + found[probed]]
        values = {nuisance: own[entries] for nuisance, own in self.values.items()}
        groups = replace(self.groups, of_row=self.groups.of_row[index])
        return replace(self, folds=self.folds[index], groups=groups, probed=probed, values=values)


@dataclass(frozen=True)
class Chunk:
    """Some rows, of which `chunk[nuisance]` gives predictions by models that never saw them."""

    rows: Rows
    held_out: HeldOut
    outcome: int | None = None  # which one, if the rows were narrowed to one among several
    _cut_from: tuple[Chunk, Array] | None = None
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, nuisance: Nuisance) -> bool:
        return nuisance in self.held_out.predictors

    def __getitem__(self, nuisance: Nuisance) -> Array:
        return self.held_out.values[nuisance][: len(self)]

    def predictors(self, nuisance: Nuisance) -> list[Any]:
        """One for each fold, or none if the study has no use for it."""
        return self.held_out.predictors.get(nuisance, [])

    @property
    def folds(self) -> Array:
        return self.held_out.folds

    @cached_property
    def scored(self) -> Array:
        """False for rows that only train."""
        return self.folds >= 0

    def by_fold(self, mask: Array | bool = True) -> Iterator[Array]:
        """For each fold, the rows within the mask that it scores."""
        return (np.flatnonzero((self.folds == k) & mask) for k in range(self.held_out.n_folds))

    def take(self, index: Array) -> Chunk:
        return Chunk(self.rows.take(index), self.held_out.take(index), self.outcome, (self, index))

    def marginal(self, outcome: int | None) -> Self:
        """With one of several outcomes. None keeps them as they are."""
        if outcome is None or outcome == self.outcome:
            return self
        return replace(self, rows=self.rows.marginal(outcome), outcome=outcome)

    def probes(self) -> Chunk:
        """The probed rows, as a second fold predicts them."""
        own, probed = self.held_out, self.held_out.probed
        values = {nuisance: values[len(self) :] for nuisance, values in own.values.items()}
        folds = own.entries()[1][len(self) :]
        groups = replace(own.groups, of_row=own.groups.of_row[probed])
        held_out = replace(own, folds=folds, groups=groups, probed=probed[:0], values=values)
        return Chunk(self.rows.take(probed), held_out, self.outcome)

    def shared(self, key: Hashable, function: Callable[[Chunk], Array]) -> Array:
        """Rows x values of a function that is costly, or that needs the other rows of a cluster.

        It is given the largest stretch of rows at hand, and its result is kept with them.
        """
        if self._cut_from is not None:
            whole, index = self._cut_from
            return whole.marginal(self.outcome).shared(key, function)[index]
        return self.kept(key, lambda: function(self))

    def kept[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """For what the questions of one pass share about just these rows."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def rng(self, *entropy: int) -> Rng:
        """A stream that depends on where the rows lie, and not on who works on them."""
        return np.random.default_rng([*entropy, self.rows.positions[0]])


@dataclass(frozen=True, kw_only=True)
class Sample(Chunk):
    """Rows that stand for a population under their weights, from which a question is planned."""

    settings: Settings
    notes: tuple[str, ...]  # the warnings that fitting raised
    _everyone: Chunk
    _cache: Cache
    _repeat: int

    @property
    def everyone(self) -> Chunk:
        """The rows that the nuisances were fitted on, whatever the population."""
        return self._everyone.marginal(self.outcome)

    def once[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """For a part of a plan that many questions share. Each outcome and repeat has its own."""
        return self._cache.get((key, self.outcome, self._repeat), compute)

    def across_repeats[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """For a part that must be the same in all repeats, so that their sums can be added."""
        return self._cache.get((key, self.outcome, "all repeats"), compute)
