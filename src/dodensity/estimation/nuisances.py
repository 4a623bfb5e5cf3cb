"""Cross-fitting: each row's outcome model and chances come from other rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from dodensity.arrays import Array, Rng, chunks
from dodensity.data.rows import Rows
from dodensity.errors import InputError
from dodensity.estimation.fold_fit import FoldFit, Learners, marginal_of
from dodensity.estimation.folds import Fold
from dodensity.models import MCD, DensityModel
from dodensity.models.learners import Classes
from dodensity.threads import parallel_map
from dodensity.treatments.arms import Arms
from dodensity.treatments.chances import Chances, Probe
from dodensity.treatments.dose_ratio import DoseBins, stabilised
from dodensity.treatments.propensity import known_propensities, recalibrated
from dodensity.treatments.treatment import Treatment

_PROBED_ROWS = 400


@dataclass(frozen=True)
class Nuisances:
    """Per fold, the rows it scores and its outcome model; per row, the chances and ranks."""

    scored: list[Array]
    models: list[DensityModel | None]
    chances: Chances
    probe: Probe
    ranks: Array
    notes: list[str]

    def marginal(self, j: int) -> Self:
        """For one of several outcomes."""
        models = [marginal_of(model, j) for model in self.models]
        return replace(self, models=models, ranks=self.ranks[:, 2 * j : 2 * j + 2])

    def model_cdf(self, folds: Array, X: Array, y: Array) -> Array:
        """Rows x values of y, each row by the model of the fold given for it."""
        cdf = np.zeros((len(X), len(y)))
        for fold in np.unique(folds):
            if (model := self.models[fold]) is not None:
                cdf[folds == fold] = model.cdf(X[folds == fold], y[None, :])
        return cdf

    @cached_property
    def folds(self) -> Array:
        """The fold that scores each row."""
        folds = np.zeros(len(self.ranks), np.int32)
        for fold, index in enumerate(self.scored):
            folds[index] = fold
        return folds


def fit_nuisances(
    rows: Rows,
    treatment: Treatment,
    folds: list[Fold],
    model: DensityModel | None,
    propensity: Any,
    rng: Rng,
    n_jobs: int | None,
    on_fold: Callable[[], None],
) -> Nuisances:
    _check_arms_present(rows, treatment.arms, folds)
    learners, known = _plan(rows, treatment, model, propensity)

    def fit_fold(task: tuple[Fold, Rng]) -> tuple[FoldFit, Array, Array, Array]:
        fold, fold_rng = task
        fitted = FoldFit.fit(rows, treatment, fold, learners, fold_rng)
        # A single split scores only some rows, but overlap is judged on all of them.
        index = fold.scored if len(folds) > 1 else np.arange(len(rows))
        parts = [index[part] for part in chunks(len(index), 8192)]
        chances = np.concatenate([fitted.chances(part) for part in parts])
        return fitted, index, chances, np.concatenate([fitted.ranks(part) for part in parts])

    results = []
    for result in parallel_map(fit_fold, zip(folds, rng.spawn(len(folds)), strict=True), n_jobs):
        results.append(result)
        on_fold()
    fits, indices, fold_chances, fold_ranks = zip(*results, strict=True)
    order = np.argsort(np.concatenate(indices))
    own, ranks = np.concatenate(fold_chances)[order], np.concatenate(fold_ranks)[order]

    probes = [fold.scored[:: -(-len(rows) // _PROBED_ROWS)] for fold in folds]
    rivals = np.concatenate([fits[k - 1].chances(probe) for k, probe in enumerate(probes)])
    probed = np.concatenate(probes)
    # Two folds' models share most of their rows, so each errs by more than they differ.
    scale = len(rows) / len(probed) * (len(folds) - 1) / 2
    # With about as many columns as rows, all folds also shrink alike, which no gap shows.
    scale *= np.sqrt(1 + rows.design(probed[:1]).shape[1] / len(rows))

    notes: list[str] = []
    if known is not None:
        own[:, :, 0], rivals[:, :, 0] = known, known[probed]
    elif learners.arms is not Classes:
        own[:, :, 0], notes = recalibrated(own[:, :, 0], rows, treatment.arms)

    def chances_of(table: Array) -> Chances:
        ratios = stabilised(table[:, :, 2:], np.average(own[:, :, 2:], 0, rows.weights))
        return Chances(table[:, :, 0].copy(), table[:, :, 1].copy(), ratios, learners.bins)

    probe = Probe(probed, scale, chances_of(rivals))
    scored, models = [fold.scored for fold in folds], [fit.model for fit in fits]
    return Nuisances(scored, models, chances_of(own), probe, ranks, notes)


def _plan(
    rows: Rows, treatment: Treatment, model: DensityModel | None, propensity: Any
) -> tuple[Learners, Array | None]:
    """What each fold must learn, and the arms' chances if they need no learning."""
    arms = treatment.arms
    is_classifier, is_model = hasattr(propensity, "predict_proba"), hasattr(propensity, "cdf")
    is_known = propensity is not None and not (is_classifier or is_model)
    has_dose, has_arms = treatment.n_doses == 1, len(arms) > 1
    if (
        (is_known and len(arms.levels) <= treatment.zero_is_an_arm)
        or (is_model and not has_dose)
        or (is_classifier and not (has_dose or has_arms))
    ):
        raise InputError(
            "This propensity= does not suit the treatment. Arms take a classifier or known "
            "probabilities, one dose takes a classifier or a density model, and several take none."
        )
    known, arm_learner, dose_learner, bins = None, None, None, None
    if is_known:
        known = known_propensities(propensity, rows, arms)
    elif has_arms and rows.roles.confounders:
        arm_learner = propensity if is_classifier else Classes
    else:
        known = np.tile(np.bincount(arms.codes, rows.weights) / rows.weights.sum(), (len(rows), 1))
    if has_dose and rows.roles.confounders:
        dose_learner = propensity if is_classifier or is_model else MCD()
        doses = treatment.doses[np.isin(arms.codes, treatment.dosed_arms()), 0]
        bins = DoseBins.of(doses, dose_learner)
    return Learners(model, arm_learner, dose_learner, bins), known


def _check_arms_present(rows: Rows, arms: Arms, folds: list[Fold]) -> None:
    sides = [fold.training for fold in folds] + [np.concatenate([fold.scored for fold in folds])]
    for index in sides:
        sizes = np.bincount(arms.codes[index[rows.observed[index]]], minlength=len(arms))
        for code in np.flatnonzero(sizes < 2).tolist():
            raise InputError(
                f"{arms.describe(code) if arms.levels else 'The outcome'} is too rare to be on "
                "both sides of every split. Use more folds, or merge rare arms with similar ones."
            )
