"""Distributions along a dose."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dodensity.arrays import Array
from dodensity.results.display import Displayed
from dodensity.results.distribution import Distribution
from dodensity.results.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Curve(Displayed):
    """The outcome's distribution at each of a sequence of doses. `Study.curve` returns it.

    The first axis of each `Estimate` runs over the doses, and its `band` holds at all at once.

    Attributes
    ----------
    distributions
        What `Study.do` gives for each dose.
    """

    distributions: tuple[Distribution, ...]

    @property
    def doses(self) -> dict[str, Array]:
        """The values of the treatment: under "dose", or by column if there are several."""
        contexts = [distribution.context for distribution in self.distributions]
        names = contexts[0].treatments
        columns = zip(*(context.values for context in contexts), strict=True)
        return dict(
            zip(map(str, names) if names[1:] else ["dose"], map(np.array, columns), strict=True)
        )

    def mean(self) -> Estimate:
        """The expected outcome at each dose."""
        return self._along(Distribution.mean)

    def quantile(self, p: ArrayLike) -> Estimate:
        """The quantile at each dose; for a sequence of levels, doses x levels."""
        return self._along(lambda distribution: distribution.quantile(p))

    def plot(self, ax: "Axes | None" = None, kind: Literal["fan", "ridgeline"] = "fan") -> "Axes":
        """Draws a fan of quantiles along the dose, or a ridge for each of up to 12 doses."""
        from dodensity.plots import plot_curve

        return plot_curve(self, ax, kind)

    def _along(self, ask: Callable[[Distribution], Estimate]) -> Estimate:
        return Estimate.stack([ask(law) for law in self.distributions], self.doses)

    def _display(self) -> tuple[str, pd.DataFrame]:
        first, last = self.distributions[0].context, self.distributions[-1].context
        return (
            f"Curve of {first.outcome} over {len(self.distributions)} doses, "
            f"from {first.intervention} to {last.intervention}. Means, with 95% intervals:"
        ), self.mean().to_frame()
