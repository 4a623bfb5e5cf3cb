"""Which rows each model is trained on, and which it scores."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from scipy.optimize import brentq, linear_sum_assignment

from dodensity.arrays import Array, Rng, chunks
from dodensity.data.rows import Rows
from dodensity.errors import InputError
from dodensity.treatments.treatment import Treatment

MAX_TRAINING_ROWS = 50_000
_MAX_BALANCED_ROWS = 20_000  # with more, chance balances the folds well enough
_MAX_BALANCED_COLUMNS = 60


@dataclass(frozen=True)
class Fold:
    training: Array
    inflation: Array  # how many rows each training row stands for, when their number is capped
    scored: Array


def make_folds(folds: float, rows: Rows, treatment: Treatment, rng: Rng) -> list[Fold]:
    """A count gives cross-fitting; a fraction trains on that share and scores the rest.

    Units stay whole. Those of each stratum are dealt out in turn, so that every fold gets its
    share of a rare arm. Folds are also balanced on the confounders, never on the outcome: all
    training sets then give nearly the same propensity, and the seed matters less.
    """
    units, strata = rows.units, 2 * treatment.arms.codes + rows.observed
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    unit_strata = np.full(units.max() + 1, len(rarity))
    np.minimum.at(unit_strata, units, rarity[strata])
    order = rng.random(len(unit_strata))
    if treatment.n_doses == 1:  # a tenth of the doses at a time, so that every fold has them all
        doses = np.bincount(units, treatment.doses[:, 0]) / np.bincount(units)
        order += np.searchsorted(np.quantile(doses, np.arange(1, 10) / 10), doses)
    turns = np.argsort(np.lexsort((order, unit_strata)))[units]
    if isinstance(folds, Integral) and folds >= 2:
        count = min(int(folds), len(unit_strata))
        parts = turns % count
        if len(units) <= _MAX_BALANCED_ROWS and rows.roles.confounders:
            parts = _balanced(
                turns,
                count,
                _profiles(strata, np.c_[treatment.doses, rows.design(np.arange(len(rows)))]),
            )
        held = [parts == k for k in range(count)]
    elif isinstance(folds, Real) and 0 < folds < 1:
        held = [np.floor((turns + 1) * folds) == np.floor(turns * folds)]
    else:
        raise InputError(
            f"folds={folds!r} is not valid. Give a whole number of at least 2, or a fraction "
            "between 0 and 1 to train on."
        )
    return [Fold(*_capped(np.flatnonzero(~h), strata, rng), np.flatnonzero(h)) for h in held]


def _profiles(strata: Array, confounders: Array) -> Array:
    """Rows x features: the confounders and their squares, standardised within each stratum."""
    X = confounders[:, :_MAX_BALANCED_COLUMNS]
    X = np.clip((X - X.mean(0)) / np.maximum(X.std(0), 1e-300), -4, 4)
    X = np.hstack([X, X**2 / 2])
    for stratum in np.unique(strata):
        X[strata == stratum] -= X[strata == stratum].mean(0)
    return X


def _balanced(turns: Array, count: int, profiles: Array) -> Array:
    """Deals each round of `count` units so as to keep the folds' totals most alike."""
    by_turn = np.zeros((turns.max() + 1, profiles.shape[1]))
    np.add.at(by_turn, turns, profiles)
    totals, parts = np.zeros((count, profiles.shape[1])), np.empty(len(by_turn), int)
    for round_ in chunks(len(by_turn), count):
        parts[round_] = linear_sum_assignment(by_turn[round_] @ totals.T)[1]
        totals[parts[round_]] += by_turn[round_]
    return parts[turns]


def _capped(training: Array, strata: Array, rng: Rng) -> tuple[Array, Array]:
    """Thins the largest strata until the rows fit under the cap."""
    if len(training) <= MAX_TRAINING_ROWS:
        return training, np.ones(len(training))
    sizes = np.bincount(strata[training])
    most = brentq(lambda m: np.minimum(sizes, m).sum() - MAX_TRAINING_ROWS, 0, sizes.max())
    inflation = np.maximum(sizes / most, 1)[strata[training]]
    kept = rng.random(len(training)) * inflation < 1
    return training[kept], inflation[kept]
