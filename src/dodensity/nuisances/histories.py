"""Which statistics of a study's histories its models are given.

One is kept if it clearly predicts the treatment or an outcome beyond the columns themselves. That
is double selection (Belloni, Chernozhukov and Hansen 2014): what is left out is weak in both, so
the bias from it is a product of two small terms. With so few candidates and so strict a test, the
choice hardly overfits, and it is not cross-fitted.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.special import fdtri

from dodensity.arrays import Array
from dodensity.data.histories import History, find_histories
from dodensity.data.rows import Rows
from dodensity.data.trajectories import STATISTICS
from dodensity.learners import GAUSSIAN, Design, TrainingSet, fit_smooth
from dodensity.learners.basis import evaluate
from dodensity.models.scaling import Scaling
from dodensity.threads import single_threaded

_FALSE_ALARMS = 0.01  # the chance that a target admits any statistic that is only noise
_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 10_000, 1000, 2_000_000
_MAX_HISTORIES = 50  # the longest are screened
_MAX_ADMITTED = 8  # by one target
_UNPENALISED = 1e3  # a standardised column times this is hardly shrunk


def with_histories(rows: Rows, is_randomised: bool, seed: int) -> Rows:
    """The rows with the statistics that pass the screen, if any."""
    encoder = rows.encoder
    names = {j: name for j, name in enumerate(encoder.names) if j not in encoder.levels}
    most = np.clip(_MAX_CELLS // (len(encoder.owners()) + 1), _MIN_ROWS, _MAX_ROWS)
    index = np.sort(np.random.default_rng([seed, 11]).permutation(len(rows))[:most])
    found = find_histories(names, rows.confounders[index])
    if not (histories := sorted(found, key=lambda own: -len(own.positions))[:_MAX_HISTORIES]):
        return rows
    with single_threaded():
        kept = tuple(_screened(histories, rows.take(index), is_randomised))
    if not kept:
        return rows
    schema = replace(rows.schema, encoder=replace(encoder, histories=kept))
    return schema.read(rows.frame, rows.design_weights)


def _screened(histories: list[History], rows: Rows, is_randomised: bool) -> Iterator[History]:
    """Each history that has any statistic left. A statistic is tried as a line and as a square."""
    lines = _standardised(np.hstack([own.summaries(rows.confounders) for own in histories]))
    candidates = np.hstack([lines, _standardised(lines**2)])
    X, first = _standardised(rows.own_design()), len(rows.treatment.design_columns)
    treatment = TrainingSet(X[:, first:], np.ones(len(rows)), rows.subunits)
    outcome = replace(treatment, X=X, treatment_columns=rows.treatment.design_columns)
    is_kept = np.zeros(candidates.shape[1], bool)
    if not is_randomised:
        for target in X.T[int(len(rows.treatment.arms) == 2) : first]:  # two arms mirror each other
            is_kept[_clear_predictors(treatment, target, candidates)] = True
    seen = rows.observed
    for target in _standardised(rows.outcomes[seen]).T if seen.any() else ():
        is_kept[_clear_predictors(outcome.take(seen), target, candidates[seen])] = True
    by_history = np.logical_or(*is_kept.reshape(2, len(histories), -1))
    for history, own in zip(histories, by_history, strict=True):
        if own.any():
            yield replace(history, statistics=tuple(compress(STATISTICS, own)))


def _clear_predictors(sample: TrainingSet, target: Array, candidates: Array) -> list[int]:
    """The candidates that add to the columns' lines, and also to what the smooth learner finds.

    Among unrelated columns, a spread or a peak can stand in for one column's curve. The second
    test sees through that, and is made only if the first, which is much quicker, finds anything.
    """
    free = np.c_[np.ones(len(target)), sample.X[:, sample.treatment_columns]]
    if not _forward(sample, free, target, candidates):
        return []
    smooth = fit_smooth(Design.of(sample, target), target, GAUSSIAN)[0]
    terms = evaluate(smooth.selected, smooth.basis.atoms(sample.X)).T
    return _forward(sample, terms, target, candidates)


def _forward(sample: TrainingSet, free: Array, target: Array, candidates: Array) -> list[int]:
    """Forward selection by score tests, given the `free` terms and a ridge fit on the columns.

    The ridge's prior is that the columns explain about half the variance. In a wide table it
    leaves much of a slope that all columns share, which their level can then take up.
    """
    given = np.c_[_UNPENALISED * free, sample.X] / np.sqrt(sample.X.shape[1])
    both = np.c_[candidates, target]
    left, admitted = _ridge_residuals(given, both), list[int]()
    degrees = max(len(np.unique(sample.units)) - 1, 1)
    threshold = fdtri(1, degrees, 1 - _FALSE_ALARMS / candidates.shape[1])
    while len(admitted) < _MAX_ADMITTED:
        scores, variances = left[:, -1] @ both, np.einsum("ij,ij->j", both, left)
        noise = max(variances[-1] / max(len(target) - free.shape[1], 1), 1e-6)
        z2 = scores[:-1] ** 2 / np.maximum(variances[:-1], 1e-6 * len(target)) / noise
        # Rounded, so that floating-point noise cannot reorder equivalent candidates.
        order = np.argsort(-z2.round(4), kind="stable")[: (z2 > threshold).sum()]
        robust = (k for k in order if _z2(left[:, k] * left[:, -1], sample.units) > threshold)
        if (best := next(robust, None)) is None:
            break
        admitted.append(int(best))
        left = left - np.outer(left[:, best], both[:, best] @ left / variances[best])
    return admitted


def _z2(scores: Array, units: Array) -> float:
    """Of the scores' sum, with a variance that allows for clusters and for outliers."""
    by_unit = np.bincount(units, scores - scores.mean())
    return float(scores.sum() ** 2 / max(by_unit @ by_unit, scores @ scores, 1e-300))


def _ridge_residuals(X: Array, targets: Array) -> Array:
    """Under a penalty of 1, from the smaller of the two systems that give them."""
    if X.shape[1] > len(X):
        return np.linalg.solve(X @ X.T + np.eye(len(X)), targets)
    return targets - X @ np.linalg.solve(X.T @ X + np.eye(X.shape[1]), X.T @ targets)


def _standardised(X: Array) -> Array:
    return Scaling.of(X)(X).astype(float)
