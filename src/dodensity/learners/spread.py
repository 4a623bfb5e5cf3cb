"""How the size of a fit's residuals depends on the columns.

It is a gamma regression of the absolute residuals with a log link; see Davidian and Carroll (1987).
"""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array, scattered
from dodensity.learners.basis import Design
from dodensity.learners.families import GAMMA
from dodensity.learners.selection import Selection
from dodensity.learners.smooth import Smooth, fit_smooth
from dodensity.learners.stack import is_significant_gain

_SMALLEST = 1e-4  # targets have about unit spread
_MAX_ROWS = 12_000  # an error in the spread matters far less than one in the location


@dataclass(frozen=True)
class Spread:
    typical: float
    log_ratio: Smooth | None
    limits: tuple[float, float] = (0.0, 0.0)

    def predict(self, atoms: Array) -> Array:
        """The spread at each row. Any knots that are appended to `atoms` are ignored."""
        if self.log_ratio is None:
            return np.full(atoms.shape[1], self.typical)
        return self.typical * np.exp(np.clip(self.log_ratio.predict(atoms), *self.limits))


def fit_spread(design: Design, residuals: Array) -> tuple[Spread, Array]:
    """The spread, constant unless a varying one predicts better, and its held-out values."""
    sample, rows = design.sample, scattered(len(residuals), _MAX_ROWS)
    ratios, typical = _relative_sizes(residuals, sample.weights)
    log_ratio, left_out = fit_smooth(design.take(rows), ratios[rows], GAMMA, max_factors=1)
    held_out = left_out if len(rows) == len(ratios) else log_ratio.predict(design.atoms)
    held_out[rows] = left_out
    limits = _limits(held_out)
    held_out = np.clip(held_out, *limits)
    gains = sample.weights * (ratios - GAMMA.loss(ratios, held_out))
    if is_significant_gain(gains, sample.units):
        return Spread(typical, log_ratio, limits), typical * np.exp(held_out)
    return Spread(typical, None), np.full(len(ratios), typical)


def rough_spread(design: Design, residuals: Array) -> Spread:
    """A quicker fit, from the selected terms alone."""
    ratios, typical = _relative_sizes(residuals, design.sample.weights)
    selection = Selection.start(design, ratios, GAMMA).grown(max_factors=1)
    return Spread(typical, Smooth.of(selection), _limits(selection.eta))


def _relative_sizes(residuals: Array, weights: Array) -> tuple[Array, float]:
    """The absolute residuals over their mean; and their standard deviation, were they normal."""
    sizes = np.maximum(np.abs(residuals), _SMALLEST)
    sizes = np.minimum(sizes, np.sort(sizes)[int(0.995 * (len(sizes) - 1))])
    mean = float(weights @ sizes / weights.sum())
    return sizes / mean, mean * np.sqrt(np.pi / 2)


def _limits(log_ratios: Array) -> tuple[float, float]:
    ordered, rank = np.sort(log_ratios), len(log_ratios) // 200
    return max(float(ordered[rank]), -4.0), float(ordered[-1 - rank])
