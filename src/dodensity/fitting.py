"""`fit`: the wiring from a table to a study."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, get_args

import numpy as np

from dodensity.data.rows import Roles, column_names, read_rows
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
from dodensity.study import Study
from dodensity.treatments.treatment import Treatment, TreatmentType


def fit(
    data: Any,
    *,
    outcome: Hashable | Sequence[Hashable],
    treatment: Hashable | Sequence[Hashable],
    confounders: Iterable[Hashable],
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
) -> Study:
    """Learn from a table what is needed to answer p(y | do(t)) for any treatment t.

    Parameters
    ----------
    data
        A pandas, polars or Arrow table, or the path of a CSV or Parquet file.
    outcome
        A numeric or boolean column, or a list of them for their joint law. Rows where one is
        missing are reweighted, and counted.
    treatment
        A column or a list of columns. One that holds more than 10 different numbers is a dose,
        and any other has arms. Rows with a missing treatment are left out, and counted.
    confounders
        The columns, fixed before treatment, that affect both treatment and outcome. They may be
        text, dates or incomplete. `[]` means a randomised trial.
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
    if graph is not None:
        from dodensity.data.graph import check_backdoor  # networkx is slow to import

        check_backdoor(graph, roles, column_names(data, roles.columns()))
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
    if len(roles.outcomes) == 1:
        return Study(
            Estimator(rows, assigned, nuisances, groups, method, int(seed)), choice, n_jobs
        )
    estimators = [
        Estimator(rows.marginal(j), assigned, nuisances.marginal(j), groups, method, int(seed))
        for j in range(len(roles.outcomes))
    ]
    return JointStudy(rows, nuisances, estimators, choice, n_jobs)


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
