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
    """A gap in one statistic, and its two parts.

    Attributes
    ----------
    total
        The `Estimate` of group minus reference.
    composition, structure
        The `Estimate` of each part. They add up to the total.
    """

    total: Estimate
    composition: Estimate
    structure: Estimate

    def to_frame(self, level: float = 0.95) -> pd.DataFrame:
        """The three estimates as one table.

        Parameters
        ----------
        level
            The confidence level of the pointwise limits.

        Returns
        -------
        pandas.DataFrame
            A column `part`, then those of `Estimate.to_frame`.
        """
        frames = {part: getattr(self, part).to_frame(level) for part in PARTS}
        return stacked("part", frames)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the three estimates with their simultaneous 95% bands.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots.estimates import plot_estimates

        return plot_estimates({part.capitalize(): getattr(self, part) for part in PARTS}, ax)

    def _display(self) -> tuple[str, pd.DataFrame]:
        return "Decomposition, with 95% intervals:", self.to_frame()


@dataclass(frozen=True, repr=False)
class Decomposition(Displayed):
    """The decomposition of DiNardo, Fortin and Lemieux (1996). `Study.decompose` returns it.

    Composition is counterfactual minus reference: the part of the gap that the groups' different
    confounders explain. Structure is group minus counterfactual, the effect on the group.

    Attributes
    ----------
    group, reference
        The outcome's `Distribution` in each group, as observed.
    counterfactual
        The `Distribution` in the first group, had it been treated as the reference was.

    Examples
    --------
    >>> import dodensity as dd
    >>> data = dd.data.nhefs().dropna()
    >>> study = dd.fit(data, outcome="wt82_71", treatment="qsmk", confounders=["age"])
    >>> parts = study.decompose(1, 0).mean()
    >>> round(parts.composition.value), round(parts.structure.value)
    (-1, 3)
    """

    group: Distribution
    counterfactual: Distribution
    reference: Distribution

    def quantile(self, p: ArrayLike) -> Parts:
        """Decompose the gap in quantiles.

        Parameters
        ----------
        p
            A level from 0 to 1, or a sequence of them.

        Returns
        -------
        Parts
            Each in the shape of `p`.
        """
        return self.of(lambda law: law.quantile(p))

    def mean(self) -> Parts:
        """Decompose the gap in means.

        Returns
        -------
        Parts
            Each a single number.
        """
        return self.of(Distribution.mean)

    def of(self, statistic: Callable[[Distribution], Estimate]) -> Parts:
        """Decompose the gap in any statistic.

        Parameters
        ----------
        statistic
            A function from a `Distribution` to an `Estimate`, such as `dd.Distribution.gini`.

        Returns
        -------
        Parts
            Each in the shape of the statistic.
        """
        group, counterfactual, reference = map(
            statistic, (self.group, self.counterfactual, self.reference)
        )
        return Parts(group - reference, counterfactual - reference, group - counterfactual)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the gap and its parts at each quantile, with simultaneous 95% bands.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots import plot_decomposition

        return plot_decomposition(self, ax)

    def _display(self) -> tuple[str, pd.DataFrame]:
        return (
            f"Decomposition of the gap in {self.group.context.outcome} between "
            f"{self.group.treatment!r} and {self.reference.treatment!r}. In the mean:"
        ), self.mean().to_frame()
