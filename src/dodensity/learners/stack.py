"""The smooth learner, with gradient boosting (Friedman, 2001) on top where that clearly helps."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.learners.basis import Design, evaluate
from dodensity.learners.ensemble import Ensemble
from dodensity.learners.families import GAUSSIAN, Family
from dodensity.learners.selection import negligible_z2
from dodensity.learners.smooth import Smooth
from dodensity.learners.trees import boost, lightgbm, raw_scores, screened, tree_settings

_PARTS = 4
_MIN_ROWS = 100
# From here on one booster is steady enough. Residuals need more rows, or it would overfit them.
_MANY_ROWS, _MANY_LABELS = 10_000, 3000
_TABLED_ROWS = 900


@dataclass(frozen=True)
class Stack:
    smooth: Smooth
    boosters: list[lightgbm.Booster]
    columns: Array | None = None  # the linear atoms that they split on

    def predict(self, atoms: Array) -> Array:
        eta = self.smooth.predict(atoms)
        if not self.boosters:
            return eta
        features = _features(self.smooth, atoms, self.columns, eta)
        if len(eta) >= _TABLED_ROWS:  # only many rows repay the cost of building the tables
            return eta + self._ensemble.predict(features)
        return eta + np.mean([raw_scores(booster, features) for booster in self.boosters], axis=0)

    def at(self, X: Array) -> Array:
        return self.predict(self.smooth.basis.atoms(X, self.smooth.needed))

    @cached_property
    def _ensemble(self) -> Ensemble:
        return Ensemble.of(self.boosters)


def fit_stack(
    design: Design, target: Array, family: Family, smooth: Smooth, held_out: Array, rng: Rng
) -> tuple[Stack, Array]:
    """The stack, and a prediction for each training row that was made without it.

    Trees start from the smooth fit's leave-one-out predictions, so validation is fair without a
    refit. If they help on one part of the rows, a booster is grown without each part in turn.
    """
    sample = design.sample
    parts = sample.split(_PARTS, rng)
    if len(target) < _MIN_ROWS or parts.max() < _PARTS - 1 or not len(smooth.basis.columns):
        return Stack(smooth, []), held_out
    atoms = design.with_knots(smooth.basis.knots[len(design.basis.knots) :]).atoms
    linear, errors = atoms[: len(smooth.basis.columns)], family.newton(target, held_out)[0]
    used = [atom for term in smooth.selected for atom in term if atom < len(linear)]
    columns = screened(linear, errors, parts != 0, [*used, *smooth.basis.curves])
    features = _features(smooth, atoms, columns, smooth.predict(atoms))
    del atoms, linear
    weights = sample.weights / sample.weights.mean()
    settings = tree_settings(
        rng,
        objective=family.objective,
        learning_rate=0.15 if len(target) < _MANY_ROWS else 0.25,
        num_leaves=8 if len(target) < _MANY_ROWS else 24,
        min_data_in_leaf=10,
        lambda_l2=5.0,
    )

    def dataset(rows: Array, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        given = {"weight": weights[rows], "init_score": held_out[rows], "params": settings}
        return lightgbm.Dataset(features[rows], target[rows], reference, **given)

    held = parts == 0
    training, y, own_weights = dataset(~held), target[held], weights[held]
    validation, losses = dataset(held, training), own_weights * family.loss(y, held_out[held])

    def gains(predictions: Array) -> Array:
        return losses - own_weights * family.loss(y, family.link(predictions))

    # A gain in the loss is half that in the deviance. Trees gain slowly, so half of it will do.
    dispersion = family.dispersion(errors, weights, 0)
    least_gain = negligible_z2(len(target)) * dispersion / 2 * held.mean() / 2
    grow = partial(boost, settings, training, validation, lambda p: gains(p).sum(), least_gain)
    first = grow(8)
    if first is None or not is_significant_gain(gains(first[1]), sample.units[held]):
        return Stack(smooth, []), held_out
    if gains(first[1]).sum() > 0.2 * losses.sum():
        # A heuristic: so large a gain points to fine structure, which deeper trees can follow.
        settings |= {"num_leaves": 24, "min_data_in_leaf": 4, "lambda_l2": 2.0}
        first = grow(15) or first

    boosters, boosted = [first[0]], held_out.copy()
    if len(target) >= (_MANY_ROWS if family is GAUSSIAN else _MANY_LABELS):
        stack = Stack(smooth, boosters, columns)
        return stack, held_out + stack._ensemble.predict(features)
    for part in range(1, _PARTS):
        rows = dataset(parts != part, training)
        boosters.append(lightgbm.train(settings, rows, boosters[0].best_iteration))
    for part, booster in enumerate(boosters):
        boosted[parts == part] += raw_scores(booster, features[parts == part])
    return Stack(smooth, boosters, columns), boosted


def is_significant_gain(gains: Array, units: Array) -> bool:
    """Whether the held-out gain exceeds two cluster-robust standard errors.

    It is a heuristic against acting on noise, which would make results depend on the seed.
    """
    by_unit = np.bincount(units, gains - gains.mean())
    return bool(gains.sum() > 2 * np.sqrt(by_unit @ by_unit) + 1e-9)


def _features(smooth: Smooth, atoms: Array, columns: Array | None, eta: Array) -> Array:
    return np.vstack([atoms[columns], eta, evaluate(smooth.products, atoms)]).T.astype(np.float32)
