"""Which rows each model is trained on, and which it scores."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from scipy.optimize import linear_sum_assignment

from dodensity.arrays import Array, Rng, chunks
from dodensity.data.rows import Rows
from dodensity.errors import InputError

_FOUR_FOLD_ROWS, _THREE_FOLD_ROWS = 3000, 12_000
_FOUR_FOLD_ROWS_PER_COLUMN = 200
_MAX_BALANCED_ROWS = 20_000  # with more, a random split balances the folds well enough
_MAX_BALANCED_COLUMNS = 60


@dataclass(frozen=True)
class Folds:
    of_row: Array  # the fold that scores each row, or -1 if it only trains
    count: int

    def training(self, fold: int) -> Array:
        return np.flatnonzero(self.of_row != fold)


def make_folds(folds: float | None, rows: Rows, spread_by: Array | None, rng: Rng) -> Folds:
    """Stratified folds. A count gives cross-fitting; a fraction, one split that trains on it.

    Clusters stay whole, but sites are split, since every model should see each site. The units of
    each stratum are dealt out in turn, so that every fold gets its share of a rare arm, and of each
    decile of `spread_by`.

    As a heuristic, folds are also balanced on the confounders, though never on the outcome. All
    training sets then give nearly the same propensity, and the seed matters less.
    """
    folds = _default_count(rows) if folds is None else folds
    treatment = rows.treatment
    units, strata = rows.subunits, 2 * treatment.arms.codes + rows.observed
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    unit_strata = np.full(units.max() + 1, len(rarity))
    np.minimum.at(unit_strata, units, rarity[strata])
    order = rng.random(len(unit_strata))
    if spread_by is not None:
        means = np.bincount(units, spread_by) / np.bincount(units)
        order += np.searchsorted(np.quantile(means, np.arange(1, 10) / 10), means)
    turns = np.argsort(np.lexsort((order, unit_strata)))[units]
    if isinstance(folds, Integral) and folds >= 2:
        count = min(int(folds), len(unit_strata))
        parts = turns % count
        if len(units) <= _MAX_BALANCED_ROWS and rows.roles.confounders:
            parts = _balanced(
                turns, count, _balancing_features(strata, np.c_[treatment.doses, rows.design()])
            )
    elif isinstance(folds, Real) and 0 < folds < 1:
        count, parts = 1, np.floor(turns * folds) - np.floor((turns + 1) * folds)
    else:
        raise InputError(
            f"folds={folds!r} is not valid. Give a whole number of at least 2, or a fraction "
            "between 0 and 1 to train on."
        )
    made = Folds(parts.astype(np.int32), count)
    _check_arms_present(rows, made)
    return made


def _default_count(rows: Rows) -> int:
    """With more rows, a larger share of them adds little to a model, and each fold costs a fit."""
    n_units = np.inf if rows.schema.subcluster is None else rows.subunits.max() + 1
    n_rows = min(rows.design_weights.sum(), 100 * n_units)
    if n_rows > _THREE_FOLD_ROWS:
        return 2
    is_wide = n_rows <= _FOUR_FOLD_ROWS_PER_COLUMN * len(rows.encoder.owners())
    return 4 if is_wide or n_rows <= _FOUR_FOLD_ROWS else 3


def _check_arms_present(rows: Rows, folds: Folds) -> None:
    arms = rows.treatment.arms
    for index in [*map(folds.training, range(folds.count)), np.flatnonzero(folds.of_row >= 0)]:
        is_observed = rows.observed[index]
        codes = arms.codes[index][is_observed]
        sizes = np.bincount(codes, minlength=len(arms))
        for code in np.flatnonzero(sizes < 2).tolist():
            raise InputError(
                f"{arms.describe(code) if arms.levels else 'The outcome'} is too rare to be on "
                "both sides of every split. Use more folds, or merge rare arms with similar ones."
            )


def _balancing_features(strata: Array, confounders: Array) -> Array:
    """Rows x features: the standardised confounders and their squares, centred by stratum."""
    X = confounders[:, :_MAX_BALANCED_COLUMNS]
    X = np.clip((X - X.mean(0)) / np.maximum(X.std(0), 1e-300), -4, 4)
    X = np.hstack([X, X**2 / 2])
    for stratum in np.unique(strata):
        X[strata == stratum] -= X[strata == stratum].mean(0)
    return X


def _balanced(turns: Array, count: int, features: Array) -> Array:
    """Each row's fold. Each round of `count` units is assigned to even out the folds' totals."""
    by_turn = np.zeros((turns.max() + 1, features.shape[1]))
    np.add.at(by_turn, turns, features)
    totals, parts = np.zeros((count, features.shape[1])), np.empty(len(by_turn), int)
    for round_ in chunks(len(by_turn), count):
        parts[round_] = linear_sum_assignment(by_turn[round_] @ totals.T)[1]
        totals[parts[round_]] += by_turn[round_]
    return parts[turns]
