"""Confidence limits from bootstrap draws. Values are 1-D, and draws are draws x values."""

import numpy as np
from scipy.special import ndtri

from dodensity.arrays import Array

Limits = tuple[Array, Array]


def spread(value: Array, draws: Array) -> Array:
    return np.sqrt(np.mean((draws - value) ** 2, axis=0))


def normal_interval(value: Array, draws: Array, level: float) -> Limits:
    margin = ndtri((1 + level) / 2) * spread(value, draws)
    return value - margin, value + margin


def studentised_band(value: Array, draws: Array, level: float) -> Limits:
    errors = spread(value, draws)
    worst = (np.abs(draws - value) / np.where(errors > 0, errors, np.inf)).max(1)
    margin = np.quantile(worst, level) * errors
    return value - margin, value + margin


def constant_band(value: Array, draws: Array, level: float, n_effective: float) -> Limits:
    """For probabilities, whose standard errors near 0 and 1 are too noisy to divide by."""
    margin = np.quantile(np.abs(draws - value).max(1), level) * (1 + n_effective**-0.5)
    return value - margin, value + margin


def wilson_interval(value: Array, draws: Array, level: float, n_effective: float) -> Limits:
    """For one probability, on the number of rows that would give its standard error."""
    z2, binomial = ndtri((1 + level) / 2) ** 2, value * (1 - value)
    # Few events say little about their own variance, so the effective size takes over.
    prior = 2 / n_effective
    n = (binomial + prior) / (spread(value, draws) ** 2 + prior / n_effective)
    centre = (value + z2 / (2 * n)) / (1 + z2 / n)
    margin = np.sqrt(z2 * (binomial / n + z2 / (4 * n**2))) / (1 + z2 / n)
    return np.minimum(centre - margin, value), np.maximum(centre + margin, value)


def padded_interval(value: Array, draws: Array, level: float, n_effective: float) -> Limits:
    """For a difference of probabilities, as if each side had one more event."""
    margin = ndtri((1 + level) / 2) * np.hypot(spread(value, draws), 1 / n_effective)
    return value - margin, value + margin


def percentile_interval(value: Array, draws: Array, level: float) -> Limits:
    """For a quantile this inverts the CDF's interval, so it holds at a point mass too."""
    return _envelope(value, draws, int(len(draws) * (1 - level) / 2))


def percentile_band(value: Array, draws: Array, level: float) -> Limits:
    """The narrowest equal-tailed envelope that holds the given share of whole draws.

    Ties are broken at random, so values whose draws jump between point masses count as
    independent comparisons. That errs on the wide side.
    """
    varying = draws[:, np.ptp(draws, axis=0) > 0]
    ties = np.random.default_rng(0).random(varying.shape)
    ranks = np.lexsort((ties, varying), axis=0).argsort(0)
    depth = np.minimum(ranks, len(draws) - 1 - ranks).min(1, initial=len(draws) // 2)
    return _envelope(value, draws, int(np.quantile(depth, 1 - level)))


def _envelope(value: Array, draws: Array, excluded: int) -> Limits:
    ordered = np.sort(draws, axis=0)
    return np.minimum(ordered[excluded], value), np.maximum(ordered[-1 - excluded], value)
