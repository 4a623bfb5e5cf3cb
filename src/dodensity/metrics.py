"""Scores for a fitted law or for estimated effects, against held-out data or a known truth."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

from dodensity.arrays import Array
from dodensity.errors import InputError

__all__ = ["cate_bias", "cate_rmse", "mean_log_likelihood", "region_coverage", "wasserstein"]

_MATCHED_POINTS = 2000
_DRAWS = 100_000


def mean_log_likelihood(law: Any, y: ArrayLike) -> float:
    """The mean log density of outcomes under a `Conditional` or a `JointDistribution`."""
    if not hasattr(law, "logpdf"):
        raise InputError("Pass a law that has logpdf, such as study.conditional(rows, t).")
    return float(np.mean(law.logpdf(y)))


def region_coverage(region: Any, y: ArrayLike) -> float:
    """The share of outcomes that a `Region` holds."""
    return float(np.mean(region.contains(y)))


def cate_rmse(estimated: ArrayLike, truth: ArrayLike) -> float:
    """The root mean squared error over rows and outcomes, also known as root-PEHE.

    >>> cate_rmse([1, 2], [4, 5])
    3.0
    """
    return float(np.sqrt(np.mean(_errors(estimated, truth) ** 2)))


def cate_bias(estimated: ArrayLike, truth: ArrayLike) -> float:
    """The mean of estimated minus true effects, over rows and outcomes."""
    return float(np.mean(_errors(estimated, truth)))


def wasserstein(first: Any, second: Any) -> float:
    """The 1-Wasserstein distance between two samples, or distributions that can be sampled.

    It is exact for one outcome. For several, it is the mean Euclidean distance in the best matching
    of equally many points, at most 2,000, from each. That exceeds the distance between the laws.
    """
    a, b = (_table(_draws(x) if hasattr(x, "context") else x) for x in (first, second))
    if a.shape[1] != b.shape[1]:
        raise InputError(f"The samples have {a.shape[1]} and {b.shape[1]} outcomes. Match them.")
    if a.shape[1] == 1:
        return float(wasserstein_distance(a[:, 0], b[:, 0]))
    rng, count = np.random.default_rng(0), min(len(a), len(b), _MATCHED_POINTS)
    costs = cdist(rng.permutation(a)[:count], rng.permutation(b)[:count])
    return float(costs[linear_sum_assignment(costs)].mean())


def _draws(law: Any) -> Array:
    return law.sample(_MATCHED_POINTS if hasattr(law, "outcomes") else _DRAWS)


def _table(values: ArrayLike) -> Array:
    array = np.asarray(values, dtype=float)
    if array.ndim not in (1, 2) or not array.size or not np.isfinite(array).all():
        raise InputError("Pass finite values, as rows or as rows x outcomes.")
    return array.reshape(len(array), -1)


def _errors(estimated: ArrayLike, truth: ArrayLike) -> Array:
    ours = _table(estimated)
    is_shared = np.shape(truth) in ((), ours.shape[1:]) and np.shape(truth) != (len(ours),)
    true = _table(np.full(ours.shape, truth) if is_shared else truth)
    if ours.shape != true.shape:
        raise InputError(f"The effects have shapes {ours.shape} and {true.shape}. Match them.")
    return ours - true
