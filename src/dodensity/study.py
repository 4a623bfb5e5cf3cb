"""`fit` and `Study`: the wiring from a table to its results."""

import uuid
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np

from dodensity.arrays import Array, effective_size
from dodensity.data.rows import Roles, Rows, read_rows
from dodensity.errors import DataWarning, InputError, OverlapWarning, listing
from dodensity.estimation.folds import make_folds
from dodensity.estimation.grid import Grid
from dodensity.estimation.influence import CdfEstimate, Method, Multipliers
from dodensity.estimation.nuisances import Nuisances, fit_nuisances
from dodensity.estimation.scoring import score_rows
from dodensity.estimation.sums import assign_groups
from dodensity.models import MCD, DensityModel
from dodensity.progress import progress_bar
from dodensity.results import Comparison, Distribution
from dodensity.results.distribution import Context
from dodensity.threads import single_threaded
from dodensity.treatments.arms import Arms
from dodensity.treatments.population import Population
from dodensity.treatments.weights import arm_weighting

Among = Mapping[Hashable, Any] | Literal["overlap"] | None


def fit(
    data: Any,
    *,
    outcome: Hashable | Sequence[Hashable],
    treatment: Hashable | Sequence[Hashable],
    confounders: Iterable[Hashable],
    model: DensityModel | None = None,
    method: Method = "aipw",
    propensity: Any = None,
    weights: Hashable | None = None,
    cluster: Hashable | None = None,
    treatment_type: Literal["arms"] | None = None,
    folds: float = 5,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> "Study":
    """Learn from a table what is needed to answer p(y | do(t)) for every arm t.

    Parameters
    ----------
    data
        A pandas, polars or Arrow table, or the path of a CSV or Parquet file.
    outcome
        A numeric or boolean column. Rows where it is missing are reweighted, and counted.
    treatment
        A column with two or more arms. Rows where it is missing are left out, and counted.
    confounders
        The columns, fixed before treatment, that affect both treatment and outcome. They may be
        text, dates or incomplete. `[]` means a randomised trial.
    model
        A conditional density model; by default `dd.models.MCD()`.
    method
        "aipw" is doubly robust. "ipw" uses only the propensity. "plugin" uses only the model,
        and reports no intervals.
    propensity
        A scikit-learn classifier, or known probabilities: a dict from each arm to a number or to
        one number per row. With two arms it may be just a number, an array or a column name,
        which is the chance of the later arm in sorted order, such as 1 or True.
    weights, cluster
        The columns of sampling weights, and of clusters whose rows are not independent.
    treatment_type
        "arms" allows a numeric treatment with more than 10 values.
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
    _check_options(method, treatment_type, model, seed, n_jobs)
    roles = Roles.of(
        outcome,
        treatment,
        confounders,
        weights=weights,
        cluster=cluster,
        propensity=propensity if isinstance(propensity, str) else None,
    )
    rows = read_rows(data, roles)
    arms = Arms.of(rows, declared=treatment_type == "arms")
    for note in rows.notes():
        warnings.warn(note, DataWarning, stacklevel=2)

    fold_rng, group_rng, model_rng = np.random.default_rng(seed).spawn(3)
    splits = make_folds(folds, 2 * arms.codes + rows.observed, rows, fold_rng)
    model = None if method == "ipw" else MCD() if model is None else model
    with progress_bar("Fitting", len(splits), progress) as advance:
        nuisances = fit_nuisances(rows, arms, splits, model, propensity, model_rng, n_jobs, advance)
    for note in nuisances.notes:
        warnings.warn(note, OverlapWarning, stacklevel=2)
    return Study(rows, arms, nuisances, assign_groups(rows.units, group_rng), method, seed, n_jobs)


def _check_options(method: Any, treatment_type: Any, model: Any, seed: Any, n_jobs: Any) -> None:
    if method not in get_args(Method):
        raise InputError(f"method={method!r} is unknown. Choose from {listing(get_args(Method))}.")
    if treatment_type not in (None, "arms"):
        raise InputError(f"treatment_type={treatment_type!r} is unknown. Pass 'arms' or None.")
    if model is not None and (isinstance(model, type) or not hasattr(model, "cdf")):
        raise InputError(f"model={model!r} is not a density model. Pass one like dd.models.MCD().")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed={seed!r} is not valid. Pass a whole number, 0 or more.")
    if n_jobs == 0:
        raise InputError("n_jobs=0 is not valid. Pass a number of threads, or -1 for all cores.")


class Study:
    """A fitted study, which `fit` returns. Asking it a question changes no other answer.

    Attributes
    ----------
    arms
        The treatment's labels, sorted.
    confounders
        The columns adjusted for.
    n_rows
        The size of the population.
    notes
        The warnings that fitting raised.
    """

    def __init__(
        self,
        rows: Rows,
        arms: Arms,
        nuisances: Nuisances,
        groups: Array,
        method: Method,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self._rows, self._arms, self._nuisances, self._groups = rows, arms, nuisances, groups
        self._method, self._seed, self._n_jobs = method, int(seed), n_jobs
        self._multipliers = Multipliers((self._seed, 1), int(groups.max()) + 1)
        self._identity = uuid.uuid4().hex
        self._answers: dict[tuple[int, str, bytes], Distribution] = {}
        self.arms = list(arms.shown)
        self.confounders = list(rows.roles.confounders)
        self.n_rows = len(rows)
        self.notes = (*rows.notes(), *nuisances.notes)

    def do(self, t: Any, among: Among = None) -> Distribution:
        """The distribution of the outcome if everyone received arm `t`.

        Parameters
        ----------
        t
            One of `arms`.
        among
            Narrows "everyone". "overlap" keeps the rows that could have had any arm. A dict maps
            confounders or the treatment to a value, a list or a `pandas.Interval`.

        Raises
        ------
        InputError
            If over a quarter of the population has no counterpart in the arm.
        """
        return self._warned(self._answer(t, among))

    def compare(self, t: Any, reference: Any, among: Among = None) -> Comparison:
        """Two distributions with their joint uncertainty. Differences are t minus reference."""
        treated, other = self._answer(t, among), self._answer(reference, among)
        return Comparison(self._warned(treated), self._warned(other))

    def _warned(self, distribution: Distribution) -> Distribution:
        for note in distribution.notes[len(self.notes) :]:
            warnings.warn(note, OverlapWarning, stacklevel=3)
        return distribution

    def _answer(self, t: Any, among: Among) -> Distribution:
        code = self._arms.code(t)
        population = Population.of(
            among, self._rows, self._arms, self._nuisances.chances.propensities
        )
        key = (code, population.description, population.key())
        if key not in self._answers:
            with single_threaded():
                self._answers[key] = self._estimate(code, population)
        return self._answers[key]

    def _estimate(self, code: int, population: Population) -> Distribution:
        rows, arms, nuisances = self._rows, self._arms, self._nuisances
        weighting = arm_weighting(rows, arms, code, population, nuisances.chances)
        grid = Grid.over(rows.support, rows.outcome[weighting.weights > 0])
        sums = score_rows(rows, arms, code, nuisances, weighting, grid, self._groups, self._n_jobs)
        scored = np.concatenate(nuisances.scored)
        context = Context(
            study=self._identity,
            method=self._method,
            seed=self._seed,
            outcome=rows.roles.outcome,
            treatment=arms.name,
            label=arms.labels[code],
            among=population.description,
            n_effective=effective_size(weighting.weights[scored]),
            missing_outcomes=int(
                ((arms.codes == code) & population.eligible & ~rows.observed).sum()
            ),
            missing_treatments=rows.missing_treatments,
            notes=(*self.notes, *weighting.notes),
        )
        return Distribution(
            grid, CdfEstimate.of(sums, self._method, self._multipliers, code), context
        )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_answers": {}}

    def __repr__(self) -> str:
        roles = self._rows.roles
        heading = (
            f"Study of {roles.outcome} under {roles.treatment} ({listing(self.arms)}): "
            f"{self.n_rows:,} rows, {len(roles.confounders)} confounders, method {self._method}"
        )
        return "\n".join([heading, *self.notes])
