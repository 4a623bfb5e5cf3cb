"""The effects of a category's levels on some targets, which are NaN where unknown."""

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack
from scipy.sparse.linalg import lsmr
from scipy.special import chdtrc

from dodensity.arrays import Array, Rng, effective_size

_TOLERANCE, _MAX_STEPS = 1e-4, 60


def level_means(codes: Array, weights: Array, targets: Array) -> Array:
    """Levels x k, with 0 for a level that has no known target."""
    indicators = _indicators(codes[:, None]).T @ diags_array(weights)
    totals = indicators @ (1.0 * ~np.isnan(targets))
    return indicators @ np.nan_to_num(targets) / np.where(totals > 0, totals, 1)


def means_of_others(
    codes: Array, units: Array, weights: Array, target: Array, rng: Rng
) -> tuple[Array, Array]:
    """Each level's empirical Bayes mean; and for each row, that mean without the row's own unit.

    Within a level, the leave-one-out mean falls exactly as the row's target rises, and a flexible
    model would read the target off it. As a heuristic against that leak, noise of the size of its
    own standard error is added.
    """
    prior = 1 / max(variance_ratio(codes, weights, target)[0], 1e-6)
    weights, target = np.where(np.isnan(target), 0, weights), np.nan_to_num(target)
    means = np.bincount(codes, weights * target) / (np.bincount(codes, weights) + prior)
    sums, totals, squares = (
        np.bincount(codes, own)[codes] - np.bincount(units, own)[units]
        for own in (weights * target, weights, weights**2)
    )
    noise = np.average((target - means[codes]) ** 2, weights=weights)
    blur = np.sqrt(noise * np.maximum(squares, 0)) * rng.standard_normal(len(codes))
    return means, (sums + blur) / (totals + prior)


def variance_ratio(codes: Array, weights: Array, target: Array) -> tuple[float, float]:
    """The variance between levels over that within them, and its z against 0.

    These are the moment estimates of a one-way analysis of variance.
    """
    known = ~np.isnan(target)
    codes, weights, target = codes[known], weights[known], target[known]
    weights = weights / weights.mean()
    target = target - np.average(target, weights=weights)
    totals, squares = np.bincount(codes, weights), np.bincount(codes, weights**2)
    means = level_means(codes, weights, target[:, None])[:, 0]
    present = totals > 0
    noise = (squares[present] / totals[present]).sum()  # the part expected from sampling alone
    within = weights @ (target - means[codes]) ** 2 / max(len(target) - noise, 1) + 1e-12
    excess = totals @ means**2 / within - noise * (1 - 1 / present.sum())
    ratio = excess / max(len(target) - totals @ totals / len(target), 1)
    n_levels = effective_size(squares[present] / totals[present])
    return max(float(ratio), 0.0), float(excess / noise * np.sqrt(n_levels / 2))


def slopes_differ(codes: Array, weights: Array, cause: Array, target: Array) -> float:
    """The p-value of one slope of the target on the cause, against one for each level."""
    known = ~np.isnan(target)
    codes, weights, both = codes[known], weights[known], np.c_[cause, target][known]
    x, y = (both - level_means(codes, weights, both)[codes]).T
    variances = np.bincount(codes, (weights * x) ** 2)
    varies = variances > 1e-9 * np.mean(weights**2)
    n_slopes, n_within = varies.sum() - 1, len(y) - len(np.unique(codes)) - 1
    if n_slopes < 1 or n_within <= n_slopes:
        return 1.0
    y = y - x * (weights @ (x * y)) / (weights @ x**2)
    noise = np.average(y**2, weights=weights) * len(y) / n_within + 1e-12
    chi_squared = np.sum(np.bincount(codes, weights * x * y)[varies] ** 2 / variances[varies])
    return float(chdtrc(n_slopes, chi_squared / noise))


def additive_effects(codes: Array, weights: Array, target: Array, ratios: Array) -> Array:
    """Columns x levels: ridge regression on the levels of all columns of `codes` at once.

    `ratios` gives each column's `variance_ratio`, which is the inverse of its penalty.
    """
    weights = np.where(np.isnan(target), 0, weights / weights.mean())
    indicators, target = _indicators(codes), np.nan_to_num(target)
    target = target - np.average(target, weights=weights)
    penalties = np.repeat(1 / np.clip(ratios, 1e-12, 1e6), codes.max() + 1)
    # Columns of equal length make the solver converge in a few steps.
    scales = (weights @ indicators + penalties) ** -0.5
    rows = diags_array(np.sqrt(weights)) @ indicators
    system = vstack([rows, diags_array(np.sqrt(penalties))], "csr") @ diags_array(scales)
    wanted = np.r_[np.sqrt(weights) * target, np.zeros(len(penalties))]
    solution = lsmr(system, wanted, atol=_TOLERANCE, btol=_TOLERANCE, maxiter=_MAX_STEPS)[0]
    return (solution * scales).reshape(codes.shape[1], -1)


def summed_effects(effects: Array, codes: Array) -> Array:
    """Each row's sum of the `additive_effects` of its levels."""
    return effects[np.arange(len(effects)), codes].sum(1)


def cross_fitted_effects(
    codes: Array, weights: Array, target: Array, parts: Array
) -> tuple[Array, Array]:
    """Empirical Bayes `additive_effects`; and each row's sum of them, from the other parts."""
    ratios = np.array([variance_ratio(column, weights, target)[0] for column in codes.T])
    effects, values = [], np.zeros(len(codes))
    for is_held_out in (parts == part for part in np.unique(parts)):
        if np.isnan(target[~is_held_out]).all():  # as when a few clusters all fall in one part
            return np.zeros((codes.shape[1], codes.max() + 1)), np.zeros(len(codes))
        effects.append(additive_effects(codes, weights * ~is_held_out, target, ratios))
        values[is_held_out] = summed_effects(effects[-1], codes[is_held_out])
    return np.mean(effects, axis=0), values


def _indicators(codes: Array) -> csr_array:
    """Rows x (columns x levels), where every column has room for the largest code."""
    (n_rows, n_columns), n_levels = codes.shape, codes.max() + 1
    positions = (codes + n_levels * np.arange(n_columns)).ravel()
    starts = n_columns * np.arange(n_rows + 1)
    return csr_array((np.ones(codes.size), positions, starts), (n_rows, n_columns * n_levels))
