"""Where in the distribution a treatment acts."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dodensity.plots.curves import plot_curve
from dodensity.plots.distributions import plot_distributions
from dodensity.plots.style import colour, draw_curve, finish
from dodensity.results import Curve, Distribution
from dodensity.results.context import spelt
from dodensity.results.tables import QUANTILE_LEVELS, outcome_points, with_band


def overview_figure(arms: Sequence[Distribution], reference: Distribution) -> Figure:
    """The distributions and, unless the outcome is binary, the effects along them."""
    binary = reference.discrete and len(reference.point_masses().value) == 2
    figure = Figure(figsize=(6.5 if binary else 12, 4.4), layout="constrained")
    axes = figure.subplots(1, 1 if binary else 2, squeeze=False)[0]
    plot_distributions([reference, *arms], axes[0])
    if not binary:
        _plot_effects(arms, reference, axes[1])
    if reference.context.method != "plugin":
        figure.supxlabel("Shading: simultaneous 95% bands", fontsize="small", color="#555555")
    return figure


def curve_figure(curve: Curve) -> Figure:
    figure = Figure(figsize=(12, 4.8), layout="constrained")
    for ax, kind in zip(figure.subplots(1, 2), ("fan", "ridgeline"), strict=True):
        plot_curve(curve, ax, kind)
    return figure


def _plot_effects(arms: Sequence[Distribution], reference: Distribution, ax: Axes) -> None:
    outcome = reference.context.outcome
    # Quantiles of a lumpy outcome hardly move, so its tail probabilities say more.
    if reference.discrete or reference.point_masses().value.sum() > 0.5:
        points = outcome_points([reference, *arms])
        effects = [arm.sf(points) - reference.sf(points) for arm in arms]
        labels = ("Effect on the chance of exceeding", str(outcome), "Change in probability")
    else:
        effects = [a.quantile(QUANTILE_LEVELS) - reference.quantile(QUANTILE_LEVELS) for a in arms]
        labels = ("Effect at each quantile", "Quantile", f"Change in {outcome}")
    ax.axhline(0, color="#999999", linewidth=0.8)
    handles = [
        draw_curve(ax, with_band(effect), colour(k + 1), step=reference.discrete)
        for k, effect in enumerate(effects)
    ]
    finish(
        ax,
        *labels,
        handles,
        [f"{spelt(arm.treatment)} minus {spelt(reference.treatment)}" for arm in arms],
    )
