"""Propensities that the user knows, as in a trial."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array, effective_size
from dodensity.data.alignment import in_row_order
from dodensity.data.arms import Arms
from dodensity.data.checks import checked_numbers
from dodensity.data.rows import Rows
from dodensity.errors import InputError, listing

_DECISIVE_LOG_RATIO = 10.0  # of two likelihoods; a heuristic, far beyond sampling error
_FORMS = (
    "Pass a classifier with predict_proba, or known probabilities: a dict from each arm to a "
    "number or to one number per row. With two arms, a number, an array or a column name will do."
)


def is_known(propensity: Any) -> bool:
    """Whether `propensity=` gives probabilities, and not something to fit."""
    is_fitted = hasattr(propensity, "predict_proba") or hasattr(propensity, "cdf")
    return propensity is not None and not is_fitted


@dataclass(frozen=True)
class KnownPropensities:
    """Known propensities. A lone number, array or column is that of the later of two arms."""

    columns: list[Any]  # each is a number, one per row, or the name of the table's column
    order: list[int]  # the arms that they belong to
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Any, table: Any, rows: Rows) -> Self:
        """Checks what the user gave. A Series or a frame is matched to `table` by its index."""
        arms = rows.treatment.arms
        known = cls._in_rows(in_row_order(given, table, "propensity="), rows, arms)
        if (
            isinstance(given, pd.Series)
            and len(given) == rows.schema.counts.rows
            and given.notna().all()
        ):
            by_position = replace(known, columns=[given])
            if (
                by_position._own_log_likelihood(rows, arms)
                > known._own_log_likelihood(rows, arms) + _DECISIVE_LOG_RATIO
            ):
                raise InputError(
                    "propensity= fits the treatments by its position, but not by its index. Pass "
                    "`.to_numpy()` if it is in the table's order, or make it a column of the table."
                )
        known(rows)  # so that a fault shows before the fit
        return replace(known, columns=[_by_position(column, rows) for column in known.columns])

    @classmethod
    def _in_rows(cls, given: Any, rows: Rows, arms: Arms) -> Self:
        codes = arms.sorted_codes()
        labels = [arms.label(code) for code in codes]
        if isinstance(given, pd.DataFrame) and set(given.columns) == set(labels):
            given = dict(given.items())
        if isinstance(given, Mapping) and set(given) == set(labels):
            return cls([given[label] for label in labels], codes)
        columns = list(np.asarray(given).T) if np.ndim(given) == 2 else [given]
        if isinstance(given, Mapping) or len(arms) != max(len(columns), 2):
            raise InputError(f"propensity= must cover the arms {listing(labels)}. {_FORMS}")
        return cls(columns, codes)._in_right_order(rows, arms)

    def __call__(self, rows: Rows) -> Array:
        """Rows x arms."""
        arms, propensities = rows.treatment.arms, self._propensities(rows)
        impossible = propensities[np.arange(len(rows)), arms.codes] == 0
        if impossible.any():
            raise InputError(
                f"{_source(rows)} gives {impossible.sum():,} rows a propensity of 0 for the arm "
                "that they received. Check that it is the probability of "
                f"{arms.label(self.order[-1])!r}."
            )
        return propensities

    def _in_right_order(self, rows: Rows, arms: Arms) -> Self:
        """Settles which arm each unlabelled column belongs to, and refuses if they seem swapped.

        Numbers are sorted by size. If words have an order of their own besides the alphabet's, the
        one under which the treatments are likelier is taken.
        """

        def fit(order: list[int]) -> float:
            return replace(self, order=order)._own_log_likelihood(rows, arms)

        is_text = any(isinstance(label, str) for key in arms.keys for label in key)
        spell = str if is_text else lambda label: label
        order = sorted(self.order, key=lambda code: tuple(map(spell, arms.keys[code])))
        notes: tuple[str, ...] = ()
        if is_text and order != self.order:
            order = max(self.order, order, key=fit)
            named = listing(map(arms.label, order[-len(self.columns) :]))
            notes = (
                f"{_source(rows)} is taken as the propensity of {named}, which fits the data best.",
            )
        # Weights are normalised, so propensities that are the same for all rows cannot mislead.
        if len(arms) == 2 and np.ptp(self._propensities(rows), axis=0).any():
            shares = arms.shares(rows.weights)
            constant = _log_likelihood(np.tile(shares, (len(rows), 1)), rows, arms)
            if fit(order[::-1]) > max(fit(order) + _DECISIVE_LOG_RATIO, constant):
                other, later = map(arms.label, order)
                raise InputError(
                    f"{_source(rows)} is read as the propensity of {later!r}, but the rows with "
                    f"high values got {other!r}. Give 1 minus it, or a dict from each arm to its "
                    "probabilities."
                )
        return replace(self, order=order, notes=notes)

    def _own_log_likelihood(self, rows: Rows, arms: Arms) -> float:
        return _log_likelihood(self._propensities(rows), rows, arms)

    def _propensities(self, rows: Rows) -> Array:
        given = np.column_stack([_per_row(column, rows) for column in self.columns])
        given = given if self.columns[1:] else np.c_[1 - given, given]
        invalid = ~((given >= 0).all(1) & (np.abs(given.sum(1) - 1) <= 0.02))
        if invalid.any():
            raise InputError(
                f"{_source(rows)} is missing or impossible in {invalid.sum():,} rows. "
                "Give probabilities from 0 to 1 that add up to 1 over the arms."
            )
        return (given / given.sum(1, keepdims=True))[:, np.argsort(self.order)]


def _source(rows: Rows) -> str:
    return "propensity=" if rows.roles.propensity is None else f"Column {rows.roles.propensity!r}"


def _log_likelihood(propensities: Array, rows: Rows, arms: Arms) -> float:
    logs = np.log(np.maximum(propensities[np.arange(len(rows)), arms.codes], 1e-12))
    return float(np.average(logs, weights=rows.weights) * effective_size(rows.weights))


def _per_row(given: Any, rows: Rows) -> Array:
    """A value for each row, from one number or one for each row of the table or the population."""
    if (name := rows.roles.propensity) is not None:
        return checked_numbers(rows.columns([name])[name], "propensity")
    try:
        values, counts = np.asarray(given, dtype=float), rows.schema.counts
    except TypeError, ValueError:
        raise InputError(f"propensity= cannot be a {type(given).__name__}. {_FORMS}") from None
    if values.shape == (counts.rows,):
        return values[rows.positions]
    if values.shape and not values.shape == (len(rows),) == (counts.usable,):
        raise InputError(f"propensity= has shape {values.shape} for {counts.rows:,} rows. {_FORMS}")
    return np.broadcast_to(values, len(rows))


def _by_position(given: Any, rows: Rows) -> Any:
    """Values given for the population's rows alone, placed at their positions in the table."""
    if np.shape(given) != (len(rows),):
        return given
    values = np.full(rows.schema.counts.rows, np.nan)
    values[rows.positions] = _per_row(given, rows)
    return values
