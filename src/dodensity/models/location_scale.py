"""A score's location and spread, which the mixtures and the default model start from."""

from dataclasses import dataclass

import numpy as np

from dodensity.arrays import Array, Rng
from dodensity.learners import (
    GAUSSIAN,
    Selection,
    Smooth,
    Spread,
    Stack,
    fit_spread,
    fit_stack,
    shrunk,
)
from dodensity.models.transform import Scored


@dataclass(frozen=True)
class LocationScale:
    """One outcome's location and spread, with their held-out values on the training rows."""

    location: Stack
    centres: Array
    scale: Spread
    spreads: Array


def fit_location_scale(scored: Scored, rng: Rng) -> LocationScale:
    """Uses held-out residuals throughout, since in-sample ones would understate the spread."""
    design, scores = scored.design, scored.scores
    location, centres = fit_stack(design, scores, GAUSSIAN, *_smooth_location(scored), rng)
    return LocationScale(location, centres, *fit_spread(design, scores - centres))


def _smooth_location(scored: Scored) -> tuple[Smooth, Array]:
    """By weighted least squares, if the spread varies much.

    As heuristics against a poor estimate of the spread, the weights are bounded, and they are
    dropped if they raise the unweighted held-out loss by 2%.
    """
    design, plain = scored.design, scored.selection
    spreads = scored.spread.predict(design.atoms)
    if np.log(spreads).std() > 0.25:
        precision = 1 / (spreads**2 + 0.2 * np.median(spreads) ** 2)
        start = Selection.start(
            plain.design, scored.scores, GAUSSIAN, precision / precision.mean(), plain
        )
        smooth, held_out = shrunk(start.grown(with_knots=False))
        losses = (scored.scores - [held_out, plain.eta]) ** 2 @ design.sample.weights
        optimism = 2 * len(plain.terms) / plain.problem.weights.sum()
        if losses[0] < (1.02 + optimism) * losses[1]:
            return smooth, held_out
    return shrunk(plain)
