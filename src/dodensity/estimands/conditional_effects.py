"""Conditional average treatment effects: the outcome models', refitted and then corrected.

Effects on individuals have no intervals, so they need no cross-fitting. The folds' models are first
averaged with one regression on all rows. A second stage then blends three regressions. Each is
given a row's expected outcome under a few reference treatments, the anchors, so that an arm with
few rows can borrow from one with many.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from dodensity.arrays import Array, Rng, chunks
from dodensity.data.support import Support
from dodensity.data.treatment import Treatment
from dodensity.engine.chunk import Chunk, Sample
from dodensity.interventions.assignment import Assignment
from dodensity.interventions.per_row import Assigned
from dodensity.interventions.weighting import joint_propensities
from dodensity.learners import GAUSSIAN, Design, Stack, TrainingSet, fit_smooth, fit_stack
from dodensity.nuisances.dose import dose_ratio
from dodensity.nuisances.outcome import outcome_models
from dodensity.results.pooled import model_mean
from dodensity.threads import parallel_map

_MAX_ROWS = 20_000
_MAX_ANCHORS = 4
_MAX_WEIGHT = 10.0  # at which stabilised weights are clipped
_MIN_CHI_SQUARED = 4.0  # that a blend's test statistic must exceed before any of it is used


@dataclass(frozen=True)
class Stage:
    """A regression on the first `n_columns` of (treatment, expected outcomes, confounders)."""

    stack: Stack
    n_columns: int
    centre: float
    scale: float
    limits: tuple[float, float]  # of the standardised target
    predicts_outcome: bool  # otherwise it predicts the models' error

    @classmethod
    def fit(
        cls, sample: TrainingSet, target: Array, n_columns: int, predicts_outcome: bool, rng: Rng
    ) -> tuple[Self, Array]:
        """The stage, and its held-out predictions."""
        sample = replace(sample, X=sample.X[:, :n_columns])
        centre, scale = target.mean(), target.std() or 1.0
        target = (target - centre) / scale
        design = Design.of(sample, target)
        smooth = fit_smooth(design, target, GAUSSIAN)
        stack, held_out = fit_stack(design, target, GAUSSIAN, *smooth, rng)
        limits = (target.min(), target.max())
        stage = cls(stack, n_columns, centre, scale, limits, predicts_outcome)
        return stage, centre + scale * np.clip(held_out, *limits)

    def predict(self, X: Array) -> Array:
        eta = self.stack.at(X[:, : self.n_columns])
        return self.centre + self.scale * np.clip(eta, *self.limits)

    def change(self, X: Array, means: Array) -> Array:
        """What this stage would add to the models' `means`."""
        return self.predict(X) - self.predicts_outcome * means


