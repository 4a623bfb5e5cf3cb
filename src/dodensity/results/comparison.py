"""Two interventions side by side."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from dodensity.results.distribution import Distribution
from dodensity.results.summary import summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two distributions with their joint uncertainty. `Study.compare` returns it.

    Attributes
    ----------
    treated, reference
        The two `Distribution`s. Differences are treated minus reference.
    """

    treated: Distribution
    reference: Distribution

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The mean, the spread, five quantiles and the point masses, with pointwise intervals.

        Each statistic has a row for each arm, whose `reference` is None, and one for the
        difference. The last two columns count the rows with a missing outcome or treatment.
        """
        return summarise([self.treated], self.reference, level)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws both densities and their point masses with bands, and returns the axes."""
        from dodensity.plots import plot_distributions

        return plot_distributions([self.reference, self.treated], ax)

    def __repr__(self) -> str:
        return f"{self.treated!r}, against {self.reference.treatment!r}"
