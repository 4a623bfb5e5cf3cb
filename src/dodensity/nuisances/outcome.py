"""The outcome model, p(y | t, x)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dodensity.arrays import Array, chunks, rows_per_call
from dodensity.data.rows import Rows
from dodensity.engine.chunk import Chunk
from dodensity.engine.nuisance import Nuisance, Training
from dodensity.inference.grid import Grid
from dodensity.inference.skeleton import Skeleton
from dodensity.learners import TrainingSet
from dodensity.models.seeding import fit_density


@dataclass(frozen=True)
class OutcomeLaw(Nuisance):
    """There is none under `method="ipw"`."""

    stream = 0
    is_stored = False

    def fit(self, training: Training) -> Any:
        if training.settings.model is None:
            return None
        rows = training.rows
        train = training_set(rows, rows.own_design(), rows.treatment.design_columns).take(
            rows.observed
        )
        return fit_density(training.settings.model, train, rows.target[rows.observed], training.rng)


OUTCOME = OutcomeLaw()


def training_set(rows: Rows, X: Array, treatment_columns: tuple[int, ...] = ()) -> TrainingSet:
    return TrainingSet(X, rows.weights, rows.subunits, treatment_columns)


def outcome_models(chunk: Chunk) -> list[Any]:
    """Each fold's model of the chunk's outcome."""
    models = chunk.predictors(OUTCOME)
    return models if chunk.outcome is None else [model.marginal(chunk.outcome) for model in models]


def marginal_models(model: Any, rows: Rows) -> list[Any]:
    """One fold's model of each outcome."""
    return list(map(model.marginal, range(len(rows.supports)))) if rows.supports[1:] else [model]


def model_calls(chunk: Chunk, folds: Array, values_per_row: int) -> Iterator[tuple[Any, Array]]:
    """Each fold's model, with the positions in `folds` that it should be given at a time."""
    for fold, model in enumerate(outcome_models(chunk)):
        index = np.flatnonzero(np.maximum(folds, 0) == fold)
        for part in chunks(len(index), rows_per_call(values_per_row)):
            yield model, index[part]


def model_cdf(chunk: Chunk, folds: Array, X: Array, y: Array) -> Array:
    """Rows x values of y, each row by the model of the fold given for it. Without models, 0."""
    cdf = (np.empty if OUTCOME in chunk else np.zeros)((len(X), len(y)))
    for model, part in model_calls(chunk, folds, len(y)):
        cdf[part] = model.cdf(X.take(part, axis=0), y[None, :])
    return cdf


def grid_cdf(
    chunk: Chunk, folds: Array, X: Array, grid: Grid, skeleton: Skeleton | None = None
) -> Array:
    """Rows x cells, or a skeleton. What a model puts beyond the observed range goes to its end."""
    cdf = model_cdf(chunk, folds, X, grid.lasts[skeleton.cells] if skeleton else grid.lasts)
    cdf[:, -1] = 1
    return cdf


def prognostic_design(model: Any, rows: Rows) -> Array:
    """The confounders, and the terms in them that the outcome model found.

    The models behind the weights are given these, since imbalance in just what predicts the
    outcome is what causes bias (Hansen 2008).
    """
    confounders, treatment = rows.design(), rows.treatment
    if not hasattr(model, "prognostic"):
        return confounders
    X = treatment.design(confounders, 0, treatment.median_doses)
    return np.hstack([confounders, model.prognostic(X)])
