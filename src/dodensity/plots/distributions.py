"""Densities and point masses."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from dodensity.plots.style import axes_or_new, colour, draw_curve, finish
from dodensity.results import Distribution
from dodensity.results.context import spelt
from dodensity.results.tables import outcome_points, with_band


def plot_distributions(distributions: Sequence[Distribution], ax: Axes | None = None) -> Axes:
    """Densities as curves and point masses as stems, with simultaneous 95% bands."""
    ax, context = axes_or_new(ax), distributions[0].context
    masses = [with_band(distribution.point_masses()) for distribution in distributions]
    if distributions[0].discrete:
        handles, y_label = _draw_discrete(ax, masses), "Probability"
    else:
        points, y_label = outcome_points(distributions), "Density"
        curves = [with_band(distribution.pdf(points)) for distribution in distributions]
        handles = [draw_curve(ax, curve, colour(k)) for k, curve in enumerate(curves)]
        ax.locator_params(axis="x", nbins=7)
        if len(masses[0]):
            twin = ax.twinx()
            _draw_stems(twin, masses, 0.012 * np.ptp(points))
            twin.set_ylabel("Point mass (dots)")
            twin.spines["top"].set_visible(False)
    ax.set_ylim(bottom=0)
    title = f"Distribution of {context.outcome}" + (
        f" among {context.among}" if context.among else ""
    )
    names = [spelt(distribution.treatment) for distribution in distributions]
    finish(ax, title, str(context.outcome), y_label, handles, names, heading=context.operator)
    return ax


def _draw_discrete(ax: Axes, masses: list[pd.DataFrame]) -> list[Artist]:
    tails = np.max([frame["estimate"][::-1].cumsum()[::-1] for frame in masses], axis=0)
    shown = [frame[(tails > 0.005) | (frame.index < 10)] for frame in masses]
    values = shown[0]["at"].to_numpy()
    if len(values) <= 10:
        ax.set_xticks(values)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    gap = min(np.diff(values).min() * 0.6 / len(masses), 0.05 * np.ptp(values))
    return _draw_stems(ax, shown, gap)


def _draw_stems(ax: Axes, masses: list[pd.DataFrame], gap: float) -> list[Artist]:
    """Side by side, `gap` apart, so that no arm hides another."""
    handles: list[Artist] = []
    for k, frame in enumerate(masses):
        x = frame["at"] + gap * (k - (len(masses) - 1) / 2)
        ax.vlines(x, 0, frame["estimate"], color=colour(k), linewidth=1.2)
        ax.vlines(x, frame["band_low"], frame["band_high"], color=colour(k), lw=5, alpha=0.25)
        handles += ax.plot(x, frame["estimate"], "o", color=colour(k), markersize=5)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return handles
