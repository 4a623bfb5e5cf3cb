"""Which of some candidate terms enter a model, by score tests (Rao, 1948)."""

import numpy as np

from dodensity.arrays import Array
from dodensity.learners.families import GAUSSIAN
from dodensity.learners.newton import Optimum, sums

_LEAST_NEW = 1e-4  # the share of a candidate's sum of squares that the model must leave
_ONE_ROW = 0.995  # a leverage above which the other rows say nothing of a term


def admit(optimum: Optimum, values: Array, thresholds: Array, most: int) -> tuple[list[int], float]:
    """The candidates that pass, each given the model and the earlier ones; and their total z^2.

    A candidate must pass with the model-based variance, and with the sandwich variance (White,
    1980), which keeps out terms that only fit outliers. A few far rows may also be a long tail that
    a term explains. So if it passes the first test twice over under squared loss, the sandwich
    uses the residuals that it leaves when each is predicted from the other rows (HC3).

    `values` is candidates x rows, and is overwritten.
    """
    roots = np.sqrt(optimum.weights * optimum.curvature).astype(np.float32)
    values *= roots
    floor = _LEAST_NEW * np.einsum("ij,ij->i", values, values) + 1e-12
    features = optimum.features * roots
    slopes = np.linalg.solve(optimum.gram + 1e-9 * np.eye(len(features)), features @ values.T)
    values -= slopes.T.astype(np.float32) @ features
    residuals = roots * (optimum.gradient / optimum.curvature).astype(np.float32)
    unweighted = (optimum.gradient / np.sqrt(optimum.curvature)).astype(np.float32)
    spread = values * unweighted
    scores = sums(values, residuals)
    model, sandwich = (values @ values.T).astype(float), (spread @ spread.T).astype(float)
    mixing = np.eye(len(values))  # what is left of each candidate, given those admitted

    admitted: list[int] = []
    total = 0.0
    while len(admitted) < most:
        variance = np.maximum(model.diagonal(), floor)
        z2 = scores**2 / variance / optimum.dispersion * (variance > floor)
        robust = scores**2 / np.maximum(sandwich.diagonal(), 1e-20)
        doubtful = (z2 > 2 * thresholds) & (robust <= thresholds)
        if optimum.family is GAUSSIAN and doubtful.any():
            own = mixing[doubtful].astype(np.float32) @ values
            fits, leverages = own * (scores / variance)[doubtful, None], own**2
            leverages /= variance[doubtful, None]
            errors = (residuals - fits) / (1 - np.minimum(leverages, _ONE_ROW))
            left_out = own * np.where(leverages < _ONE_ROW, errors, residuals)
            robust[doubtful] = scores[doubtful] ** 2 / (left_out**2 @ (1 / optimum.weights) + 1e-20)
        passes = np.minimum(z2, robust) > thresholds
        if not passes.any():
            break
        # Rounded, so that floating-point noise cannot reorder equivalent candidates.
        best = int(np.argmax(np.round(np.log(z2 / thresholds + 1), 3) * passes))
        admitted.append(best)
        total += z2[best]
        residuals -= (mixing[best] * scores[best] / variance[best]).astype(np.float32) @ values
        sweep = np.eye(len(scores))
        sweep[:, best] -= model[:, best] / model[best, best]
        scores, mixing = sweep @ scores, sweep @ mixing
        model, sandwich = sweep @ model @ sweep.T, sweep @ sandwich @ sweep.T
    return admitted, total
