"""`fit`: the wiring from a table to a study."""

import os
import sys
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, TypedDict, Unpack, get_args, overload

import numpy as np

from dodensity.base_study import Among
from dodensity.data.copies import with_patterns, without_copies
from dodensity.data.frames import Header, as_list
from dodensity.data.roles import Roles
from dodensity.data.rows import Rows, Schema
from dodensity.data.treatment import TreatmentType, declared_types
from dodensity.data.usable import Counts, usable_rows
from dodensity.engine.folds import make_folds
from dodensity.engine.run import Engine
from dodensity.engine.sampling import Drawn, Sampler
from dodensity.engine.settings import Method, Settings
from dodensity.engine.sums import Groups
from dodensity.errors import DataWarning, InputError, OverlapWarning, listing
from dodensity.extras import is_installed, require
from dodensity.interventions.parsing import kind_of
from dodensity.interventions.periods import check_not_before_and_after
from dodensity.io.codes import check_no_codes
from dodensity.io.origin import Origin, as_code, shareable
from dodensity.io.overview import column_table
from dodensity.io.reading import DateOrder, Decimal, Reading, Spellings
from dodensity.io.recoding import Recoding, with_labels
from dodensity.io.tables import Table, is_dask
from dodensity.joint_study import JointStudy
from dodensity.models import DensityModel
from dodensity.models.catalogue import canonical_name
from dodensity.nuisances.histories import with_histories
from dodensity.nuisances.known import KnownPropensities, is_known
from dodensity.nuisances.levels.summaries import summarised
from dodensity.nuisances.model_choice import ModelChoice
from dodensity.nuisances.raking import Raking, margins_of
from dodensity.study import Study
from dodensity.work import Work

MAX_REPEATS = 100


class _Options(TypedDict, total=False):
    """The optional arguments of `fit`, so that its overloads need not repeat them."""

    exclude: Iterable[Hashable]
    graph: Any
    model: DensityModel | str | None
    method: Method
    propensity: Any
    weights: Hashable | None
    cluster: Hashable | None
    treatment_type: TreatmentType | Mapping[Hashable, TreatmentType] | None
    folds: float | None
    repeats: int
    seed: int
    n_jobs: int | None
    scheduler: Any
    progress: bool | None
    sheet: str | None
    decimal: Decimal | None
    date_order: DateOrder | None
    missing: Any
    categories: Iterable[Hashable]
    order: Any
    spellings: Spellings | None
    encoding: str | None


@overload
def fit(
    data: Any,
    *,
    outcome: str | int,
    treatment: Hashable | Sequence[Hashable],
    confounders: Iterable[Hashable],
    **options: Unpack[_Options],
) -> Study: ...


@overload
def fit(
    data: Any,
    *,
    outcome: list[Any] | tuple[Any, ...],
    treatment: Hashable | Sequence[Hashable],
    confounders: Iterable[Hashable],
    **options: Unpack[_Options],
) -> JointStudy: ...


