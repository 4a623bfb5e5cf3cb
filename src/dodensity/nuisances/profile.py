"""A few numbers for each row of a large table, from which its law at any dose can be predicted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dodensity.arrays import Array
from dodensity.data.rows import Rows
from dodensity.engine.chunk import Chunk
from dodensity.engine.nuisance import Nuisance, Training
from dodensity.engine.sampling import is_sampled
from dodensity.nuisances.outcome import OUTCOME, marginal_models

_DOSE_LEVELS = (0.07, 0.5, 0.93)
_OUTCOME_LEVELS = (0.001, 0.01, 0.05, 0.14, 0.27, 0.42, 0.58, 0.73, 0.86, 0.95, 0.99, 0.999)
_CERTAIN = 255  # a probability is held in one byte


@dataclass(frozen=True)
class Profile(Nuisance):
    """Rows x outcomes x values: the model's CDF at a few outcomes, under each of three doses.

    It only serves to reduce noise, so a coarse one biases nothing. A table that is its own sample
    has none.
    """

    stream = 6
    needs = (OUTCOME,)

    def fit(self, training: Training) -> Callable[[Rows], Array] | None:
        rows, treatment = training.all_folds, training.all_folds.treatment
        if OUTCOME not in training.fitted or not is_sampled(rows):
            return None
        arm = treatment.dosed_arms()[0]
        doses = np.quantile(treatment.doses_in(treatment.dosed_arms()), _DOSE_LEVELS)
        known = rows.outcomes[rows.typical(np.flatnonzero(rows.observed))]
        cuts = np.quantile(known, _OUTCOME_LEVELS, axis=0).T
        return partial(_profiles, training.fitted[OUTCOME], arm, doses, cuts)


PROFILE = Profile()


def outcome_profiles(chunk: Chunk) -> Array:
    """Rows x values, of the chunk's outcome."""
    return chunk[PROFILE][:, chunk.outcome or 0]


def tail_masses(profiles: Array) -> Array:
    """Each row's probability of an outcome beyond the outermost two, averaged over the doses."""
    cdfs = profiles.reshape(len(profiles), len(_DOSE_LEVELS), -1)
    return 1 - (cdfs[..., -1].mean(1) - cdfs[..., 0].mean(1)) / _CERTAIN


def _profiles(model: Any, arm: int, doses: Array, cuts: Array, rows: Rows) -> Array:
    confounders, cdfs = rows.design(), np.empty((len(rows), len(cuts), len(doses), cuts.shape[1]))
    for k, dose in enumerate(doses):
        X = rows.treatment.design(confounders, arm, (dose,))
        for j, own in enumerate(marginal_models(model, rows)):
            cdfs[:, j, k] = own.cdf(X, cuts[[j]])
    return (_CERTAIN * cdfs + 0.5).astype(np.uint8).reshape(len(rows), len(cuts), -1)
