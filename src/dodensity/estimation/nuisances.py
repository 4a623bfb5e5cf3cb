"""Cross-fitting: each row's outcome model and chances come from other rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dodensity.arrays import Array, Rng, chunks
from dodensity.data.rows import Rows
from dodensity.errors import InputError
from dodensity.estimation.folds import Fold
from dodensity.models import DensityModel
from dodensity.models.learners import Classes, Sample
from dodensity.models.seeding import seeded_clone
from dodensity.threads import parallel_map
from dodensity.treatments.arms import Arms
from dodensity.treatments.propensity import fit_classifier, known_propensities, recalibrated
from dodensity.treatments.weights import Chances

_PROBED_ROWS = 1000


@dataclass(frozen=True)
class Nuisances:
    """Per fold, the rows it scores and its outcome model; per row, the chances."""

    scored: list[Array]
    models: list[DensityModel | None]
    chances: Chances
    notes: list[str]


def with_treatment(confounders: Array, arms: Arms, codes: Array | int) -> Array:
    """What a model is given: the treatment's columns, then the confounders."""
    return np.hstack([arms.columns(np.broadcast_to(codes, len(confounders))), confounders])


def fit_nuisances(
    rows: Rows,
    arms: Arms,
    folds: list[Fold],
    model: DensityModel | None,
    propensity: Any,
    rng: Rng,
    n_jobs: int | None,
    on_fold: Callable[[], None],
) -> Nuisances:
    _check_arms_present(rows, arms, folds)
    classifier = propensity if hasattr(propensity, "predict_proba") else None
    known = None
    if propensity is not None and classifier is None:
        known = known_propensities(propensity, rows, arms)
    elif not rows.roles.confounders:
        shares = np.bincount(arms.codes, rows.weights) / rows.weights.sum()
        known = np.tile(shares, (len(rows), 1))

    def fit_fold(task: tuple[Fold, Rng]) -> tuple[_FoldFit, Array, Array]:
        fold, fold_rng = task
        fitted = _fit_fold(rows, arms, fold, model, classifier, known is None, fold_rng)
        # A single split scores only some rows, but overlap is judged on all of them.
        index = fold.scored if len(folds) > 1 else np.arange(len(rows))
        parts = [
            fitted.chances(rows.design(index[part]), arms) for part in chunks(len(index), 8192)
        ]
        return fitted, index, np.concatenate(parts, axis=1)

    fits, own = [], np.empty((2, len(rows), len(arms)))
    tasks = zip(folds, rng.spawn(len(folds)), strict=True)
    for fitted, index, fold_chances in parallel_map(fit_fold, tasks, n_jobs):
        fits.append(fitted)
        own[:, index] = fold_chances
        on_fold()

    rival, probed = own.copy(), np.zeros(len(rows))
    for k, fold in enumerate(folds):
        probe = fold.scored[:: -(-len(rows) // _PROBED_ROWS)]
        rival[:, probe] = fits[k - 1].chances(rows.design(probe), arms)
        # Two folds' models share most of their rows, so each errs by more than they differ.
        probed[probe] = len(fold.scored) / len(probe) * (len(folds) - 1) / 2

    notes: list[str] = []
    if known is not None:
        own[0] = rival[0] = known
    elif classifier is not None:
        own[0], notes = recalibrated(own[0], rows, arms)
    chances = Chances(own[0], own[1], rival[0], rival[1], probed)
    return Nuisances([fold.scored for fold in folds], [f.model for f in fits], chances, notes)


@dataclass(frozen=True)
class _FoldFit:
    model: DensityModel | None
    propensity: Any
    observation: Classes | None

    def chances(self, confounders: Array, arms: Arms) -> Array:
        """(propensities, chances of being observed) x rows x arms."""
        chances = np.ones((2, len(confounders), len(arms)))
        if isinstance(self.propensity, Classes) or self.observation:
            features = _with_prognosis(confounders, arms, self.model)
        if self.propensity is not None:
            own = isinstance(self.propensity, Classes)
            chances[0] = self.propensity.predict_proba(features if own else confounders)
        if self.observation:
            for code in range(len(arms)):
                treated = with_treatment(features, arms, code)
                chances[1, :, code] = self.observation.predict_proba(treated)[:, 1]
        return chances


def _fit_fold(
    rows: Rows,
    arms: Arms,
    fold: Fold,
    model: DensityModel | None,
    classifier: Any,
    learn_propensity: bool,
    rng: Rng,
) -> _FoldFit:
    index = fold.training
    confounders, codes, observed = rows.design(index), arms.codes[index], rows.observed[index]
    weights, units = rows.weights[index] * fold.inflation, rows.units[index]
    treatment_columns = tuple(range(arms.columns(codes[:1]).shape[1]))
    model_rng, propensity_rng, observation_rng = rng.spawn(3)
    if model is not None:
        model = seeded_clone(model, model_rng)
        model.fit(
            with_treatment(confounders[observed], arms, codes[observed]),
            rows.outcome[index][observed],
            sample_weight=weights[observed],
            groups=units[observed],
            treatment_columns=treatment_columns,
        )
    features = _with_prognosis(confounders, arms, model)
    propensity = observation = None
    if learn_propensity and classifier is not None:
        sample = Sample(confounders, weights, units)
        propensity = fit_classifier(classifier, sample, codes, propensity_rng)
    elif learn_propensity:
        propensity = Classes.fit(Sample(features, weights, units), codes, len(arms), propensity_rng)
    if not observed.all():
        sample = Sample(with_treatment(features, arms, codes), weights, units, treatment_columns)
        observation = Classes.fit(sample, observed.astype(int), 2, observation_rng)
    return _FoldFit(model, propensity, observation)


def _with_prognosis(confounders: Array, arms: Arms, model: Any) -> Array:
    """Adds what the outcome depends on, since imbalance in just that is what causes bias."""
    if not hasattr(model, "prognostic"):
        return confounders
    return np.hstack([confounders, model.prognostic(with_treatment(confounders, arms, 0))])


def _check_arms_present(rows: Rows, arms: Arms, folds: list[Fold]) -> None:
    sides = [fold.training for fold in folds] + [np.concatenate([fold.scored for fold in folds])]
    for index in sides:
        sizes = np.bincount(arms.codes[index[rows.observed[index]]], minlength=len(arms))
        for code in np.flatnonzero(sizes < 2):
            raise InputError(
                f"Arm {arms.labels[code]!r} of column {arms.name!r} is too rare to be on both "
                "sides of every split. Use more folds, merge it with a similar arm, or remove it."
            )
