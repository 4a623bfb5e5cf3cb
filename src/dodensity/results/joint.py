"""The joint distribution of several outcomes under one intervention, and two of them compared."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dodensity.arrays import Array, Rng
from dodensity.data.checks import checked_size
from dodensity.data.frames import find_column
from dodensity.data.support import Support
from dodensity.errors import InputError
from dodensity.inference.allowances import wilson_draws
from dodensity.inference.linearized import OneStep
from dodensity.io.points import checked_points
from dodensity.results.comparison import Comparison, difference_display
from dodensity.results.display import Displayed, figures_of, with_notes
from dodensity.results.distribution import Distribution
from dodensity.results.estimate import Estimate, FloatOrArray
from dodensity.results.events import Event, event_key, indicator
from dodensity.results.regions import Ellipsoids, Region, Shape, check_region, floor_of
from dodensity.results.summary import by_outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REGION_DRAWS = 4000


class JointLaw(Protocol):
    """The questions that need the study's rows and models, and not just the marginals."""

    @property
    def supports(self) -> tuple[Support, ...]: ...

    def expectation(self, function: Callable[[Array], Array]) -> OneStep: ...

    def logpdf(self, points: Array) -> Array: ...

    def sample(self, size: int, rng: Rng) -> Array: ...


def _not_joint(name: str, single: type) -> AttributeError:
    hint = f' Ask it of one outcome: ["name"].{name}(...)' * hasattr(single, name)
    return AttributeError(f"A result for several outcomes has no {name!r}.{hint}")


