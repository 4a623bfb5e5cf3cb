"""`fit`: the wiring from a table to a study."""

import os
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, get_args

import numpy as np

from dodensity.data.origin import Origin, as_code, shareable
from dodensity.data.overview import column_table
from dodensity.data.reading import DateOrder, Decimal, Reading, Spellings
from dodensity.data.recoding import Recoding
from dodensity.data.roles import Roles
from dodensity.data.rows import Rows, read_rows
from dodensity.data.tables import Table
from dodensity.errors import DataWarning, InputError, OverlapWarning, listing
from dodensity.estimation.estimator import Estimator
from dodensity.estimation.folds import make_folds
from dodensity.estimation.influence import Method
from dodensity.estimation.model_choice import ModelChoice
from dodensity.estimation.nuisances import fit_nuisances
from dodensity.estimation.sums import Groups
from dodensity.joint_study import JointStudy
from dodensity.models import DensityModel
from dodensity.models.catalogue import canonical_name
from dodensity.progress import progress_bar
from dodensity.study import Among, Study
from dodensity.treatments.treatment import Treatment, TreatmentType, declared_types


def fit(
    data: Any,
    *,
    outcome: Hashable | Sequence[Hashable],
    treatment: Hashable | Sequence[Hashable],
    confounders: Iterable[Hashable],
    exclude: Iterable[Hashable] = (),
    graph: Any = None,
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
    sheet: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
    missing: Any = None,
    categories: Iterable[Hashable] = (),
    order: Any = None,
    spellings: Spellings | None = None,
) -> Study:
    """Learn from a table what is needed to answer p(y | do(t)) for any treatment t.

    Parameters
    ----------
    data
        A pandas, polars or Arrow table, or the path of a CSV, Parquet, Excel, Stata, SPSS or SAS
        file.
    outcome
        A column of numbers, booleans, yes and no, or ordered categories; or a list of them for
        their joint law. Rows where one is missing are reweighted, and counted.
    treatment
        A column or a list of columns. One that holds more than 10 different numbers is a dose,
        and any other has arms. Rows with a missing treatment are left out, and counted.
    confounders
        The columns, fixed before treatment, that affect both treatment and outcome. They may be
        text, dates or incomplete. `[]` means a randomised trial. A pattern such as "x*" stands for
        the columns that it matches and that have no other role, so "*" is all the others.
    exclude
        Names or patterns to take out of the confounders.
    graph
        A causal graph: a `networkx.DiGraph`, or text such as "age -> t -> y; age -> y". Confounders
        that fail its backdoor criterion are refused, and a valid set is proposed.
    model
        A conditional density model, or the name of one: "MCD" (the default), "MCD:MLP",
        "MCD:CatBoost", "Flow" or "Forest"; or, also for several outcomes, "GaussianMixture" (the
        default there), "KDE", "GaussianCopula" or "CNNLSTM". "auto" picks among those installed,
        by held-out likelihood.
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
    sheet, decimal, date_order
        For a file that leaves them open: the workbook's sheet; "." or "," as the mark in 1,234;
        and "dmy" or "mdy" for 03/04/2020.
    missing
        Values that mean missing, such as `[-9, "?"]`, or a dict of them by column.
    categories
        Columns whose numbers are only labels.
    order
        An outcome's words from low to high, which count as 0, 1, ...; or a dict of them by column.
    spellings
        Whether to "merge" or to "keep" labels that differ only in letter case or spaces.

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
    arguments = _as_code(locals())
    _check_options(method, model, propensity, seed, n_jobs)
    model = canonical_name(model) if isinstance(model, str) else model
    reading = Reading(sheet, decimal, date_order, missing, categories, order, spellings)
    named = {"propensity": propensity if isinstance(propensity, str) else None}
    roles = Roles.of(outcome, treatment, confounders, weights=weights, cluster=cluster, **named)
    table = Table.open(data, list(roles.by_column()), reading)
    roles = roles.resolved(table.header, exclude)
    if graph is not None:
        from dodensity.data.graph import check_backdoor  # networkx is slow to import

        check_backdoor(graph, roles, table.header.names)
    names, types = list(roles.by_column()), declared_types(treatment_type, roles.treatments)
    frame = table.read(names)
    recoding = Recoding.of(frame, roles, reading, table.value_labels(names), types)
    frame = recoding(frame)
    rows = read_rows(frame, roles)
    assigned = Treatment.of(rows, types)
    if method == "ipw" and assigned.n_doses > 1:
        raise InputError("method='ipw' cannot weight for several doses. Use 'aipw' or 'plugin'.")
    origin = Origin(
        table.source.description,
        column_table(frame, roles, recoding.words, assigned.dose_names),
        reading,
        recoding,
        (*table.source.notes, *recoding.notes, *rows.notes()),
        arguments | {"confounders": as_code("confounders", list(roles.confounders))},
    )
    for note in origin.notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    settings = Settings(model, method, propensity, folds, int(seed), n_jobs, progress)
    study = _study_of(rows, assigned, origin, settings)
    for note in study.notes[len(origin.notes) :]:
        warnings.warn(note, OverlapWarning, stacklevel=2)
    return study


@dataclass(frozen=True)
class Settings:
    model: DensityModel | str | None
    method: Method
    propensity: Any
    folds: float
    seed: int
    n_jobs: int | None
    progress: bool = False


def unadjusted_study(study: Study, among: Among) -> Study:
    """Of one outcome: what the same rows would say if there were no confounders."""
    estimator, treatment = study._estimator, study._estimator.treatment
    rows = estimator.rows.without_confounders(study._population(among).eligible)
    types = {name: "dose" if name in study.doses else "arms" for name in study.treatments}
    method: Method = "aipw" if treatment.n_doses > 1 else "ipw"
    settings = Settings(None, method, None, 2, estimator.seed, study._n_jobs)
    return _study_of(rows, Treatment.of(rows, types), study._origin, settings)


def _study_of(rows: Rows, treatment: Treatment, origin: Origin, settings: Settings) -> Study:
    method, seed, n_jobs = settings.method, settings.seed, settings.n_jobs
    fold_rng, group_rng, model_rng, choice_rng = np.random.default_rng(seed).spawn(4)
    splits = make_folds(settings.folds, rows, treatment, fold_rng)
    choice = ModelChoice.of(settings.model, method, rows, treatment, splits, choice_rng, n_jobs)
    with progress_bar("Fitting", len(splits), settings.progress) as advance:
        nuisances = fit_nuisances(
            rows, treatment, splits, choice.model, settings.propensity, model_rng, n_jobs, advance
        )
    # A lone dose rests on fewer rows and is asked about many times, so it gets fewer groups.
    groups = Groups.of(rows.units, 400 if treatment.n_doses == 1 else 1000, group_rng)
    if len(rows.supports) == 1:
        estimator = Estimator(rows, treatment, nuisances, groups, method, seed)
        return Study(estimator, choice, origin, n_jobs)
    estimators = [
        Estimator(rows.marginal(j), treatment, nuisances.marginal(j), groups, method, seed)
        for j in range(len(rows.supports))
    ]
    return JointStudy(rows, nuisances, estimators, choice, origin, n_jobs)


def _as_code(given: dict[str, Any]) -> dict[str, str]:
    """The arguments that bear on the result and are not at their defaults."""
    defaults = fit.__kwdefaults__ or {}
    data = given["data"]
    given = given | {"data": shareable(data) if isinstance(data, str | os.PathLike) else data}
    codes = {name: as_code(name, value) for name, value in given.items()}
    return {
        name: code
        for name, code in codes.items()
        if name not in ("exclude", "n_jobs", "progress")
        and (name not in defaults or code != repr(defaults[name]))
    }


def _check_options(method: Any, model: Any, propensity: Any, seed: Any, n_jobs: Any) -> None:
    for option, given in (("model", model), ("propensity", propensity)):
        if isinstance(given, type):
            raise InputError(f"{option}= takes an instance. Pass {given.__name__}().")
    if method not in get_args(Method):
        raise InputError(f"method={method!r} is unknown. Choose from {listing(get_args(Method))}.")
    if not isinstance(model, str | None) and not hasattr(model, "cdf"):
        raise InputError(f"model={model!r} is not a density model. Pass one like dd.models.MCD().")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed={seed!r} is not valid. Pass a whole number, 0 or more.")
    if n_jobs == 0:
        raise InputError("n_jobs=0 is not valid. Pass a number of threads, or -1 for all cores.")