@dataclass(frozen=True)
class EffectModel:
    """The folds' outcome models, and the regressions that improve them, each with its share."""

    models: list[Any]  # of the folds
    support: Support
    anchors: Array  # a few treatments, as the first columns of a design
    refit: tuple[float, Stage] | None = None  # of the outcome, on the rows of all folds
    stages: Sequence[tuple[float, Stage]] = ()

    @classmethod
    def fit(cls, sample: Sample, n_jobs: int | None) -> Self:
        rows = sample.rows
        plugin = cls(outcome_models(sample), rows.support, _anchors(rows.treatment))
        if sample.settings.method == "plugin":
            return plugin
        rng = np.random.default_rng([sample.settings.seed, 5])
        index = np.sort(rng.permutation(np.flatnonzero(rows.observed & sample.scored))[:_MAX_ROWS])
        X, y, folds = rows.own_design(index), rows.outcome[index], sample.folds[index]
        train = TrainingSet(
            X, rows.weights[index], rows.subunits[index], rows.treatment.design_columns
        )
        held_out = plugin._by_fold(plugin._mean, X, folds)
        model, optimism = plugin._refitted(train, y, held_out, rng)
        both = model._by_fold(model._mean_and_columns, X, folds)
        means, columns = both[:, 0] - optimism, both[:, 1:]
        n_anchors, n_treatment = model.anchors.shape
        columns[:, n_treatment : n_treatment + n_anchors] -= optimism[:, None]
        weights = train.weights * _stabilised_weights(sample)[index]
        return model._corrected(replace(train, X=columns), weights, y, means, rng, n_jobs)

    def _refitted(
        self, train: TrainingSet, y: Array, held_out: Array, rng: Rng
    ) -> tuple[Self, Array]:
        """With the refit's best share, and what each row's own outcome adds to its prediction.

        The share is at most half, since leaving out a row after selection flatters the refit.
        """
        errors = _winsorised(y - held_out)
        refit, left_out = Stage.fit(train, held_out + errors, train.X.shape[1], True, rng)
        weighted = (left_out - held_out) * train.weights
        share = np.clip(weighted @ errors / (weighted @ (left_out - held_out) + 1e-300), 0, 0.5)
        model = replace(self, refit=(float(share), refit)) if share else self
        return model, share * (refit.predict(train.X) - left_out)

    def _corrected(
        self,
        plain: TrainingSet,
        weights: Array,
        y: Array,
        means: Array,
        rng: Rng,
        n_jobs: int | None,
    ) -> Self:
        """Regresses the outcome without and with the confounders, and then the models' errors.

        The last is inverse-propensity weighted, in the manner of the DR-learner (Kennedy 2023).
        """
        errors = _winsorised(y - means)
        # With these weights, a fit to the errors is the regression of the doubly robust scores.
        weighted = replace(plain, weights=weights)
        n_without_confounders = sum(self.anchors.shape)
        plans = [
            (plain, means + errors, n_without_confounders, True),
            (plain, means + errors, plain.X.shape[1], True),
            (weighted, errors, n_without_confounders, False),
        ]
        tasks = zip(plans, rng.spawn(len(plans)), strict=True)
        fits = list(parallel_map(lambda task: Stage.fit(*task[0], task[1]), tasks, n_jobs))
        changes = np.column_stack(
            [held_out - stage.predicts_outcome * means for stage, held_out in fits]
        )
        shares = _blend(changes, errors, weighted)
        stages = [(share, stage) for share, (stage, _) in zip(shares, fits, strict=True) if share]
        return replace(self, stages=stages)

    def means(self, asked: Sequence[Assigned], n_jobs: int | None) -> Array:
        """Treatments x rows of the expected outcome. All of `asked` are of the same rows."""
        n_treatment = self.anchors.shape[1]

        def of_rows(rows: slice) -> Array:
            designs = [own.design(rows) for own in asked]
            if not self.stages:
                return np.array([self._mean(self.models, X) for X in designs])
            columns = self._columns(self.models, designs[0])
            means = np.array([self._mean_given(self.models, X, columns) for X in designs])
            for X, own in zip(designs, means, strict=True):
                columns[:, :n_treatment] = X[:, :n_treatment]
                own += sum(share * stage.change(columns, own) for share, stage in self.stages)
            return means

        return np.hstack(list(parallel_map(of_rows, chunks(len(asked[0])), n_jobs)))

    def _by_fold(self, function: Callable[[list, Array], Array], X: Array, folds: Array) -> Array:
        """A function of models and rows, with each row given only the model that never saw it."""
        index = [np.flatnonzero(folds == fold) for fold in range(len(self.models))]
        parts = [
            function([model], X[own[rows]])
            for model, own in zip(self.models, index, strict=True)
            for rows in chunks(len(own))
        ]
        return np.concatenate(parts)[np.argsort(np.concatenate(index))]

    def _mean(self, models: list, X: Array) -> Array:
        """The expected outcome before the second stage, within the observed range."""
        each = [model_mean([model], X, self.support) for model in models]
        mean = np.clip(each, self.support.low, self.support.high).mean(0)
        return mean + self.refit[0] * self.refit[1].change(X, mean) if self.refit else mean

    def _columns(self, models: list, X: Array) -> Array:
        """The design `X`, with the expected outcomes under the anchors after its treatment."""
        own, confounders = np.hsplit(X, [self.anchors.shape[1]])
        moved = (np.c_[np.tile(anchor, (len(X), 1)), confounders] for anchor in self.anchors)
        return np.column_stack([own, *(self._mean(models, Z) for Z in moved), confounders])

    def _mean_given(self, models: list, X: Array, columns: Array) -> Array:
        """`_mean`, read from the same rows' `_columns` if each row's treatment is an anchor."""
        n_treatment = self.anchors.shape[1]
        is_at = (X[:, None, :n_treatment] == self.anchors).all(2)
        if not is_at.any(1).all():
            return self._mean(models, X)
        return columns[np.arange(len(X)), n_treatment + is_at.argmax(1)]

    def _mean_and_columns(self, models: list, X: Array) -> Array:
        columns = self._columns(models, X)
        return np.c_[self._mean_given(models, X, columns), columns]


def _anchors(treatment: Treatment) -> Array:
    """The commonest arms, at their middle doses; or low, middle and high doses of a lone arm."""
    codes = np.argsort(-np.bincount(treatment.arms.codes), kind="stable")[:_MAX_ANCHORS]
    levels = [0.5] if len(codes) > 1 else [0.15, 0.5, 0.85]
    return np.vstack(
        [
            treatment.design(np.empty((1, 0)), code, doses)
            for code in codes.tolist()
            for doses in _quantiles(treatment.doses_in([code]), levels)
        ]
    )


def _quantiles(doses: Array, levels: list[float]) -> Array:
    return np.sort(doses, axis=0)[(np.array(levels) * len(doses)).astype(int)]


def _winsorised(errors: Array) -> Array:
    """Clipped far out, as a heuristic, so that one outlier cannot steer least squares."""
    sizes = np.sort(np.abs(errors))
    limit = 3 * sizes[-max(3, len(sizes) // 2000)]
    return np.clip(errors, -limit, limit)


def _stabilised_weights(sample: Chunk) -> Array:
    """P(T) / P(T | x) at each row's own treatment (Robins, Hernan and Brumback 2000)."""
    treatment, codes = sample.rows.treatment, sample.rows.treatment.arms.codes
    propensities = joint_propensities(sample, Assignment(codes, ()))
    for code in treatment.dosed_arms():
        index = np.flatnonzero(codes == code)
        propensities[index] *= dose_ratio(sample, code, treatment.doses[index, 0], index)
    shares = treatment.arms.shares(sample.rows.design_weights)
    return np.minimum(shares[codes] / np.maximum(propensities, 1e-9), _MAX_WEIGHT)


def _blend(changes: Array, errors: Array, sample: TrainingSet) -> Array:
    """Each stage's share, by stacking with non-negative least squares (Breiman 1996).

    As a heuristic, the shares are shrunk by 1 - 4 / chi-squared, so that a good model is not spoilt
    by a correction that is only noise.
    """
    root = np.sqrt(sample.weights) / (errors.std() or 1.0)
    shares = nnls(changes * root[:, None], errors * root)[0]
    shares /= max(1, shares.sum())
    scores, left = root**2 * (changes @ shares), errors - changes @ shares
    by_unit = np.bincount(sample.units, scores * left)
    # The larger of two variances: the first alone would be 0 if one row were fitted exactly.
    chi_squared = (scores @ errors) ** 2 / max(
        by_unit @ by_unit, scores @ scores * left.var(), 1e-300
    )
    return shares * max(0, 1 - _MIN_CHI_SQUARED / max(chi_squared, 1e-9))