class JointDistribution(Displayed):
    """The joint distribution of several outcomes if everyone received one treatment.

    `JointStudy.do` returns it. `joint["name"]` is one outcome's `Distribution`. That, `mean`,
    `covariance` and `probability` are doubly robust. `logpdf`, `sample` and `region` rest on the
    model alone.

    Attributes
    ----------
    outcomes
        Their names, in the order of the last axis of points and draws.
    notes
        The warnings that apply to this result.

    Examples
    --------
    >>> import numpy as np, dodensity as dd
    >>> t, (a, b) = np.arange(600) % 2, np.random.default_rng(0).normal(size=(2, 600))
    >>> data = {"t": t, "y": 2 * t + a, "z": 3 * t + a + b}
    >>> joint = dd.fit(data, outcome=["y", "z"], treatment="t", confounders=[]).do(1)
    >>> joint.mean().value.round()
    array([2., 3.])
    >>> round(joint.probability(lambda Y: Y["z"] > Y["y"]).value, 1)
    0.8
    """

    def __init__(self, marginals: Sequence[Distribution], law: JointLaw) -> None:
        self._marginals, self.context = list(marginals), marginals[0].context
        self._source: JointLaw | None = law
        self.outcomes = [marginal.context.outcome for marginal in marginals]
        self.notes = tuple(dict.fromkeys(note for m in marginals for note in m.notes))

    @property
    def treatment(self) -> Hashable:
        """The arm's label, the dose, a tuple of them, or the policy."""
        return self.context.label

    def __getitem__(self, outcome: Hashable) -> Distribution:
        return self._marginals[find_column(outcome, self.outcomes)]

    def logpdf(self, y: ArrayLike) -> FloatOrArray:
        """The model's log density, averaged over the population. It has no intervals.

        Parameters
        ----------
        y
            A point, as a sequence or a dict by outcome; or a table or an array of points.

        Returns
        -------
        float or numpy.ndarray
            A float for one point, otherwise one value for each.
        """
        return self._at(y, self._law.logpdf)

    def sample(self, size: int, seed: int | None = None) -> Array:
        """Draw outcomes from the model, for random members of the population.

        Parameters
        ----------
        size
            The number of draws.
        seed
            By default the study's, so that asking twice gives the same draws.

        Returns
        -------
        numpy.ndarray
            Of shape (size, outcomes).
        """
        rng = np.random.default_rng(self.context.seed if seed is None else seed)
        return self._law.sample(checked_size(size), rng)

    def mean(self) -> Estimate:
        """The expected value of each outcome.

        Returns
        -------
        Estimate
            Of shape (outcomes,).
        """
        means = [marginal.mean() for marginal in self._marginals]
        return Estimate.stack(means, {"outcome": self._names})

    def covariance(self) -> Estimate:
        """The covariance matrix of the outcomes.

        Returns
        -------
        Estimate
            Of shape (outcomes, outcomes).
        """
        centres, spreads = np.array([[m.mean().value, m.std().value] for m in self._marginals]).T
        ends, spreads = np.array([m.support for m in self._marginals]).T, spreads + (spreads == 0)
        first, second = np.triu_indices(len(centres))

        def products(Y: Array) -> Array:
            deviations = (np.clip(Y, *ends) - centres) / spreads
            return deviations[:, first] * deviations[:, second]

        cells = np.zeros((len(centres),) * 2, int)
        cells[first, second] = cells[second, first] = np.arange(len(first))
        estimate, units = self._law.expectation(products), np.outer(spreads, spreads)
        value = estimate.value[cells] * units
        errors = estimate.total.errors()
        draws = None if errors is None else value + errors[:, cells] * units
        keys = {"outcome": self._names[:, None], "with": self._names}
        return Estimate(value, draws, self.context.study, keys)

    def probability(self, event: Event) -> Estimate:
        """The probability of an event that may involve several outcomes.

        Parameters
        ----------
        event
            A function that is given an array of rows x outcomes, whose columns can also be picked
            by name, and returns True or False for each row. Or a dict from outcomes to a value, a
            list or a `pandas.Interval`, all of which must hold.

        Returns
        -------
        Estimate
            A scalar, with Wilson's (1927) interval.
        """
        supports = self._law.supports
        happens = indicator(event, self.outcomes, supports)
        estimate = self._law.expectation(happens)
        value, n_effective = np.clip(estimate.value, 0, 1), self.context.n_effective
        draws = estimate.total.errors()
        if draws is not None:
            normals = estimate.event_normals(np.array([event_key(happens, supports)]))
            draws = wilson_draws(value, draws, lambda _: normals, n_effective)
        return Estimate(
            value.reshape(()), draws, self.context.study, {}, "skewed", n_effective, (0, 1)
        )

    def region(self, level: float = 0.9, shape: Shape = "density") -> Region:
        """A prediction region, which holds a given share of the population's outcomes.

        Parameters
        ----------
        level
            That share, between 0 and 1.
        shape
            "density" for the smallest such set (Hyndman, 1996), or "ellipsoid" for one around the
            mean.

        Returns
        -------
        Region
            Whose `contains` says which points are inside.
        """
        check_region(level, shape)
        draws = self.sample(_REGION_DRAWS)
        ellipsoid = Ellipsoids.of(draws[None])

        def heights(points: Array) -> Array:
            if shape == "density":
                return self._law.logpdf(points)
            return ellipsoid.heights(points[None])[0]

        floor = floor_of(heights(draws)[None], level)[0]
        return Region(
            level,
            shape,
            lambda y: self._at(y, heights) - floor,
            lambda: (self.outcomes, draws[:2000], heights(draws[:2000]) >= floor),
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each outcome's `Distribution.summary`.

        Parameters
        ----------
        level
            The confidence level of the pointwise intervals.

        Returns
        -------
        pandas.DataFrame
            The summaries one below the other, with a first column outcome.
        """
        return by_outcome({name: self[name].summary(level) for name in self.outcomes})

    def plot(self, ax: "Axes | None" = None) -> "Axes | Array":
        """Draw contours of the density for each pair of outcomes.

        Parameters
        ----------
        ax
            Where to draw; it is divided for more than two outcomes. By default a new figure.

        Returns
        -------
        Axes or numpy.ndarray
            The axes drawn on, or an array with one for each pair of outcomes.
        """
        from dodensity.plots import plot_contours

        return plot_contours([self], ax)

    if not TYPE_CHECKING:  # or every misspelt attribute would pass

        def __getattr__(self, name: str) -> NoReturn:
            raise _not_joint(name, Distribution)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_source": None}  # a shared result must not carry the study's rows

    @property
    def _law(self) -> JointLaw:
        if self._source is None:
            raise InputError(
                "This needs the study's rows, which a pickled result does not hold. Call study.do "
                "again, or ask about one outcome."
            )
        return self._source

    def __str__(self) -> str:
        names, context = ", ".join(map(str, self.outcomes)), self.context
        return f"Joint distribution of {names} under {context.intervention}{context.population}"

    def _display(self) -> tuple[str, pd.DataFrame]:
        return with_notes(str(self), self.notes), figures_of(self.summary())

    @property
    def _names(self) -> Array:
        return np.array(self.outcomes, dtype=object)

    def _at(self, y: Any, function: Callable[[Array], Array]) -> FloatOrArray:
        """A function of n x outcomes, applied to the user's points and given their shape."""
        points = checked_points(y, self.outcomes, None)
        values = function(points.reshape(-1, len(self.outcomes))).reshape(points.shape[:2])
        is_one = np.ndim(list(y.values()) if isinstance(y, dict) else y) == 1
        return values if np.ndim(y) == 3 else values.item() if is_one else values[:, 0]


@dataclass(frozen=True, repr=False)
class JointComparison(Displayed):
    """Two joint distributions with their joint uncertainty. `JointStudy.compare` returns it.

    `comparison["name"]` is one outcome's `Comparison`.

    Attributes
    ----------
    treated, reference
        The two joint distributions. Differences are treated minus reference.
    """

    treated: JointDistribution
    reference: JointDistribution
    _marginals: list[Comparison]

    def __getitem__(self, outcome: Hashable) -> Comparison:
        return self._marginals[find_column(outcome, self.treated.outcomes)]

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Each outcome's `Comparison.summary`.

        Parameters
        ----------
        level
            The confidence level of the pointwise intervals.

        Returns
        -------
        pandas.DataFrame
            The summaries one below the other, with a first column outcome.
        """
        return by_outcome({name: self[name].summary(level) for name in self.treated.outcomes})

    def plot(self, ax: "Axes | None" = None) -> "Axes | Array":
        """Draw contours of both densities for each pair of outcomes.

        Parameters
        ----------
        ax
            Where to draw; it is divided for more than two outcomes. By default a new figure.

        Returns
        -------
        Axes or numpy.ndarray
            The axes drawn on, or an array with one for each pair of outcomes.
        """
        from dodensity.plots import plot_contours

        return plot_contours([self.reference, self.treated], ax)

    if not TYPE_CHECKING:  # or every misspelt attribute would pass

        def __getattr__(self, name: str) -> NoReturn:
            raise _not_joint(name, Comparison)

    def _display(self) -> tuple[str, pd.DataFrame]:
        return difference_display(self)
