"""A study of several outcomes: one study for each, and the joint law that they share."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dodensity.arrays import Array
from dodensity.base_study import Among, BaseStudy
from dodensity.data.frames import find_column
from dodensity.diagnostics.checks import Diagnostics
from dodensity.engine.run import Engine
from dodensity.estimands.cdf import distributions
from dodensity.estimands.joint import JointLaw
from dodensity.interventions.parsing import parse
from dodensity.interventions.per_row import Assigned
from dodensity.io.origin import Origin
from dodensity.nuisances.model_choice import ModelChoice
from dodensity.results import Curve, Decomposition, Distribution, JointComparison, JointDistribution
from dodensity.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class JointStudy(BaseStudy):
    """A fitted study of several outcomes, which `fit` returns. `BaseStudy` lists its attributes.

    `study["name"]` is the `Study` of one outcome. Estimates about different outcomes can be
    combined, with their joint uncertainty.
    """

    def __init__(self, engine: Engine, choice: ModelChoice, origin: Origin) -> None:
        super().__init__(engine, choice, origin)
        self._studies = [Study(engine, choice, origin, j) for j in range(len(self.outcomes))]

    def do(self, t: Any, among: Among = None) -> JointDistribution:
        """The joint distribution of the outcomes if everyone received `t`.

        Parameters
        ----------
        t, among
            As for `Study.do`.

        Returns
        -------
        JointDistribution
        """
        laws = [distributions(self._engine, own._cdfs([t], among))[0] for own in self._studies]
        self._warn_of_overlap(laws[0])
        return self._joint(laws, t, among)

    def compare(self, t: Any, reference: Any, among: Among = None) -> JointComparison:
        """Two joint distributions with their joint uncertainty.

        Parameters
        ----------
        t, reference, among
            As for `Study.compare`.

        Returns
        -------
        JointComparison
        """
        each = [own._comparison(t, reference, among) for own in self._studies]
        self._warn_of_overlap(each[0].treated, each[0].reference)
        treated = self._joint([own.treated for own in each], t, among)
        return JointComparison(
            treated, self._joint([own.reference for own in each], reference, among), each
        )

    def curve(self, doses: Iterable[Any], among: Among = None) -> dict[Hashable, Curve]:
        """Each outcome's distributions along a sequence of doses.

        Parameters
        ----------
        doses, among
            As for `Study.curve`.

        Returns
        -------
        dict
            A `Curve` for each outcome's name.
        """
        doses = list(doses) if isinstance(doses, Iterator) else doses
        return {name: self[name].curve(doses, among) for name in self.outcomes}

    def decompose(
        self, t: Any, reference: Any, among: Among = None
    ) -> dict[Hashable, Decomposition]:
        """Splits each outcome's observed gap between two arms.

        Parameters
        ----------
        t, reference, among
            As for `Study.decompose`.

        Returns
        -------
        dict
            A `Decomposition` for each outcome's name.
        """
        return {name: self[name].decompose(t, reference, among) for name in self.outcomes}

    def diagnostics(
        self, at: Iterable[Any] | None = None, among: Among = None
    ) -> dict[Hashable, Diagnostics]:
        """Checks overlap, balance and calibration for each outcome.

        Parameters
        ----------
        at, among
            As for `Study.diagnostics`.

        Returns
        -------
        dict
            `Diagnostics` for each outcome's name.
        """
        at = list(at) if isinstance(at, Iterator) else at
        return {name: self[name].diagnostics(at, among) for name in self.outcomes}

    def plot(self, ax: "Axes | None" = None) -> "Axes | Array":
        """Draws contours under the typical treatments, for each pair of outcomes.

        Parameters
        ----------
        ax
            Where to draw; by default in a new figure. It is divided for more than two outcomes.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes of each pair.
        """
        from dodensity.plots import plot_contours

        return plot_contours([self.do(t) for t in self.typical_treatments()], ax)

    def __getitem__(self, outcome: Hashable) -> Study:
        return self._studies[find_column(outcome, self.outcomes)]

    def _effects(self, first: Assigned, second: Assigned) -> Array:
        return np.column_stack([own._effects(first, second) for own in self._studies])

    def _joint(self, marginals: Sequence[Distribution], t: Any, among: Among) -> JointDistribution:
        law = JointLaw(self._engine, parse(self._engine.rows, t), self._population(among))
        return JointDistribution(marginals, law)
