"""LightGBM (Ke and others, 2017), set up to give the same trees on every run."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.learners.basis import association

try:
    import lightgbm
except OSError as error:
    raise ImportError(
        "LightGBM could not load the system's OpenMP library. Install it with "
        "`brew install libomp` on macOS, or `apt install libgomp1` on Debian and Ubuntu."
    ) from error

__all__ = ["boost", "lightgbm", "raw_scores", "screened", "tree_settings"]

_MANY_COLUMNS, _SCREENED_COLUMNS = 200, 60
_MAX_ROUNDS, _FIRST_PATIENCE = 400, 3


def screened(columns: Array, target: Array, training: Array, kept: Iterable[int]) -> Array:
    """The columns of a wide table that trees get: the `kept`, and those most related to the target.

    This is marginal screening (Fan and Lv, 2008). `columns` is columns x rows. Only the training
    rows choose, so that the others can still validate.
    """
    if len(columns) <= _MANY_COLUMNS:
        return np.arange(len(columns))
    ranked = np.argsort(-association(columns.compress(training, axis=1), target[None, training]))
    return np.unique([*ranked[:_SCREENED_COLUMNS], *kept])


def boost(
    settings: dict[str, Any],
    training: lightgbm.Dataset,
    validation: lightgbm.Dataset,
    gain: Callable[[Array], float],
    least_gain: float,
    patience: int,
    objective: Callable[[Array, Any], tuple[Array, Array]] | None = None,
) -> tuple[lightgbm.Booster, Array] | None:
    """The booster at its best round, and its predictions of the validation rows, if any helps.

    It stops once `patience` rounds have not added `least_gain` to the gain of those. An
    `objective` gives each row's gradient and curvature, in place of the one that settings name.
    """
    booster = lightgbm.Booster(settings, training).add_valid(validation, "")
    best_round, best_gain, best_scores, last_round, last_gain = 0, 0.0, None, 0, 0.0

    def record(scores: Array, _: Any) -> tuple[str, float, bool]:
        nonlocal best_round, best_gain, best_scores
        if (own := gain(scores)) > best_gain:
            best_round, best_gain, best_scores = round_, own, scores.copy()
        return "gain", own, True

    for round_ in range(1, _MAX_ROUNDS + 1):
        booster.update(fobj=objective)
        booster.eval_valid(record)
        if best_gain > last_gain + least_gain:
            last_round, last_gain = round_, best_gain
        if round_ - last_round >= (patience if best_round else _FIRST_PATIENCE):
            break
    if best_scores is None:
        return None
    booster.best_iteration = best_round
    return booster.free_dataset(), best_scores


def raw_scores(booster: lightgbm.Booster, features: Array) -> Array:
    """The trees' sum, before any link function and without the initial score."""
    return np.asarray(booster.predict(features, raw_score=True, num_threads=1))


def tree_settings(rng: Rng, **settings: Any) -> dict[str, Any]:
    return {
        "seed": int(rng.integers(2**31)),
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": 1,  # folds already run in parallel
        "verbosity": -1,
        "metric": "none",
        "max_bin": 63,
        "bin_construct_sample_cnt": 2000,
        "feature_pre_filter": False,
        **settings,
    }
