"""Two interventions side by side."""

from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from dodensity.data.checks import probabilities
from dodensity.errors import InputError
from dodensity.results.bounds import (
    BoundOf,
    Bounds,
    Breakdown,
    Sensitivity,
    find_breakdown,
    sensitivity_at,
)
from dodensity.results.display import Displayed, figures_of, with_notes
from dodensity.results.distances import Name, distance
from dodensity.results.distribution import Distribution
from dodensity.results.estimate import Estimate
from dodensity.results.hypotheses import Null, Test, run_test
from dodensity.results.summary import summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from dodensity.results.joint import JointComparison


class Questions(Protocol):
    """The questions that need the study's rows, and not just the two distributions."""

    def harmed(self, lower_is_better: bool) -> Bounds: ...

    def bounds(self, question: str) -> BoundOf: ...

    def confounder_strengths(self) -> pd.Series: ...


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """Two distributions with their joint uncertainty. `Study.compare` returns it.

    Attributes
    ----------
    treated, reference
        The two distributions. Differences are treated minus reference.

    Examples
    --------
    >>> import dodensity as dd
    >>> data = dd.data.nhefs().dropna()
    >>> study = dd.fit(data, outcome="wt82_71", treatment="qsmk", confounders=["age"])
    >>> versus = study.compare(1, 0)  # quitting smoking, against going on
    >>> round((versus.treated.mean() - versus.reference.mean()).value)  # in kg
    3
    >>> versus.test("equal").p_value < 0.01
    True
    """

    treated: Distribution
    reference: Distribution
    _questions: Questions | None = field(default=None, compare=False)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """The mean, the standard deviation, five quantiles and the largest point masses.

        Parameters
        ----------
        level
            The confidence level of the pointwise intervals.

        Returns
        -------
        pandas.DataFrame
            Each statistic has a row for each treatment, whose reference is None, and one for the
            difference. The columns are statistic, treatment, reference, estimate, std_error,
            conf_low, conf_high, and the counts missing_outcomes and missing_treatments.
        """
        return summarise([self.treated], self.reference, level)

    def distance(self, name: Name) -> Estimate:
        """A distance between the two distributions.

        Parameters
        ----------
        name
            "wasserstein" is the area between the CDFs, and "ks" their largest gap. "l2",
            "total_variation", "hellinger" and "kl", which is KL(treated || reference), compare the
            densities and point masses.

        Returns
        -------
        Estimate
            A scalar. Its interval is conservative, and holds for equal distributions too.
        """
        return distance(name, self.treated, self.reference)

    def test(self, name: Null) -> Test:
        """A bootstrap test of the Kolmogorov-Smirnov type (Abadie, 2002).

        Parameters
        ----------
        name
            The null hypothesis: "equal", "dominates" (every quantile is at least as high under the
            treatment) or "shift" (the two differ by a constant).

        Returns
        -------
        Test
            Its `statistic` and `p_value`.
        """
        return run_test(name, self.treated, self.reference)

    def harmed(self, lower_is_better: bool = False) -> Bounds:
        """Bounds on the share whose outcome is strictly worse under the treatment.

        Nobody shows both potential outcomes, so the share is only partly identified. These are
        Makarov's bounds given the confounders (Fan and Park, 2010).

        Parameters
        ----------
        lower_is_better
            Whether harm means a higher outcome, as for a cost.

        Returns
        -------
        Bounds
            On P(Y1 < Y0), or on P(Y1 > Y0) if lower is better.
        """
        return self._questions_for("harmed").harmed(lower_is_better)

    def sensitivity(self, L: float) -> Sensitivity:
        """Bounds on the effects of an arm under hidden confounding (Tan, 2006).

        Parameters
        ----------
        L
            The largest factor by which something unobserved may change the odds of an arm. 1 means
            no hidden confounding; `confounder_strengths` gives a scale.

        Returns
        -------
        Sensitivity
            Whose methods bound the effects on the mean, on quantiles and on probabilities.
        """
        bound_of = self._questions_for("sensitivity").bounds("sensitivity")
        if not isinstance(L, Real) or not 1 <= L < np.inf:
            raise InputError(
                f"L={L!r} is not valid. Pass an odds factor of 1 or more, such as 1.5."
            )
        return sensitivity_at(float(L), bound_of)

    def breakdown(self, p: float | None = None, level: float = 0.95) -> Breakdown:
        """The strength L of hidden confounding, as in `sensitivity`, that could undo an effect.

        Parameters
        ----------
        p
            The level of a quantile, for the effect on it. By default the effect on the mean.
        level
            The confidence level.

        Returns
        -------
        Breakdown
            The L at which the bounds reach 0, and that at which their interval does.
        """
        bound_of = self._questions_for("breakdown").bounds("breakdown")
        if p is not None and probabilities(p).ndim:
            raise InputError("breakdown takes one quantile level at a time.")
        ask = Distribution.mean if p is None else lambda law: law.quantile(p)
        return find_breakdown(bound_of, ask, level)

    def confounder_strengths(self) -> pd.Series:
        """The L that each confounder would amount to if it alone were unobserved.

        This is a heuristic scale for `sensitivity` and `breakdown`: the factor by which the
        confounder changes the odds of treatment, which 95% of rows stay within.

        Returns
        -------
        pandas.Series
            L by confounder, the strongest first.
        """
        return self._questions_for("confounder_strengths").confounder_strengths()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw both densities and their point masses, with bands.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure.

        Returns
        -------
        Axes
            The axes drawn on.
        """
        from dodensity.plots import plot_distributions

        return plot_distributions([self.reference, self.treated], ax)

    def _display(self) -> tuple[str, pd.DataFrame]:
        return difference_display(self)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_questions": None}  # a shared result must not carry the study's rows

    def _questions_for(self, question: str) -> Questions:
        if self._questions is None:
            raise InputError(f"{question} needs the study's rows. Call study.compare again.")
        return self._questions


def difference_display(versus: "Comparison | JointComparison") -> tuple[str, pd.DataFrame]:
    treated, reference = versus.treated, versus.reference
    heading = (
        f"{treated}, against {reference.context.table_label!r}. Differences, with 95% intervals:"
    )
    notes = tuple(dict.fromkeys(treated.notes + reference.notes))
    return with_notes(heading, notes), figures_of(versus.summary())
