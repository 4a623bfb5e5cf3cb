"""A treatment with a few arms, known by the user's own labels."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.checks import check_one_spelling
from dodensity.data.encoding import is_category
from dodensity.data.frames import suggestion
from dodensity.data.rows import Rows
from dodensity.errors import InputError, listing

MAX_NUMERIC_ARMS = 10
MAX_ARMS = 50
MIN_ARM_ROWS = 10
MIN_ARM_CLUSTERS = 3


@dataclass(frozen=True)
class Arms:
    """Arms are numbered in order of appearance, so that renaming them changes no result."""

    name: Hashable
    labels: list[Any]
    shown: list[Any]  # the labels in the order that people expect
    codes: Array

    @classmethod
    def of(cls, rows: Rows, declared: bool) -> Self:
        column, name = rows.treatment, rows.roles.treatment
        codes, found = pd.factorize(column)
        labels = pd.Index(found).astype(object).tolist()
        if not declared and not is_category(column) and len(labels) > MAX_NUMERIC_ARMS:
            raise InputError(
                f"Column {name!r} has {len(labels):,} numeric values, so it is a dose, and only "
                "arms are supported. Group it into arms, or set the treatment type to 'arms'."
            )
        if len(labels) > MAX_ARMS:
            raise InputError(
                f"Column {name!r} has {len(labels):,} arms, and the limit is {MAX_ARMS}. "
                "Merge similar arms."
            )
        if len(labels) == 1:
            raise InputError(
                f"Column {name!r} has only one arm, {labels[0]!r}. "
                "Add rows with another treatment to compare it with."
            )
        check_one_spelling(labels, name)
        ranks = pd.factorize(found, sort=True)[0]
        arms = cls(name, labels, [labels[k] for k in np.argsort(ranks)], codes)
        arms._check_sizes(rows)
        return arms

    def __len__(self) -> int:
        return len(self.labels)

    def code(self, label: Any) -> int:
        if isinstance(label, Mapping) and list(label) == [self.name]:
            label = label[self.name]
        elif isinstance(label, list | tuple) and len(label) == 1:
            label = label[0]
        if isinstance(label, Hashable) and label in self.labels:
            return self.labels.index(label)
        hint = suggestion(label, self.shown)
        if hint.endswith("?"):
            hint += f" Its arms are {listing(self.shown)}."
        raise InputError(f"Column {self.name!r} has no arm {label!r}. {hint}")

    def columns(self, codes: Array) -> Array:
        """The indicators that a model is given."""
        return (codes[:, None] == np.arange(len(self))).astype(float)

    def _check_sizes(self, rows: Rows) -> None:
        for code, label in enumerate(self.labels):
            units = rows.units[(self.codes == code) & rows.observed]
            if len(units) < MIN_ARM_ROWS:
                have, need = f"{len(units)} rows with an outcome", MIN_ARM_ROWS
            elif len(np.unique(units)) < MIN_ARM_CLUSTERS:
                have = f"{len(np.unique(units))} clusters of {rows.roles.cluster!r}"
                need = MIN_ARM_CLUSTERS
            else:
                continue
            raise InputError(
                f"Arm {label!r} of column {self.name!r} has only {have}, and every arm needs at "
                f"least {need}. Merge it with a similar arm, or remove its rows."
            )
