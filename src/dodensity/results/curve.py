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

    Examples
    --------
    >>> import numpy as np, dodensity as dd
    >>> t, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> study = dd.fit({"t": t, "y": 2 * t + noise}, outcome="y", treatment="t", confounders=[])
    >>> study.curve([-1, 0.5, 1]).mean().value.round()
    array([-2.,  1.,  2.])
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
        """The dose-response curve, E[Y | do(t)].

        Returns
        -------
        Estimate
            One value for each dose.
        """
        return self._along(Distribution.mean)

    def quantile(self, p: ArrayLike) -> Estimate:
        """Quantiles of the outcome at each dose.

        Parameters
        ----------
        p
            A level from 0 to 1, or a sequence of them.

        Returns
        -------
        Estimate
            Of shape (doses,), or (doses, levels) for a sequence.
        """
        return self._along(lambda distribution: distribution.quantile(p))

    def plot(self, ax: "Axes | None" = None, kind: Literal["fan", "ridgeline"] = "fan") -> "Axes":
        """Draw the distributions along the dose.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.
        kind
            "fan" draws quantiles and the mean, and "ridgeline" the densities at up to 12 doses.

        Returns
        -------
        Axes
            The axes drawn on.
        """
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
