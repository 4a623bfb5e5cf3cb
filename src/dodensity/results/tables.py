"""Whole curves with their bands, at points that suit the outcome. Plots and files share them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dodensity.arrays import Array
from dodensity.results.curve import Curve
from dodensity.results.distribution import Distribution
from dodensity.results.estimate import Estimate
from dodensity.results.summary import QUANTILES, labelled

QUANTILE_LEVELS = np.arange(1, 20) / 20
_WINDOW_LEVELS = np.array([0.002, 0.25, 0.75, 0.998])
_VISIBLE_SHARE = 1e-4  # of outcomes outside the point masses


def outcome_points(distributions: Sequence[Distribution]) -> Array:
    """The values of a discrete outcome, or even steps over the bulk of a continuous one."""
    masses = distributions[0]._grid.support.masses
    if distributions[0].discrete:
        return masses.astype(float)
    windows = []
    for distribution in distributions:
        grid = distribution._grid
        rest = np.cumsum(np.diff(distribution._cdf, prepend=0) * ~np.isin(grid.lasts, masses))
        if rest[-1] >= _VISIBLE_SHARE:
            low, lower, upper, high = grid.quantiles(rest[None] / rest[-1], _WINDOW_LEVELS)[0]
            fence = 3 * (upper - lower)
            windows.append((max(low, lower - fence), min(high, upper + fence)))
    ends = np.array(windows or [distributions[0].support])
    return np.linspace(ends.min(), ends.max(), 201)


def with_band(estimate: Estimate, level: float = 0.95) -> pd.DataFrame:
    """A table of at, estimate, std_error, conf_low, conf_high, band_low and band_high."""
    frame = estimate.to_frame(level)
    low, high = estimate.band(level)
    return frame.rename(columns={frame.columns[0]: "at"}).assign(band_low=low, band_high=high)


def dose_table(curve: Curve, level: float) -> pd.DataFrame:
    """The mean and the summary's quantiles along a dose, each with a band of its own."""
    estimates = {"mean": curve.mean()} | {f"q{p}": curve.quantile(p) for p in QUANTILES}
    frames = {
        name: with_band(e, level).drop(columns="p", errors="ignore")
        for name, e in estimates.items()
    }
    table = pd.concat(frames, names=["statistic"]).reset_index(0)
    return table.rename(columns={"at": "dose"})


def curve_table(
    arms: Sequence[Distribution], reference: Distribution, level: float
) -> pd.DataFrame:
    """Every arm's curves, and the differences of its CDF and quantiles from the reference's."""
    points = outcome_points([*arms, reference])
    blocks = []

    def add(curve: str, estimate: Estimate, *sources: Distribution) -> None:
        blocks.append(labelled(with_band(estimate, level), "curve", curve, sources))

    for arm in (*arms, reference):
        if not arm.discrete:
            add("pdf", arm.pdf(points), arm)
        add("pmf", arm.point_masses(), arm)
        add("cdf", arm.cdf(points), arm)
        add("quantile", arm.quantile(QUANTILE_LEVELS), arm)
    for arm in arms:
        add("cdf", arm.cdf(points) - reference.cdf(points), arm, reference)
        effect = arm.quantile(QUANTILE_LEVELS) - reference.quantile(QUANTILE_LEVELS)
        add("quantile", effect, arm, reference)
    return pd.concat([block for block in blocks if len(block)], ignore_index=True)
