"""What a study of one outcome and a study of several have in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dodensity.arrays import Array
from dodensity.data.alignment import in_row_order
from dodensity.data.checks import probabilities
from dodensity.data.frames import find_column
from dodensity.engine.run import Engine
from dodensity.errors import DataWarning, InputError, OverlapWarning, listing
from dodensity.estimands.individuals import conditional_laws
from dodensity.interventions.per_row import Assigned, assign
from dodensity.interventions.population import Population
from dodensity.interventions.supported import Supported
from dodensity.interventions.typical import typical_doses, typical_treatments
from dodensity.io.new_rows import read_new_rows
from dodensity.io.origin import Origin
from dodensity.nuisances.model_choice import ModelChoice
from dodensity.results import Conditional, Distribution, JointDistribution
from dodensity.results.display import Displayed, with_notes

if TYPE_CHECKING:
    from dodensity.study import Study

Among = Mapping[Hashable, Any] | Literal["overlap"] | None


class BaseStudy(Displayed, ABC):
    """What `Study` and `JointStudy` share. Asking a question changes no other answer.

    Attributes
    ----------
    outcomes, treatments, confounders
        The names of the columns.
    doses
        The treatment columns that are doses.
    arms
        The labels of the other treatment columns, sorted: tuples if there are several such columns.
    source, columns
        What was read, in words; and a table of each column's role, type, values and missing cells.
    n_rows, n_sampled
        The size of the population, all of which is scored; and how many of its rows the models
        learnt from.
    model
        The name of the outcome model, or None under `method="ipw"`.
    model_scores
        Under `model="auto"`, each candidate's held-out log-likelihood; otherwise None.
    settings
        The method and the model, in words.
    notes
        The warnings that fitting raised.
    """

    def __init__(
        self, engine: Engine, choice: ModelChoice, origin: Origin, outcome: int | None = None
    ) -> None:
        self._engine, self._origin, self._outcome = engine, origin, outcome
        rows, treatment, repeats = engine.rows, engine.rows.treatment, engine.settings.repeats
        self.source, self.columns = origin.description, origin.columns
        self.outcomes = (
            list(rows.roles.outcomes) if outcome is None else [rows.roles.outcomes[outcome]]
        )
        self.treatments, self.doses = list(treatment.names), list(treatment.dose_names)
        self.confounders = list(rows.roles.confounders)
        self.arms = treatment.arm_labels()
        self.n_rows, self.n_sampled = rows.schema.counts.usable, len(rows)
        self.model, self.model_scores = choice.name, choice.scores
        self.settings = f"cross-fitted {repeats} times, " * (repeats > 1) + choice.description
        if self.n_sampled < self.n_rows:
            self.settings = f"all scored, by models from {self.n_sampled:,}; {self.settings}"
        self.notes = engine.notes

    @abstractmethod
    def __getitem__(self, outcome: Hashable) -> "Study":
        """The study of one outcome."""

    @abstractmethod
    def do(self, t: Any, among: Among = None) -> Distribution | JointDistribution:
        """The distribution of the outcome, or of the outcomes, if everyone received `t`."""

    @cached_property
    def row_positions(self) -> Array:
        """Where the population's rows lie in the table, counting from 0."""
        return np.concatenate(self._engine.collect(lambda chunk: chunk.rows.positions))

    def conditional(self, rows: Any, t: Any) -> Conditional:
        """p(y | x, t) for each row: the model's answer, without a correction.

        Parameters
        ----------
        rows
            A table or a file with the confounders, and any other columns. None means the study's
            own rows.
        t
            One arm or dose as for `do`, or one for each row: a sequence, or for several treatments
            a table.

        Returns
        -------
        Conditional
            A law for each row.
        """
        (asked,) = self._assigned(rows, t)
        return conditional_laws(self._engine, self._outcome, asked, rows is None)

    def cate(self, rows: Any, t: Any, reference: Any) -> Array:
        """The conditional average treatment effect, E[Y | x, t] - E[Y | x, reference].

        The model's effects are corrected where its errors on held-out rows show a pattern, and
        average to the study's own mean effect.

        Parameters
        ----------
        rows, t, reference
            As `rows` and `t` for `conditional`.

        Returns
        -------
        numpy.ndarray
            One effect for each row; with several outcomes, a column for each.
        """
        return self._effects(*self._assigned(rows, t, reference))

    def cqte(self, rows: Any, t: Any, reference: Any, p: ArrayLike = 0.5) -> Array:
        """Conditional quantile treatment effects.

        This compares two quantiles of each row's law. It is not a quantile of the row's effect.

        Parameters
        ----------
        rows, t, reference
            As `rows` and `t` for `conditional`.
        p
            A level from 0 to 1, or several.

        Returns
        -------
        numpy.ndarray
            Rows, or rows x levels; and then outcomes if there are several.
        """
        both, levels = self._assigned(rows, t, reference), probabilities(p)
        levels = levels.reshape(1, -1) if levels.ndim else levels
        first, second = (conditional_laws(self._engine, self._outcome, own, False) for own in both)
        return first.quantile(levels) - second.quantile(levels)

    def dose_range(self, arm: Any = None, among: Among = None) -> tuple[float, float]:
        """The supported stretch of a lone dose that holds most rows.

        Parameters
        ----------
        arm
            The arm's label, if the treatment has arms too.
        among
            As for `do`.

        Returns
        -------
        tuple of float
            Its lowest and highest dose.
        """
        return self._supported(among).dose_range(arm)

    def typical_treatments(self, among: Among = None) -> list[Hashable]:
        """Values of `t` to start from.

        Parameters
        ----------
        among
            As for `do`.

        Returns
        -------
        list
            Every arm, with any named like a control first, at low, middle and high doses.
        """
        return typical_treatments(self._supported(among))

    def typical_doses(self, among: Among = None) -> list[float]:
        """Doses for `curve`, if the treatment is one dose.

        Parameters
        ----------
        among
            As for `do`.

        Returns
        -------
        list of float
            Supported doses, in round steps.
        """
        return typical_doses(self._supported(among))

    def categories(self, confounder: Hashable) -> list[Hashable] | None:
        """The values of a confounder that is a category.

        Parameters
        ----------
        confounder
            Its name.

        Returns
        -------
        list or None
            None for a number or a date.
        """
        levels = self._engine.rows.encoder.levels.get(find_column(confounder, self.confounders))
        return None if levels is None else list(levels)

    def codes(self, outcome: Hashable) -> dict[Hashable, float]:
        """The number that stands for each word of an outcome.

        Parameters
        ----------
        outcome
            Its name.

        Returns
        -------
        dict
            Empty if it was numbers already.
        """
        name = self.outcomes[find_column(outcome, self.outcomes)]
        return dict(self._origin.recoding.words.get(name, {}))

    def report(
        self,
        path: str | Path,
        at: Iterable[Any] | None = None,
        reference: Any = None,
        among: Among = None,
        level: float = 0.95,
        force: bool = False,
    ) -> Path:
        """Writes one self-contained HTML file with the findings and their checks.

        Parameters
        ----------
        path
            The file.
        at, reference
            The treatments to compare; by default `typical_treatments()`, against the first.
        among, level
            As for `do`, and the confidence level of the tables.
        force
            Whether an earlier file may be replaced.

        Returns
        -------
        pathlib.Path
            The file.
        """
        from dodensity.report.files import save_report

        return save_report(self, Path(path), at, reference, among, level, force)

    @abstractmethod
    def _effects(self, first: Assigned, second: Assigned) -> Array: ...

    def _population(self, among: Among) -> Population:
        population = Population.of(among, self._engine.rows)
        if population.description:
            self._engine.cache.get(population, partial(population.check, self._engine))
        return population

    def _supported(self, among: Among) -> Supported:
        """The weights are the same for all outcomes, so the first serves for several."""
        population, outcome = self._population(among), self[self.outcomes[0]]._outcome
        return Supported(self._engine.samples(population, outcome), population)

    def _assigned(self, rows: Any, *treatments: Any) -> list[Assigned]:
        if self.model is None:
            raise InputError("method='ipw' fits no model of each row. Use 'aipw' or 'plugin'.")
        encoder, treatment = self._engine.rows.encoder, self._engine.rows.treatment
        if rows is None:
            confounders = np.vstack(self._engine.collect(lambda chunk: chunk.rows.confounders))
        else:
            confounders, notes = read_new_rows(rows, encoder, self._origin)
            confounders = encoder.with_summaries(confounders)
            for note in notes:
                warnings.warn(note, DataWarning, stacklevel=3)
        assigned = []
        for t in treatments:
            is_one = isinstance(t, pd.Series) and set(t.index) == set(self.treatments)
            t = t if is_one else in_row_order(t, rows, "the treatment")
            codes, doses, notes = assign(treatment, t, len(confounders))
            for note in notes:
                warnings.warn(note, OverlapWarning, stacklevel=3)
            assigned.append(Assigned(treatment, encoder, confounders, codes, doses))
        return assigned

    def _warn_of_overlap(self, *laws: Distribution) -> None:
        notes = [note for law in laws for note in law.notes if note not in self.notes]
        if len(notes) > 2:
            notes = [f"{notes[0]} The same goes for {len(notes) - 1} more of these doses."]
        for note in notes:
            warnings.warn(note, OverlapWarning, stacklevel=3)

    def _display(self) -> tuple[str, pd.DataFrame]:
        arms = f" (arms {listing(self.arms)})" if self.arms else ""
        heading = (
            f"Study of {', '.join(map(str, self.outcomes))} under "
            f"{', '.join(map(str, self.treatments))}{arms}: {self.n_rows:,} rows, "
            f"{len(self.confounders)} confounders, {self.settings}"
        )
        return with_notes(heading, self.notes), self.columns
