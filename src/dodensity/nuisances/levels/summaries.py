"""A few numbers in the place of indicators, for sites, periods and categories of many levels.

The first kind is the level's mean treatment, the row's own included. Given that, treatment no
longer depends on the level, however few rows it has (Mundlak 1978). The second kind is the
level's mean outcome, which takes its noise out of the residuals. Both are net of the other
columns, and come from every row of the table.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.data.encoding import Summary
from dodensity.data.hashing import hashed, unit_keys
from dodensity.data.rows import Rows
from dodensity.engine.sampling import Drawn
from dodensity.nuisances.levels.effects import (
    additive_effects,
    cross_fitted_effects,
    level_means,
    means_of_others,
    slopes_differ,
    summed_effects,
    variance_ratio,
)
from dodensity.nuisances.levels.net_targets import NetTargets
from dodensity.nuisances.levels.thin import thin_categories
from dodensity.threads import single_threaded

_N_FOLDS = 5  # in which the levels' effects on an outcome are cross-fitted
_CRITICAL_Z = 2.5  # for the variance between a column's levels
_SIGNIFICANCE = 0.01  # of the test that the treatment's effect differs by level


def summarised(
    drawn: Drawn, rows: Rows, is_randomised: bool, balances_in_sites: bool, seed: int
) -> tuple[Drawn, Rows]:
    """The table and its sample with their summaries, if they need any."""
    encoder, pooled = rows.encoder.pooled(thin_categories(rows, is_randomised))
    schema = replace(rows.schema, encoder=encoder)
    site = [encoder.names.index(schema.sites.name)] if schema.sites else []
    pooled += map(encoder.names.index, schema.sites.periods if schema.sites else ())
    if not site + pooled:
        return drawn, rows
    with single_threaded():
        targets = NetTargets.fit(replace(rows, schema=schema))
        table = _Table.of(drawn, targets, site + pooled)
        parts = []
        if site:
            parts.append(_of_sites(table, site[0], balances_in_sites, targets, seed))
            means = level_means(table.codes[site[0]], table.weights, table.targets)
            table = replace(table, targets=table.targets - means[table.codes[site[0]]])
        if pooled:
            parts.append(_of_pooled(table, pooled, is_randomised, targets, seed))
    summaries = tuple(summary for part in parts for summary in part.summaries)
    values = np.hstack([part.values for part in parts])
    attach = partial(_attached, pd.DataFrame(values, table.positions, pd.Index(summaries)))
    drawn = drawn.map(attach)
    effects: dict[int, Array] = {}
    before = 0
    for part in parts:
        after = len(summaries) - before - len(part.summaries)
        effects |= {j: np.pad(own, ((0, 0), (before, after))) for j, own in part.effects.items()}
        before += len(part.summaries)
    by_level = {
        j: pd.DataFrame(own[: len(table.keys[j])], table.keys[j]) for j, own in effects.items()
    }
    encoder = replace(encoder, level_summaries=summaries, by_level=by_level)
    schema = replace(schema, encoder=encoder)
    return drawn, schema.read(drawn.frame, drawn.design_weights)


def _attached(summaries: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    own = summaries.iloc[summaries.index.searchsorted(frame.index)]
    return pd.concat([frame, own.set_axis(frame.index)], axis=1)


@dataclass(frozen=True)
class _Table:
    """What the summaries need of every row."""

    positions: Array
    weights: Array
    subunits: Array
    targets: Array
    codes: dict[int, Array]  # by input column
    keys: dict[int, pd.Index]

    @classmethod
    def of(cls, drawn: Drawn, targets: NetTargets, columns: list[int]) -> Self:
        def of_frame(frame: pd.DataFrame) -> tuple[Array, ...]:
            rows = targets.schema.read(frame)
            subunits = unit_keys(frame, rows.schema.subcluster)
            levels = rows.confounders[:, columns]
            return rows.positions, rows.weights, subunits, targets(rows), levels

        parts = zip(*drawn.collect(of_frame), strict=True)
        positions, weights, subunits, values, levels = map(np.concatenate, parts)
        codes, keys = {}, {}
        for j, column in zip(columns, levels.T, strict=True):
            codes[j], keys[j] = pd.Index(column).factorize(use_na_sentinel=False)
        weights = weights / weights.mean()
        known = ~np.isnan(values)
        values -= weights @ np.nan_to_num(values) / (weights @ known)
        return cls(positions, weights, subunits, values, codes, keys)


@dataclass(frozen=True)
class _Summaries:
    summaries: list[Summary]
    values: Array  # rows x summaries
    effects: dict[int, Array]  # by input column: levels x summaries


def _of_sites(
    table: _Table, position: int, is_balanced: bool, targets: NetTargets, seed: int
) -> _Summaries:
    """Each site's means of the targets.

    A row's own outcome is part of its site's mean, and the bias from that cancels if the weights
    balance within the site. Otherwise the row's own unit is left out.
    """
    sites, schema = table.codes[position], targets.schema
    effects = level_means(sites, table.weights, table.targets)
    values = effects[sites]
    if not is_balanced:
        subunits = pd.factorize(pd.factorize(table.subunits)[0] * len(effects) + sites)[0]
        rng = np.random.default_rng([seed, 10])
        for k in range(targets.n_treatment, values.shape[1]):
            effects[:, k], values[:, k] = means_of_others(
                sites, subunits, table.weights, table.targets[:, k], rng
            )
    name = schema.encoder.names[position]
    summaries = [Summary(position, f"{name}: {what}", True) for what in targets.names]
    return _Summaries(summaries, values, {position: effects})


def _of_pooled(
    table: _Table, positions: list[int], is_randomised: bool, targets: NetTargets, seed: int
) -> _Summaries:
    """For each target, the sum of these columns' effects on it.

    Effects on the treatment are by least squares, and those on an outcome by cross-fitted ridge
    regression. Where the treatment's own effect clearly differs by level, that is summarised too.
    """
    codes, weights = np.column_stack([table.codes[j] for j in positions]), table.weights
    first, found = targets.n_treatment, {}
    treatment, outcomes = np.hsplit(table.targets, [first])
    may_confound = _may_confound(codes, weights, treatment, outcomes) & (not is_randomised)
    within = treatment.copy()
    for k in range(first if may_confound.any() else 0):
        own = additive_effects(codes, weights, treatment[:, k], np.where(may_confound, np.inf, 0))
        found[targets.names[k]] = own, summed_effects(own, codes)
        within[:, k] -= summed_effects(own, codes)

    parts = hashed(table.subunits, seed, 9) % np.uint64(_N_FOLDS)
    for name, outcome in zip(targets.names[first:], outcomes.T, strict=True):
        # These levels confounded the treatment's slope, so it is fitted again within them.
        root = np.sqrt(weights) * ~np.isnan(outcome)
        slopes = np.linalg.lstsq(within * root[:, None], np.nan_to_num(outcome) * root, 1e-6)[0]
        outcome = outcome - treatment @ slopes
        found[name] = cross_fitted_effects(codes, weights, outcome, parts)
        for cause, own in zip(targets.names[:first], within.T, strict=True):
            p_value = min(slopes_differ(column, weights, own, outcome) for column in codes.T)
            if p_value < _SIGNIFICANCE:
                scores = own * (outcome - found[name][1])
                found[f"slope of {name} on {cause}"] = cross_fitted_effects(
                    codes, weights, scores, parts
                )
    names = ", ".join(str(targets.schema.encoder.names[j]) for j in positions[:3])
    names += " and others" * (len(positions) > 3)
    summaries = [Summary(positions[0], f"{names}: {what}", False) for what in found]
    effects, values = (np.stack(own, axis=-1) for own in zip(*found.values(), strict=True))
    return _Summaries(summaries, values, dict(zip(positions, effects, strict=True)))


def _may_confound(codes: Array, weights: Array, treatment: Array, outcomes: Array) -> Array:
    """Whether each column significantly affects the treatment or an outcome.

    Each level that is adjusted for costs a degree of freedom of the treatment. So as a heuristic,
    columns that affect only an outcome are taken while the levels number at most half of the rows.
    """
    on_treatment, on_outcomes = (
        np.array([max(variance_ratio(own, weights, y)[1] for y in targets.T) for own in codes.T])
        for targets in (treatment, outcomes)
    )
    order = np.argsort(-on_treatment, kind="stable")
    is_significant = np.maximum(on_treatment, on_outcomes) > _CRITICAL_Z
    n_levels = np.cumsum((codes.max(0) * is_significant)[order])[np.argsort(order)]
    return (on_treatment > _CRITICAL_Z) | (is_significant & (n_levels <= len(codes) / 2))
