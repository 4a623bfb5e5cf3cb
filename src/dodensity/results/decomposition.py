"""The gap between two groups, split into composition and structure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from dodensity.results.display import Displayed
from dodensity.results.distribution import Distribution
from dodensity.results.estimate import Estimate
from dodensity.results.summary import stacked

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PARTS = ("total", "composition", "structure")


@dataclass(frozen=True, repr=False)
class Parts(Displayed):
    """Three `Estimate`s: `total`, and `composition` and `structure`, which add up to it."""

    total: Estimate
    composition: Estimate
    structure: Estimate

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """Their frames, under a first column `part`."""
        frames = {part: getattr(self, part).to_frame(level) for part in PARTS}
        return stacked("part", frames)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the three with their bands, and returns the axes."""
        from dodensity.plots.estimates import plot_estimates

        return plot_estimates({part.capitalize(): getattr(self, part) for part in PARTS}, ax)

    def _display(self) -> tuple[str, pd.DataFrame]:
        return "Decomposition, with 95% intervals:", self.to_frame()


@dataclass(frozen=True, repr=False)
class Decomposition(Displayed):
    """DiNardo, Fortin and Lemieux's decomposition. `Study.decompose` returns it.

    Composition is counterfactual minus reference: the part of the gap that the groups' different
    confounders explain. Structure is the rest, and equals the effect on the group.

    Attributes
    ----------
    group, reference
        The outcome's `Distribution` in each group, as observed.
    counterfactual
        That in the first group, had it been treated as the reference was.
    """

    group: Distribution
    counterfactual: Distribution
    reference: Distribution

    def quantile(self, p: ArrayLike) -> Parts:
        """Of the gap at these quantiles."""
        return self.of(lambda law: law.quantile(p))

    def mean(self) -> Parts:
        """Of the gap in means."""
        return self.of(Distribution.mean)

    def of(self, statistic: Callable[[Distribution], Estimate]) -> Parts:
        """Of the gap in any statistic, such as `dd.Distribution.gini`."""
        group, between, reference = map(
            statistic, (self.group, self.counterfactual, self.reference)
        )
        return Parts(group - reference, between - reference, group - between)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the three parts at each quantile with their bands, and returns the axes."""
        from dodensity.plots import plot_decomposition

        return plot_decomposition(self, ax)

    def _display(self) -> tuple[str, pd.DataFrame]:
        return (
            f"Decomposition of the gap in {self.group.context.outcome} between "
            f"{self.group.treatment!r} and {self.reference.treatment!r}. In the mean:"
        ), self.mean().to_frame()
