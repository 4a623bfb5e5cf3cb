"""Pictures of results. Nothing here computes a statistic."""

from dodensity.plots.distributions import plot_distributions
from dodensity.plots.effects import overview_figure

__all__ = ["overview_figure", "plot_distributions"]
