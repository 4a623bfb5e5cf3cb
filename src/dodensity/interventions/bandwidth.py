"""The bandwidth of a dose's kernel: the narrower of two.

The correction cannot resolve anything finer than its kernel. One bandwidth follows any trend left
in the outcome model's errors, by cross-validation with undersmoothing. The other, a heuristic,
narrows as the model's own dose-response curve gets rougher, since the noise and shrinkage in that
roughness would otherwise escape the intervals.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dodensity.arrays import Array, thinned
from dodensity.engine.chunk import Chunk
from dodensity.interventions.assignment import Assignment
from dodensity.interventions.kernel import Kernel
from dodensity.interventions.weighting import joint_propensities
from dodensity.learners.curves import KNOT_LEVELS, choose_warp, warped
from dodensity.nuisances.dose import RANKS, dose_ratio, outcome_ranks
from dodensity.nuisances.outcome import outcome_models

_BANDWIDTHS = np.geomspace(1.45, 0.25, 12)  # times sd n^(-1/5); wider makes intervals too short
_UNDERSMOOTHING = 0.7  # intervals leave out smoothing bias, so it must be small beside the noise
# For level and spread. A heuristic: at 2, which is plain cross-validation, it too often fits noise.
_VARIANCE_PENALTIES = np.array([[3.2], [6]])
_HARMLESS_ROUGHNESS = 0.12  # in standard errors
_CELLS, _CURVE_STRIDE, _CURVE_ROWS = 400, 5, 30


def choose_kernel(sample: Chunk, code: int) -> Kernel:
    """For the arm `code`. An Epanechnikov kernel's radius is sqrt(5) standard deviations."""
    rows, treatment = sample.rows, sample.rows.treatment
    index = np.concatenate(list(sample.by_fold()))
    index = index[(treatment.arms.codes[index] == code) & rows.observed[index]]
    doses = treatment.doses[index, 0]
    warp, spread = _scale(doses)
    scaled = warped(doses, warp)
    low, high = np.quantile(scaled, [0.005, 0.995])
    if spread == 0 or low == high:
        return Kernel(None, np.ptp(treatment.doses) / 100)
    cells = np.clip((scaled - low) / (high - low) * _CELLS, 0, _CELLS - 1).astype(int)
    # Rows of one cluster at one dose count as one.
    pairs = np.unique(rows.units[index] * _CELLS + cells, return_inverse=True)[1]
    # The number of such pairs in the table: only those sampled once count by their design weight.
    n = np.where(np.bincount(pairs) == 1, np.bincount(pairs, rows.design_weights[index]), 1).sum()
    bandwidths = max(spread, (high - low) / 100) * n**-0.2 * _BANDWIDTHS
    widths = bandwidths / (high - low) * _CELLS

    of_arm = joint_propensities(sample, Assignment(code, ()))[index]
    propensities = of_arm * dose_ratio(sample, code, doses, index)
    weights = rows.weights[index] / np.maximum(propensities, 0.2 * np.median(propensities) + 1e-9)
    if RANKS not in sample:
        ranks = np.searchsorted(np.sort(rows.outcome[index]), rows.outcome[index]) / len(index)
        return Kernel(
            warp, np.sqrt(5) * bandwidths[_cross_validated(widths, cells, pairs, weights, ranks)]
        )

    points = np.linspace(low, high, _CELLS // _CURVE_STRIDE)
    points = points if warp is None else warp[0] + warp[1] * np.sinh(points)
    curve = _dose_response(sample, code, points)
    counts = np.bincount(cells // _CURVE_STRIDE, minlength=len(points)) * n / len(index)
    for_errors = bandwidths[
        _cross_validated(widths, cells, pairs, weights, outcome_ranks(sample)[index].mean(1))
    ]
    # A smooth rule, because a bandwidth that jumped between seeds would move the estimate too.
    roughness = _roughness(widths[0] / _CURVE_STRIDE, curve, counts)
    for_roughness = bandwidths[0] * (1 + (roughness / _HARMLESS_ROUGHNESS) ** 2) ** -0.125
    return Kernel(warp, np.sqrt(5) * max(min(for_errors, for_roughness), bandwidths[-1]))


def _scale(doses: Array) -> tuple[tuple[float, float] | None, float]:
    """A compressed scale if the doses are skewed, and a robust standard deviation on it."""
    values, counts = np.unique(doses, return_counts=True)
    levels = (counts.cumsum() - counts / 2) / len(doses)  # mid-ranks, or heaps would hide skew
    warp = choose_warp(np.interp(KNOT_LEVELS, levels, values))
    # Doses in separate clumps have a large sd, but the typical gap between quantiles is small.
    gaps = np.diff(np.interp(np.linspace(0.02, 0.98, 25), levels, warped(values, warp)))
    typical = 7 * np.exp(np.log(gaps[gaps > 0]).mean()) if gaps.any() else 0  # if normal, the sd
    return warp, min(warped(doses, warp).std(), typical)


def _cross_validated(
    widths: Array, cells: Array, pairs: Array, weights: Array, ranks: Array
) -> int:
    """The index of the width that best predicts the outcomes' `ranks` under the model.

    The risk approximates leave-one-out cross-validation on binned doses. Level and spread each pick
    a width, and the narrower wins.
    """
    # The first cosine responds to errors in the model's level, and the second to its spread.
    errors = np.cos(np.pi * np.array([[1], [2]]) * ranks)
    errors = weights * (errors - np.average(errors, axis=1, weights=weights)[:, None])
    mass = np.bincount(cells, weights, _CELLS)
    sums = np.array([np.bincount(cells, e, _CELLS) for e in errors])
    noise = np.array([np.bincount(cells, e * np.bincount(pairs, e)[pairs], _CELLS) for e in errors])
    risks = []
    for width in widths / _UNDERSMOOTHING:
        around = gaussian_filter1d(mass, width, mode="constant") + 1e-12
        fit = gaussian_filter1d(sums, width, mode="constant") / around
        own = noise / around / (width * np.sqrt(2 * np.pi))
        risks.append((mass * fit**2 - 2 * sums * fit + _VARIANCE_PENALTIES * own).sum(1))
    return int(np.argmin(risks, axis=0).max())


def _roughness(width: float, curve: Array, counts: Array) -> float:
    """The size of the curve's detail that is finer than this width, in standard errors."""
    # Gentle curvature is estimated well, so only what a local cubic misses counts.
    window = np.clip(2 * round(2.5 * width) + 3, 5, len(curve) - 1)
    missed = curve - local_cubics(curve, window)
    rows_nearby = gaussian_filter1d(counts, width) * width * 2 * np.sqrt(np.pi)
    return float(np.sqrt(np.average(missed**2 * rows_nearby, weights=counts)))


def local_cubics(curve: Array, window: int) -> Array:
    """Savitzky and Golay's filter for an odd window. SciPy's takes most of a second to import."""
    powers = np.vander(np.linspace(-1, 1, window), 4)
    points = np.arange(len(curve))
    starts = np.clip(points - window // 2, 0, len(curve) - window)
    factors = (powers @ np.linalg.pinv(powers))[points - starts]
    return (factors * curve[starts[:, None] + np.arange(window)]).sum(1)


def _dose_response(sample: Chunk, code: int, doses: Array) -> Array:
    """The models' mean outcome at each dose, over a few rows, in residual standard deviations."""
    rows, treatment = sample.rows, sample.rows.treatment
    known = rows.outcome[rows.observed]
    low, high = np.quantile(known, [0.002, 0.98])
    edges = np.linspace(low, high if high > low else known.max(), 65)
    means, variances, values = [], [], np.arange(len(edges))
    for model, scored in zip(outcome_models(sample), sample.by_fold(), strict=True):
        few = rows.design(thinned(scored, _CURVE_ROWS))
        X = treatment.design(
            np.tile(few, (len(doses), 1)), code, np.repeat(doses, len(few))[:, None]
        )
        masses = np.diff(model.cdf(X, [(edges[:-1] + edges[1:]) / 2]), prepend=0, append=1)
        means.append((masses @ values).reshape(len(doses), -1).mean(1))
        variances.append(np.mean(masses @ values**2 - (masses @ values) ** 2))
    return np.mean(means, axis=0) / np.sqrt(np.mean(variances) + 1e-9)