@overload
def fit(
    data: Any,
    *,
    outcome: Hashable | Sequence[Hashable],
    treatment: Hashable | Sequence[Hashable],
    confounders: Iterable[Hashable],
    **options: Unpack[_Options],
) -> Study | JointStudy: ...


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
    folds: float | None = None,
    repeats: int = 1,
    seed: int = 0,
    n_jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    sheet: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
    missing: Any = None,
    categories: Iterable[Hashable] = (),
    order: Any = None,
    spellings: Spellings | None = None,
    encoding: str | None = None,
) -> Study | JointStudy:
    """Learn from a table what is needed to answer p(y | do(t)) for any treatment t.

    Parameters
    ----------
    data
        A pandas, polars, Arrow or Dask table, or the path of a CSV, Parquet, Excel, Stata, SPSS or
        SAS file.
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
        which is the propensity of the later arm in sorted order, such as 1 or True. A Series is
        matched to the table by its index. For one dose it may be a conditional density model, or a
        classifier, which is given bins of the dose.
    weights, cluster
        The columns of sampling weights, and of clusters whose rows are not independent. A
        cluster that is also a confounder is a site, within which rows are compared. Without
        clusters, rows that are copies of others count once.
    treatment_type
        "arms" or "dose", or a dict of them by column, whatever the number of values.
    folds
        The number of cross-fitting folds, or the fraction to train on in a single split. By
        default 4; 3 in a narrow table of over 3,000 rows; and 2 above 12,000 rows.
    repeats
        How often to cross-fit, each time with other folds. The scores are averaged, so that the
        seed matters less. Fitting and every question take about that many times as long.
    seed
        Fixes every random choice, and replaces the `random_state` of `model` and `propensity`.
    n_jobs
        The number of threads; by default all cores. It does not change results.
    scheduler
        The address of a Dask scheduler, or a client, whose workers are to fit and score. A Dask
        table uses the client that is running.
    progress
        Whether to show progress bars; by default on a terminal.
    sheet, decimal, date_order
        For a file that leaves them open: the workbook's sheet; "." or "," as the mark in 1,234;
        and "dmy" or "mdy" for 03/04/2020.
    missing
        Values that mean missing, such as `[-9, "?"]`, or a dict of them by column. An empty list
        says that values which stand apart as missing codes do, such as -99, are real.
    categories
        Columns whose numbers are only labels.
    order
        An outcome's words from low to high, which count as 0, 1, ...; or a dict of them by column.
    spellings
        Whether to "merge" or to "keep" labels that differ only in letter case or spaces.
    encoding
        That of a text, Stata, SPSS or SAS file, such as "cp1252" or "gbk".

    Returns
    -------
    Study or JointStudy
        The latter for two or more outcomes. Type checkers expect it of any list, so name a lone
        outcome without one.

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
    # An iterator can be read only once, and these are read several times.
    outcome, treatment, confounders, exclude, categories, missing, order = map(
        _listed, (outcome, treatment, confounders, exclude, categories, missing, order)
    )
    arguments = _as_code(locals())
    _check_options(method, model, propensity, repeats, seed, n_jobs)
    model = canonical_name(model) if isinstance(model, str) else model
    reading = Reading(sheet, decimal, date_order, missing, categories, order, spellings, encoding)
    named = {"propensity": propensity if isinstance(propensity, str) else None}
    roles = Roles.of(outcome, treatment, confounders, weights=weights, cluster=cluster, **named)
    types = declared_types(treatment_type, roles.treatments)
    reading = with_labels(reading, roles, types)
    table = Table.open(data, list(roles.by_column()), reading)
    roles = roles.resolved(table.header, exclude)
    if graph is not None:
        from dodensity.data.graph import check_backdoor  # networkx is slow to import

        check_backdoor(graph, roles, table.header.names)
    workers = _workers(data, scheduler, n_jobs, progress)
    frames, recoding = _recoded(table, roles, reading, types, workers)
    frames, counts = _population(frames, roles)
    code_notes = check_no_codes(frames, roles, reading, types)
    drawn = Drawn.of(frames, Sampler.of(frames, roles, counts.usable, types, int(seed)))
    is_randomised = is_known(propensity)
    schema = Schema.of(drawn, roles, types, counts, is_randomised)
    rows = schema.read(drawn.frame, drawn.design_weights)
    rows.check_arm_sizes()
    kind = kind_of(rows.treatment)
    kind.check_options(rows.treatment, method, propensity)
    notes = [*table.source.notes, *recoding.notes, *code_notes, *counts.notes(roles)]
    if is_randomised:
        propensity = KnownPropensities.of(propensity, data, rows)
        notes += propensity.notes
    else:
        check_not_before_and_after(rows)
    drawn, rows = summarised(drawn, rows, is_randomised, kind.balances_in_sites, int(seed))
    rows = with_histories(rows, is_randomised, int(seed))
    origin = Origin(
        table.source.description,
        column_table(drawn.frame, rows.schema, recoding.words),
        reading,
        recoding,
        tuple(notes),
        arguments | {"confounders": as_code("confounders", list(roles.confounders))},
        table.path and table.path.resolve(),
    )
    for note in origin.notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    settings = Settings(model, method, propensity, folds, int(repeats), int(seed))
    engine, choice = _cross_fitted(rows, settings, workers, drawn, origin.notes)
    for note in engine.notes[len(origin.notes) :]:
        warnings.warn(note, OverlapWarning, stacklevel=2)
    return (JointStudy if rows.supports[1:] else Study)(engine, choice, origin)


def unadjusted_study(study: Study, among: Among) -> Study:
    """What the same rows would say if there were no confounders."""
    population = study._population(among)
    sample = study._engine.samples(population, study._outcome)[0]
    rows = sample.rows.take(np.flatnonzero(population.eligible(sample))).without_confounders()
    rows.check_arm_sizes()
    settings = Settings(
        None, kind_of(rows.treatment).simplest_method, None, 2, 1, sample.settings.seed
    )
    workers = Work([], study._engine.n_jobs)
    return Study(*_cross_fitted(rows, settings, workers, None, study._origin.notes), study._origin)


def _workers(data: Any, scheduler: Any, n_jobs: int | None, progress: bool | None) -> Work:
    progress = sys.stderr.isatty() if progress is None else progress
    if scheduler is not None or (is_dask(data) and is_installed("dask")):
        require("dask", "A scheduler")
        from dodensity.cluster import RemoteWork, connect

        if (client := connect(scheduler)) is not None:
            return RemoteWork([], n_jobs, progress, client=client)
    return Work([], n_jobs, progress)


def _recoded(
    table: Table, roles: Roles, reading: Reading, types: Mapping[Hashable, Any], workers: Work
) -> tuple[Work, Recoding]:
    names, nominal = list(roles.by_column()), Header(as_list(reading.categories))
    detailed = {*roles.outcomes, *roles.treatments, *(name for name in names if name in nominal)}
    frames, cells = table.blocks(names, workers, detailed)
    recoding = Recoding.of(cells, roles, reading, table.value_labels(names), types)
    return frames.map(recoding), recoding


def _population(frames: Work, roles: Roles) -> tuple[Work, Counts]:
    """The rows that count. Clusters say themselves which rows are independent, copies or not."""
    counts = frames.total(partial(Counts.of, roles=roles))
    frames = frames.map(partial(usable_rows, roles=roles))
    originals, n_copies = without_copies(frames)
    if not n_copies:
        return frames, counts
    if roles.cluster is not None:
        return frames.map(with_patterns), counts
    left = originals.total(partial(Counts.of, roles=roles))
    return originals, replace(counts, copies=n_copies, missing_outcomes=left.missing_outcomes)


def _cross_fitted(
    rows: Rows, settings: Settings, workers: Work, drawn: Drawn | None, notes: Sequence[str]
) -> tuple[Engine, ModelChoice]:
    kind = kind_of(rows.treatment)
    rngs = (settings.rng("folds", repeat=repeat) for repeat in range(settings.repeats))
    folds = [make_folds(settings.folds, rows, kind.spread_by(rows.treatment), rng) for rng in rngs]
    choice = ModelChoice.of(
        settings.model, settings.method, rows, folds[0], settings.rng("model"), workers.n_jobs
    )
    groups = Groups.of(rows.units, kind.max_groups, settings.rng("groups"))
    engine = Engine(
        rows, drawn, folds, groups, replace(settings, model=choice.model), workers, notes
    )
    engine.fit(kind.nuisances)
    if rows.sites is not None:
        engine.revise(margins_of, Raking.fit)
    return engine, choice


def _listed(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {name: _listed(values) for name, values in given.items()}
    return list(given) if isinstance(given, Iterator) else given


def _as_code(given: dict[str, Any]) -> dict[str, str]:
    """The arguments that bear on the result and are not at their defaults."""
    defaults = fit.__kwdefaults__ or {}
    data = given["data"]
    given = given | {"data": shareable(data) if isinstance(data, str | os.PathLike) else data}
    codes = {name: as_code(name, value) for name, value in given.items()}
    return {
        name: code
        for name, code in codes.items()
        if name not in ("exclude", "n_jobs", "scheduler", "progress")
        and (name not in defaults or code != repr(defaults[name]))
    }


def _check_options(
    method: Any, model: Any, propensity: Any, repeats: Any, seed: Any, n_jobs: Any
) -> None:
    for option, given in (("model", model), ("propensity", propensity)):
        if isinstance(given, type):
            raise InputError(f"{option}= takes an instance. Pass {given.__name__}().")
    if method not in get_args(Method):
        raise InputError(f"method={method!r} is unknown. Choose from {listing(get_args(Method))}.")
    if not isinstance(model, str | None) and not hasattr(model, "cdf"):
        raise InputError(f"model={model!r} is not a density model. Pass one like dd.models.MCD().")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"seed={seed!r} is not valid. Pass a whole number, 0 or more.")
    if not isinstance(repeats, Integral) or not 1 <= int(repeats) <= MAX_REPEATS:
        raise InputError(
            f"repeats={repeats!r} is not valid. Pass a whole number from 1 to {MAX_REPEATS}."
        )
    if n_jobs == 0:
        raise InputError("n_jobs=0 is not valid. Pass a number of threads, or -1 for all cores.")
