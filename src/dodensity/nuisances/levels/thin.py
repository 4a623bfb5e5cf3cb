"""Which categories are spread so thinly over their levels that summaries beat indicators.

Indicators with few rows each are shrunk, which leaves part of their confounding in, and they are
slow to fit. The limits here are heuristics.
"""

import numpy as np

from dodensity.arrays import Array
from dodensity.data.rows import Rows

_MIN_LEVELS = 20
_FEW_ROWS = 60  # in the level of a typical row
_ROWS_PER_LEVEL = 2.5  # over all thin columns; with fewer, the levels all but fix the treatment
_MAX_LACKING = 0.2


def thin_categories(rows: Rows, is_randomised: bool) -> list[int]:
    """Their positions among the confounders, or none if comparing within them would not do.

    Summaries compare rows within levels, so a level that lacks an arm counts against overlap. If
    that could get the study refused, indicators stay, since they let levels borrow from each other.
    """
    encoder = rows.encoder
    codes = {
        j: rows.confounders[:, j].astype(int)
        for j, levels in encoder.levels.items()
        if len(levels) >= _MIN_LEVELS and j not in encoder.summarised
    }
    thin = [j for j, own in codes.items() if _typical_size(own, rows) <= _FEW_ROWS]
    if is_randomised or not thin:
        return thin
    n_levels = sum(len(encoder.levels[j]) for j in thin)
    lacking = np.sum([_lacking_shares(codes[j], rows) for j in thin], axis=0).max()
    return thin if _ROWS_PER_LEVEL * n_levels <= len(rows) and lacking <= _MAX_LACKING else []


def _typical_size(codes: Array, rows: Rows) -> float:
    return float(np.median(np.bincount(codes, rows.design_weights)[codes]))


def _lacking_shares(codes: Array, rows: Rows) -> Array:
    """For each arm, the share of the population whose level has no outcome under it."""
    arms = rows.treatment.arms
    is_lacking = np.ones((codes.max() + 1, len(arms)))
    is_lacking[codes[rows.observed], arms.codes[rows.observed]] = 0
    return np.bincount(codes, rows.weights) @ is_lacking / rows.weights.sum()
