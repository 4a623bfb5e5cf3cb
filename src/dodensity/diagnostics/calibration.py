"""Calibration: whether held-out probabilities match the observed frequencies."""

import numpy as np
import pandas as pd

from dodensity.arrays import Array, effective_size
from dodensity.engine.chunk import Chunk
from dodensity.inference.grid import Grid
from dodensity.nuisances.dose import high_dose_event
from dodensity.nuisances.outcome import OUTCOME, outcome_models
from dodensity.nuisances.propensity import PROPENSITY

_BINS = 10
COLUMNS = ["predicted", "observed", "std_error"]


def randomised_ranks(chunk: Chunk, seed: int) -> Array:
    """Each outcome's probability integral transform under its held-out model, or NaN.

    It is randomised within a cell, so that it is uniform even with ties (Dunn and Smyth 1996).
    """
    rows = chunk.rows
    ranks = np.full(len(rows), np.nan)
    if OUTCOME not in chunk:
        return ranks
    known = np.flatnonzero(rows.observed & chunk.scored)
    uniforms = np.zeros(len(rows))
    uniforms[known] = np.random.default_rng([seed, 6]).random(len(known))
    edges = np.r_[-np.inf, Grid.over(rows.support, rows.outcome[known]).lasts[:-1], np.inf]
    for model, index in zip(outcome_models(chunk), chunk.by_fold(rows.observed), strict=False):
        if not len(index):
            continue
        ends = edges[np.searchsorted(edges, rows.outcome[index])[:, None] + [-1, 0]]
        cdf = model.cdf(rows.own_design(index), np.clip(ends, edges[1], edges[-2]))
        low, high = np.where(np.isinf(ends), ends > 0, cdf).T
        ranks[index] = low + (high - low) * uniforms[index]
    return ranks


def outcome_calibration(chunk: Chunk, ranks: Array) -> pd.DataFrame:
    """The share of outcomes below each of the model's quantiles."""
    known = np.flatnonzero(~np.isnan(ranks))
    levels = np.arange(1, 20 if len(known) else 0) / 20
    shares = [_share(chunk, known, np.full(len(known), p), ranks[known] <= p) for p in levels]
    return pd.DataFrame(shares, columns=COLUMNS)


def propensity_calibration(chunk: Chunk) -> pd.DataFrame:
    """By decile of the propensity for an arm or a high dose: the share that received it."""
    arms, tables = chunk.rows.treatment.arms, []
    events = [
        (str(arms.label(code)), chunk[PROPENSITY][:, code], arms.codes == code)
        for code in arms.sorted_codes()[len(arms) <= 2 :]
    ]
    if event := high_dose_event(chunk):
        dose, predicted, happened = event
        events.append((f"above {dose:.4g}", predicted, happened))
    for name, predicted, happened in events:
        index = np.flatnonzero(chunk.scored & ~np.isnan(predicted))
        cuts = np.quantile(predicted[index], np.arange(1, _BINS) / _BINS, method="lower")
        tenths = np.searchsorted(cuts, predicted[index])
        groups = (index[tenths == k] for k in np.unique(tenths))
        tables += [(name, *_share(chunk, g, predicted[g], happened[g])) for g in groups]
    return pd.DataFrame(tables, columns=["treatment", *COLUMNS])


def _share(
    chunk: Chunk, index: Array, predicted: Array, happened: Array
) -> tuple[float, float, float]:
    """`COLUMNS` for some rows. The standard error is binomial, or cluster-robust if larger."""
    weights = chunk.rows.weights[index] / chunk.rows.weights[index].sum()
    expected, observed = weights @ predicted, weights @ happened
    by_unit = np.bincount(chunk.rows.units[index], weights * (happened - observed))
    binomial = expected * (1 - expected) / effective_size(weights)
    return expected, observed, float(np.sqrt(max(binomial, by_unit @ by_unit)))
