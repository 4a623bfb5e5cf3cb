"""`Study`: the wiring from a question about one outcome to its result."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from dodensity.arrays import Array
from dodensity.base_study import Among, BaseStudy
from dodensity.data.frames import find_column
from dodensity.diagnostics.checks import Diagnostics, diagnose
from dodensity.errors import InputError
from dodensity.estimands.cdf import Cdf, distributions
from dodensity.estimands.individuals import conditional_effects
from dodensity.estimands.pair import Pair
from dodensity.estimands.sequences import curve_cdfs, decomposition_cdfs
from dodensity.interventions.parsing import parse
from dodensity.interventions.per_row import Assigned
from dodensity.results import Comparison, Curve, Decomposition, Distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Study(BaseStudy):
    """A fitted study of one outcome, which `fit` returns. `BaseStudy` lists its attributes.

    Examples
    --------
    >>> import dodensity as dd
    >>> table = dd.data.nhefs().dropna(subset="wt82_71")
    >>> study = dd.fit(table, outcome="wt82_71", treatment="qsmk", confounders=["age", "wt71"])
    >>> study.arms
    [0, 1]
    >>> round((study.do(1).mean() - study.do(0).mean()).value)  # kg gained by quitting smoking
    3
    """

    def do(self, t: Any, among: Among = None) -> Distribution:
        """The distribution of the outcome if everyone received `t`.

        Parameters
        ----------
        t
            An arm's label or a dose; for several treatments, a sequence or a dict of them; or a
            policy, such as a `Rule`.
        among
            Narrows "everyone". "overlap" keeps the rows that could have had any arm. A dict maps
            confounders, or treatments with arms, to a value, a list or a `pandas.Interval`.

        Returns
        -------
        Distribution
            p(y | do(t)), whose methods give estimates with intervals.

        Raises
        ------
        InputError
            If over a quarter of the population has no comparable rows under `t`, or if few rows
            have doses near it. The message says what can be answered.
        """
        (law,) = distributions(self._engine, self._cdfs([t], among))
        self._warn_of_overlap(law)
        return law

    def compare(self, t: Any, reference: Any, among: Among = None) -> Comparison:
        """Two distributions with their joint uncertainty.

        Parameters
        ----------
        t, reference, among
            As `t` and `among` for `do`.

        Returns
        -------
        Comparison
            Its differences are `t` minus `reference`.
        """
        versus = self._comparison(t, reference, among)
        self._warn_of_overlap(versus.treated, versus.reference)
        return versus

    def curve(self, doses: Iterable[Any], among: Among = None) -> Curve:
        """The distributions along a sequence of doses.

        Parameters
        ----------
        doses
            Each as `t` for `do`. `typical_doses` suggests some.
        among
            As for `do`.

        Returns
        -------
        Curve
            Its bands hold at all doses at once.
        """
        estimands = curve_cdfs(self._engine.rows, doses, self._population(among), self._outcome)
        laws = distributions(self._engine, estimands)
        self._warn_of_overlap(*laws)
        return Curve(tuple(laws))

    def decompose(self, t: Any, reference: Any, among: Among = None) -> Decomposition:
        """Splits the observed gap between two arms, such as two years or groups.

        Parameters
        ----------
        t, reference
            The two arms.
        among
            As for `do`, but only by confounders.

        Returns
        -------
        Decomposition
            Into the part that the confounders explain, and the rest.
        """
        rows, population = self._engine.rows, self._population(among)
        laws = list(
            map(self._engine.ask, decomposition_cdfs(rows, t, reference, population, self._outcome))
        )
        self._warn_of_overlap(*laws)
        return Decomposition(*laws)

    def diagnostics(self, at: Iterable[Any] | None = None, among: Among = None) -> Diagnostics:
        """Checks overlap, balance and calibration.

        Parameters
        ----------
        at
            The treatments to check; by default `typical_treatments()`.
        among
            As for `do`.

        Returns
        -------
        Diagnostics
            The tables, which print as a short verdict.
        """
        if at is not None and (not pd.api.types.is_list_like(at) or not (at := list(at))):
            raise InputError("diagnostics takes a list of treatments, or none for typical ones.")
        return diagnose(self._engine, self._cdfs(at or self.typical_treatments(among), among))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the distributions under the typical treatments.

        Parameters
        ----------
        ax
            Where to draw; by default in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from dodensity.plots import plot_distributions

        return plot_distributions([self.do(t) for t in self.typical_treatments()], ax)

    def __getitem__(self, outcome: Hashable) -> Study:
        find_column(outcome, self.outcomes)
        return self

    def _cdfs(self, treatments: Iterable[Any], among: Among) -> list[Cdf]:
        population = self._population(among)
        return [Cdf(parse(self._engine.rows, t), population, self._outcome) for t in treatments]

    def _comparison(self, t: Any, reference: Any, among: Among) -> Comparison:
        return Pair(self._engine, *self._cdfs([t, reference], among)).comparison()

    def _effects(self, first: Assigned, second: Assigned) -> Array:
        return conditional_effects(self._engine, self._outcome, first, second)
