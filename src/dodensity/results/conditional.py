"""The conditional distribution of the outcome for each of some rows."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dodensity.arrays import Array, chunks, rows_per_chunk
from dodensity.data.checks import checked_size, probabilities
from dodensity.data.frames import find_column
from dodensity.data.support import Support
from dodensity.errors import InputError
from dodensity.interventions.per_row import Assigned
from dodensity.io.points import checked_points, checked_values
from dodensity.results.display import Displayed
from dodensity.results.pooled import Pooled, PooledJoint, laws_of
from dodensity.results.regions import (
    Ellipsoids,
    Region,
    Shape,
    calibrated_level,
    check_region,
    floor_of,
)
from dodensity.threads import parallel_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Conditional(Displayed):
    """p(y | x, t) for each row, averaged over the folds' models. `Study.conditional` returns it.

    Answers are plain arrays with a first axis of rows, and carry no uncertainty. For one outcome, a
    scalar or one value per row gives shape (rows,), and an argument of shape (1, k) or (rows, k)
    gives (rows, k). Several outcomes add a last axis to `y`, and to all answers but `logpdf`.
    `conditional["name"]` picks one of them.

    Attributes
    ----------
    outcomes
        The outcomes' names.

    Examples
    --------
    >>> import dodensity as dd
    >>> data = dd.data.nhefs().dropna()
    >>> study = dd.fit(data, outcome="wt82_71", treatment="qsmk", confounders=["age"])
    >>> study.conditional(data.head(5), 1).quantile([[0.1, 0.5, 0.9]]).shape
    (5, 3)
    """

    outcomes: tuple[Hashable, ...]
    _supports: tuple[Support, ...]
    _models: list[Any]
    _rows: Assigned
    _checks: list[tuple[Assigned, Array]]  # per fold: some held-out rows, and their outcomes
    _seed: int
    _n_jobs: int | None
    _holds_study_rows: bool  # as the rows asked about, or within the models

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, outcome: Hashable) -> Conditional:
        j = find_column(outcome, self.outcomes)
        models = [model.marginal(j) for model in self._models] if self._is_joint else self._models
        return replace(
            self,
            outcomes=self.outcomes[j : j + 1],
            _supports=self._supports[j : j + 1],
            _models=models,
            _checks=[(rows, y[:, [j]]) for rows, y in self._checks],
        )

    def take(self, positions: ArrayLike) -> Conditional:
        """Select rows.

        Parameters
        ----------
        positions
            One position or several, counted from 0.

        Returns
        -------
        Conditional
            The distributions of those rows.
        """
        return replace(self, _rows=self._rows.take(np.atleast_1d(positions)))

    def logpdf(self, y: ArrayLike) -> Array:
        """The log density; at a point mass or for a discrete outcome, the log probability.

        Parameters
        ----------
        y
            One point for all rows, one per row, or k in each. Several outcomes may be a table.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,) or (rows, k).
        """
        return self._at(y, lambda laws, y, _: laws.logpdf(y))

    def cdf(self, y: ArrayLike) -> Array:
        """P(Y <= y). With several outcomes, the marginal CDF of each.

        Parameters
        ----------
        y
            As for `logpdf`.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,) or (rows, k), with a last axis for several outcomes.
        """
        if not self._is_joint:
            return self._at(y, lambda laws, y, _: laws.cdf(y))
        points = checked_points(y, self.outcomes, len(self))
        cdfs = np.dstack([self[name].cdf(points[..., j]) for j, name in enumerate(self.outcomes)])
        return cdfs if np.ndim(y) == 3 else cdfs[:, 0]

    def quantile(self, p: ArrayLike) -> Array:
        """The smallest y with P(Y <= y) >= p. With several outcomes, for each separately.

        Parameters
        ----------
        p
            Levels from 0 to 1. A list that is not as long as the rows is asked of every row.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,) or (rows, k), with a last axis for several outcomes.
        """
        if self._is_joint:
            return np.stack([self[name].quantile(p) for name in self.outcomes], axis=-1)
        p = probabilities(p)
        shared = p.ndim == 1 and len(p) != len(self)
        if p.ndim == 1 and not shared and 1 < len(p) < 100 and (np.diff(p) > 0).all():
            raise InputError(
                f"These {len(p)} levels could be one for each row, or all for every row. Pass "
                "shape (rows, 1) for the first, and [levels] for the second."
            )
        return self._at(p[None] if shared else p, lambda laws, p, _: laws.quantile(p))

    def mean(self) -> Array:
        """The expected outcome.

        Returns
        -------
        numpy.ndarray
            Of shape (rows,), or (rows, outcomes).
        """
        return self._by_chunk(lambda laws, _: laws.mean(), 1)

    def sample(self, size: int = 1, seed: int | None = None) -> Array:
        """Simulate outcomes.

        Parameters
        ----------
        size
            The number of draws for each row.
        seed
            By default the study's.

        Returns
        -------
        numpy.ndarray
            Of shape (rows, size), or (rows, size, outcomes).
        """
        size = checked_size(size)
        return self._by_chunk(lambda laws, rows: self._draws(laws, rows, size, seed), size)

    def region(self, level: float = 0.9, shape: Shape = "density") -> Region:
        """A prediction region for each row's outcome.

        The regions are resized if their coverage of the study's held-out outcomes is clearly off.
        That calibrates them on average over rows, and not for each row.

        Parameters
        ----------
        level
            The probability that a region holds its row's outcome.
        shape
            "density" for the smallest such set, or "ellipsoid" for one around the mean.

        Returns
        -------
        Region
            Its `contains` answers for each row.
        """
        check_region(level, shape)
        size, nominal = int(np.clip(20 / (1 - level), 200, 5000)), level
        if self._is_joint or not self._supports[0].discrete:
            if not self._checks:
                raise InputError(
                    "region needs the study's rows, which a pickled result does not hold. Call "
                    "study.conditional again."
                )
            levels = [held._covering_levels(y, shape, size) for held, y in self._held_out()]
            nominal = calibrated_level(level, np.concatenate(levels))

        def margin(laws: Any, y: Array, rows: slice) -> Array:
            heights, drawn = self._heights(laws, y, rows, shape, size)
            return heights - floor_of(drawn, nominal)[:, None]

        def example() -> tuple[tuple[Hashable, ...], Array, Array]:
            first = self.take(0)
            draws = first.sample(2000)
            return (
                self.outcomes,
                np.atleast_3d(draws)[0],
                np.asarray(first.region(level, shape).contains(draws))[0],
            )

        return Region(level, shape, lambda y: self._at(y, margin, size), example)

    def plot(self, ax: "Axes | None" = None) -> "Axes | Array":
        """Draw the quantiles of up to 60 rows, in order of their medians.

        Parameters
        ----------
        ax
            Where to draw; it is divided for several outcomes. By default a new figure.

        Returns
        -------
        Axes or numpy.ndarray
            The axes drawn on, or an array with one for each outcome.
        """
        from dodensity.plots.regions import plot_conditional

        return plot_conditional(self, ax)

    def __getstate__(self) -> dict[str, Any]:
        if self._holds_study_rows:
            raise InputError(
                "These conditional laws cannot be pickled, since they are of the study's own rows, "
                "or their model keeps rows. Save their quantiles or draws, or pickle the study."
            )
        outlines = tuple(support.outline() for support in self._supports)
        return vars(replace(self, _supports=outlines, _rows=self._rows.detached(), _checks=[]))

    def _display(self) -> tuple[str, pd.DataFrame]:
        first = self.take(np.arange(min(len(self), 5)))
        means = first.mean().reshape(len(first), -1)
        heading = f"Conditional laws of {', '.join(map(str, self.outcomes))} for {len(self):,} rows"
        table = pd.DataFrame(means, columns=[f"mean of {name}" for name in self.outcomes])
        return heading, table.reset_index(names="row")

    @property
    def _is_joint(self) -> bool:
        return len(self.outcomes) > 1

    def _held_out(self) -> Iterator[tuple[Conditional, Array]]:
        """Each fold's model on some of the rows that it never saw, with their outcomes."""
        for model, (rows, y) in zip(self._models, self._checks, strict=True):
            if len(rows):
                yield replace(self, _models=[model], _rows=rows), y if self._is_joint else y[:, 0]

    def _covering_levels(self, y: Array, shape: Shape, size: int) -> Array:
        """For each row, the lowest level whose region holds its outcome."""

        def covering_level(laws: Any, y: Array, rows: slice) -> Array:
            heights, drawn = self._heights(laws, y, rows, shape, size)
            return ((drawn > heights).sum(1, keepdims=True) + 0.5) / (size + 1)

        return self._at(y, covering_level, size)

    def _heights(
        self, laws: Any, y: Array, rows: slice, shape: Shape, size: int
    ) -> tuple[Array, Array]:
        """The heights of the points and of simulated outcomes, as `regions` defines them."""
        draws = self._draws(laws, rows, size, None)
        if shape == "density":
            return laws.logpdf(y), laws.logpdf(draws)
        # Fitted to separate draws: in-sample distances are too small, and the region would be too.
        ellipsoids = Ellipsoids.of(np.atleast_3d(self._draws(laws, rows, size, self._seed + 1)))
        return ellipsoids.heights(np.atleast_3d(y)), ellipsoids.heights(np.atleast_3d(draws))

    def _draws(self, laws: Any, rows: slice, size: int, seed: int | None) -> Array:
        rng = np.random.default_rng([self._seed if seed is None else seed, 4, rows.start])
        return laws.sample(len(range(len(self))[rows]), size, rng)

    def _at(self, y: Any, ask: Callable[[Any, Array, slice], Array], width: int = 1) -> Array:
        if self._is_joint:
            points = checked_points(y, self.outcomes, len(self))
        else:
            points = checked_values(y, len(self))
        answers = self._by_chunk(
            lambda laws, rows: ask(laws, points if len(points) == 1 else points[rows], rows),
            width if width > 1 else points.shape[1],
        )
        return answers if np.ndim(y) == points.ndim else answers[:, 0]

    def _by_chunk(self, ask: Callable[[Any, slice], Array], width: int) -> Array:
        def answer(rows: slice) -> Array:
            X, support = self._rows.design(rows), self._supports[0]
            parts = [laws_of(model, X, support) for model in self._models]
            return ask(PooledJoint(parts) if self._is_joint else Pooled(parts, support), rows)

        parts = chunks(len(self), min(rows_per_chunk(width), 1024))
        return np.concatenate(list(parallel_map(answer, parts, self._n_jobs)))
