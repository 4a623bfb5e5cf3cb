"""`fit` and `Study`: the wiring from a table to its results."""

import uuid
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from dodensity.data.rows import Roles, read_rows
from dodensity.errors import DataWarning, InputError, OverlapWarning, listing
from dodensity.estimation.estimator import Estimator
from dodensity.estimation.folds import make_folds
from dodensity.estimation.influence import Method
from dodensity.estimation.model_choice import ModelChoice
from dodensity.estimation.nuisances import fit_nuisances
from dodensity.estimation.sums import Groups
from dodensity.models import DensityModel
from dodensity.models.catalogue import canonical_name
from dodensity.progress import progress_bar
from dodensity.results import Comparison, Curve, Distribution
from dodensity.results.context import Context
from dodensity.threads import parallel_map
from dodensity.treatments.population import Population
from dodensity.treatments.treatment import Intervention, Treatment, TreatmentType
from dodensity.treatments.typical import curve_interventions, typical_interventions

Among = Mapping[Hashable, Any] | Literal["overlap"] | None


def fit(
    data: Any,
    *,
    outcome: Hashable | Sequence[Hashable],
    treatment: Hashable | Sequence[Hashable],
    confounders: Iterable[Hashable],
    model: DensityModel | str | None = None,
    method: Method = "aipw",
    propensity: Any = None,
    weights: Hashable | None = None,
    cluster: Hashable | None = None,
    treatment_type: TreatmentType | Mapping[Hashable, TreatmentType] | None = None,
    folds: float = 5,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> "Study":
    """Learn from a table what is needed to answer p(y | do(t)) for any treatment t.

    Parameters
    ----------
    data
        A pandas, polars or Arrow table, or the path of a CSV or Parquet file.
    outcome
        A numeric or boolean column. Rows where it is missing are reweighted, and counted.
    treatment
        A column or a list of columns. One that holds more than 10 different numbers is a dose,
        and any other has arms. Rows with a missing treatment are left out, and counted.
    confounders
        The columns, fixed before treatment, that affect both treatment and outcome. They may be
        text, dates or incomplete. `[]` means a randomised trial.
    model
        A conditional density model, or the name of one: "MCD" (the default), "MCD:MLP",
        "MCD:CatBoost", "Flow" or "Forest". "auto" picks among those installed, by held-out
        likelihood.
    method
        "aipw" is doubly robust. "ipw" uses only the propensity. "plugin" uses only the model,
        and reports no intervals.
    propensity
        A scikit-learn classifier, or known probabilities: a dict from each arm to a number or to
        one number per row. With two arms it may be just a number, an array or a column name,
        which is the chance of the later arm in sorted order, such as 1 or True. For one dose
        it may be a conditional density model, or a classifier, which is given bins of the dose.
    weights, cluster
        The columns of sampling weights, and of clusters whose rows are not independent.
    treatment_type
        "arms" or "dose", or a dict of them by column, overrides that rule.
    folds
        The number of cross-fitting folds, or the fraction to train on in a single split.
    seed
        Fixes every random choice, and replaces the `random_state` of `model` and `propensity`.
    n_jobs
        The number of threads; by default all cores. It does not change results.
    progress
        Whether to show a progress bar.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=2000)
    >>> t = x + rng.logistic(size=2000) > 0
    >>> table = {"x": x, "t": t, "y": 2 * t + x + rng.normal(size=2000)}
    >>> study = fit(table, outcome="y", treatment="t", confounders=["x"])
    >>> round((study.do(True).mean() - study.do(False).mean()).value)
    2
    """
    _check_options(method, model, propensity, seed, n_jobs)
    model = canonical_name(model) if isinstance(model, str) else model
    roles = Roles.of(
        outcome,
        treatment,
        confounders,
        weights=weights,
        cluster=cluster,
        propensity=propensity if isinstance(propensity, str) else None,
    )
    rows = read_rows(data, roles)
    assigned = Treatment.of(rows, treatment_type)
    if method == "ipw" and assigned.n_doses > 1:
        raise InputError("method='ipw' cannot weight for several doses. Use 'aipw' or 'plugin'.")
    for note in rows.notes():
        warnings.warn(note, DataWarning, stacklevel=2)

    fold_rng, group_rng, model_rng, choice_rng = np.random.default_rng(seed).spawn(4)
    splits = make_folds(folds, rows, assigned, fold_rng)
    choice = ModelChoice.of(model, method, rows, assigned, splits, choice_rng, n_jobs)
    with progress_bar("Fitting", len(splits), progress) as advance:
        nuisances = fit_nuisances(
            rows, assigned, splits, choice.model, propensity, model_rng, n_jobs, advance
        )
    for note in nuisances.notes:
        warnings.warn(note, OverlapWarning, stacklevel=2)
    # A lone dose rests on fewer rows and is asked about many times, so it gets fewer groups.
    groups = Groups.of(rows.units, 400 if assigned.n_doses == 1 else 1000, group_rng)
    return Study(Estimator(rows, assigned, nuisances, groups, method, int(seed)), choice, n_jobs)


def _check_options(method: Any, model: Any, propensity: Any, seed: Any, n_jobs: Any) -> None:
    if method not in get_args(Method):
        raise InputError(f"method={method!r} is unknown. Choose from {listing(get_args(Method))}.")
    if not isinstance(model, str | None) and (isinstance(model, type) or not hasattr(model, "cdf")):
        raise InputError(f"model={model!r} is not a density model. Pass one like dd.models.MCD().")
    if isinstance(propensity, type):
        raise InputError(f"propensity= takes an instance. Pass {propensity.__name__}().")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed={seed!r} is not valid. Pass a whole number, 0 or more.")
    if n_jobs == 0:
        raise InputError("n_jobs=0 is not valid. Pass a number of threads, or -1 for all cores.")


class Study:
    """A fitted study, which `fit` returns. Asking it a question changes no other answer.

    Attributes
    ----------
    treatments, confounders
        The names of the columns.
    doses
        The treatment columns that are doses.
    arms
        The labels of the other treatment columns, sorted: tuples if there are several such columns.
    n_rows
        The size of the population.
    model
        The name of the outcome model, or None under `method="ipw"`.
    model_scores
        Under `model="auto"`, each candidate's held-out log-likelihood; otherwise None.
    settings
        The method and the model, in words.
    notes
        The warnings that fitting raised.
    """

    def __init__(self, estimator: Estimator, choice: ModelChoice, n_jobs: int | None) -> None:
        self._estimator, self._n_jobs = estimator, n_jobs
        self._identity = uuid.uuid4().hex
        self._answers: dict[tuple[str, str, bytes], Distribution] = {}
        rows, treatment = estimator.rows, estimator.treatment
        self.treatments, self.doses = list(treatment.names), list(treatment.dose_names)
        self.confounders = list(rows.roles.confounders)
        self.arms = treatment.arm_labels()
        self.n_rows = len(rows)
        self.model, self.model_scores, self.settings = (
            choice.name,
            choice.scores,
            choice.description,
        )
        self.notes = (*rows.notes(), *estimator.nuisances.notes)

    def do(self, t: Any, among: Among = None) -> Distribution:
        """The distribution of the outcome if everyone received `t`.

        Parameters
        ----------
        t
            An arm's label or a dose; for several treatments, a sequence or a dict of them.
        among
            Narrows "everyone". "overlap" keeps the rows that could have had any arm. A dict maps
            confounders, or treatments with arms, to a value, a list or a `pandas.Interval`.

        Raises
        ------
        InputError
            If over a quarter of the population has no counterpart under `t`, or if few rows have
            doses near it. The message says what can be answered.
        """
        return self._distributions([t], among)[0]

    def compare(self, t: Any, reference: Any, among: Among = None) -> Comparison:
        """Two distributions with their joint uncertainty. Differences are t minus reference."""
        return Comparison(*self._distributions([t, reference], among))

    def curve(self, doses: Iterable[Any], among: Among = None) -> Curve:
        """The distributions along a sequence of doses, each given as for `do`."""
        if not self.doses:
            raise InputError(f"{listing(self.treatments)} has arms and no dose. Use do or compare.")
        if isinstance(doses, Mapping) or not np.iterable(doses) or not (doses := list(doses)):
            raise InputError("curve takes a sequence of doses, such as np.linspace(0, 10, 20).")
        return Curve(tuple(self._distributions(doses, among)))

    def dose_range(self, arm: Any = None, among: Among = None) -> tuple[float, float]:
        """The ends of the supported stretch of a lone dose that holds most rows, within an arm."""
        treatment = self._estimator.treatment
        if treatment.n_doses != 1:
            raise InputError("dose_range needs a treatment with exactly one dose.")
        return self._estimator.widest_range(treatment.dosed_code(arm), self._population(among))

    def typical_treatments(self, among: Among = None) -> list[Any]:
        """Values of `t` to start from: every arm, at low, middle and high doses."""
        range_of = partial(self._estimator.widest_range, population=self._population(among))
        return [at.label for at in typical_interventions(self._estimator.treatment, range_of)]

    def typical_doses(self, among: Among = None) -> list[float]:
        """Supported doses in round steps, for `curve`, if the treatment is one dose."""
        estimator, population = self._estimator, self._population(among)
        if self.treatments != self.doses or len(self.doses) != 1:
            raise InputError("typical_doses needs a treatment that is exactly one dose.")
        range_of = partial(estimator.widest_range, population=population)
        steps = curve_interventions(estimator.treatment, range_of)
        return [at.label for at in steps if estimator.supports(at, population)]

    def _population(self, among: Among) -> Population:
        estimator = self._estimator
        propensities = estimator.nuisances.chances.propensities
        return Population.of(among, estimator.rows, estimator.treatment, propensities)

    def _distributions(self, wanted: list[Any], among: Among) -> list[Distribution]:
        population = self._population(among)
        interventions = [self._estimator.treatment.resolve(t) for t in wanted]
        # Threads work on rows for one or two questions, and on questions for a curve.
        inner, outer = (self._n_jobs, 1) if len(wanted) <= 2 else (1, self._n_jobs)

        def answer(at: Intervention) -> Distribution:
            key = (at.description, population.description, population.key())
            if key not in self._answers:
                self._answers[key] = self._distribution(at, population, inner)
            return self._answers[key]

        distributions = list(parallel_map(answer, interventions, outer))
        notes = [note for d in distributions for note in d.notes[len(self.notes) :]]
        if len(notes) > 2:
            notes = [f"{notes[0]} The same goes for {len(notes) - 1} more of these doses."]
        for note in notes:
            warnings.warn(note, OverlapWarning, stacklevel=3)
        return distributions

    def _distribution(
        self, at: Intervention, population: Population, n_jobs: int | None
    ) -> Distribution:
        estimator, rows = self._estimator, self._estimator.rows
        answer = estimator.estimate(at, population, n_jobs)
        in_arm = (estimator.treatment.arms.codes == at.code) & population.eligible
        context = Context(
            study=self._identity,
            method=estimator.method,
            seed=estimator.seed,
            outcome=rows.roles.outcome,
            treatments=rows.roles.treatments,
            values=at.values,
            label=at.label,
            arm=at.code,
            among=population.description,
            n_effective=answer.n_effective,
            missing_outcomes=int((in_arm & ~rows.observed).sum()),
            missing_treatments=rows.missing_treatments,
            notes=(*self.notes, *answer.notes),
        )
        return Distribution(answer.grid, answer.cdf, context)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_answers": {}}

    def __repr__(self) -> str:
        arms = f" (arms {listing(self.arms)})" if self.arms else ""
        heading = (
            f"Study of {self._estimator.rows.roles.outcome} under "
            f"{', '.join(map(str, self.treatments))}{arms}: {self.n_rows:,} rows, "
            f"{len(self.confounders)} confounders, {self.settings}"
        )
        return "\n".join([heading, *self.notes])
