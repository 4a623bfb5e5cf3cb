"""Confidence limits from bootstrap draws. Values are 1-D, and draws are draws x values.

A draw of NaN could be anything, so it counts against both limits.
"""

import numpy as np
from scipy.special import ndtri

from dodensity.arrays import Array
from dodensity.inference.allowances import small_sample_factor

Limits = tuple[Array, Array]


def spread(value: Array, draws: Array) -> Array:
    """The root mean squared distance of the draws from the value."""
    with np.errstate(invalid="ignore"):  # a ratio may be infinite
        return np.sqrt(np.mean((draws - value) ** 2, axis=0))


def standard_error(value: Array, draws: Array) -> Array:
    """The `spread`; or if unbounded draws make that infinite, the 95% interval's width / 3.92."""
    errors = spread(value, draws)
    if (is_unbounded := ~np.isfinite(errors)).any():
        low, high = percentile_interval(value[is_unbounded], draws[:, is_unbounded], 0.95)
        with np.errstate(invalid="ignore"):
            errors[is_unbounded] = (
                np.where(np.isfinite(value[is_unbounded]), high - low, np.inf) / 3.92
            )
    return errors


def normal_interval(value: Array, draws: Array, level: float) -> Limits:
    margin = ndtri((1 + level) / 2) * spread(value, draws)
    return value - margin, value + margin


def studentised_band(value: Array, draws: Array, level: float) -> Limits:
    """The sup-t band (Montiel Olea and Plagborg-Møller 2019)."""
    errors = spread(value, draws)
    worst = (np.abs(draws - value) / np.where(errors > 0, errors, np.inf)).max(1)
    margin = np.quantile(worst, level) * errors
    return value - margin, value + margin


def constant_band(value: Array, draws: Array, level: float, n_effective: float) -> Limits:
    """A band of the Kolmogorov-Smirnov type, for a CDF.

    The standard errors of probabilities near 0 and 1 are too noisy to divide by.
    """
    margin = np.quantile(np.abs(draws - value).max(1), level) * small_sample_factor(n_effective)
    return value - margin, value + margin


def percentile_interval(value: Array, draws: Array, level: float) -> Limits:
    """The percentile interval (Efron 1981). For a quantile, it inverts the CDF's interval."""
    return _envelope(value, draws, int(len(draws) * (1 - level) / 2))


def percentile_band(value: Array, draws: Array, level: float) -> Limits:
    """The narrowest equal-tailed envelope that holds the given share of whole draws.

    This is the rank band of Besag, Green, Higdon and Mengersen (1995). Ties are broken at random,
    so values whose draws jump between point masses count as independent comparisons. That errs on
    the wide side.
    """
    varying = draws.T[~(draws.max(0) <= draws.min(0))]
    rng, places = np.random.default_rng(0), np.arange(len(draws))
    depth, depths = np.full(len(draws), len(draws) // 2), np.minimum(places, places[::-1])
    for own in varying:
        order = own.argsort()
        if not (own[order[:-1]] < own[order[1:]]).all():
            shuffled = rng.permutation(len(own))
            order = shuffled[own[shuffled].argsort(kind="stable")]
        depth[order] = np.minimum(depth[order], depths)
    return _envelope(value, draws, int(np.quantile(depth, 1 - level)))


def _envelope(value: Array, draws: Array, excluded: int) -> Limits:
    """The limits that leave out so many draws on each side, widened to hold the value."""
    ordered = np.sort(draws, axis=0)  # which puts NaN last
    lowest = excluded - np.isnan(draws).sum(0)
    low = np.take_along_axis(ordered, np.maximum(lowest, 0)[None], 0)[0]
    low, high = np.where(lowest < 0, [[-np.inf], [np.inf]], [low, ordered[-1 - excluded]])
    return np.fmin(low, value), np.fmax(high, value)
