"""Pictures of results. Nothing here computes a statistic."""

from dodensity.plots.curves import plot_curve
from dodensity.plots.distributions import plot_distributions
from dodensity.plots.effects import curve_figure, overview_figure
from dodensity.plots.overlay import plot_overlay

__all__ = ["curve_figure", "overview_figure", "plot_curve", "plot_distributions", "plot_overlay"]
