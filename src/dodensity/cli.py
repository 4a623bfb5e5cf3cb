"""The command line. Numerical libraries are imported late, so that --help is quick."""

import csv
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter, Token, validators

import dodensity as dd

app = App(
    name="dodensity",
    help="Estimate the whole distribution of an outcome under each treatment.",
    version=dd.__version__,
    default_parameter=Parameter(negative=()),
)
_READING = Parameter(group="Reading the file")
_VERBATIM = Parameter(allow_leading_hyphen=True, json_list=False)


def _number_as_typed(_: Any, tokens: Sequence[Token]) -> float:
    """An int if it is whole. Cyclopts would round any other in silence, where `fit` refuses it."""
    try:
        return int(tokens[0].value)
    except ValueError:
        number = float(tokens[0].value)
        return int(number) if number.is_integer() else number


_UNROUNDED = Parameter(converter=_number_as_typed)


@app.command
def estimate(
    data: Path,
    /,
    *,
    outcome: str,
    treatment: str,
    confounders: str,
    exclude: str = "",
    at: Annotated[tuple[str, ...], _VERBATIM] = (),
    reference: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    among: Annotated[tuple[str, ...], Parameter(json_list=False)] = (),
    graph: str | None = None,
    weights: str | None = None,
    cluster: str | None = None,
    propensity: float | str | None = None,
    model: str | None = None,
    method: Literal["aipw", "plugin", "ipw"] = "aipw",
    treatment_type: Literal["arms", "dose"] | None = None,
    folds: Annotated[float | None, _UNROUNDED] = None,
    repeats: Annotated[int, _UNROUNDED] = 1,
    level: Annotated[float, Parameter(validator=validators.Number(gt=0, lt=1))] = 0.95,
    seed: Annotated[int, _UNROUNDED] = 0,
    n_jobs: Annotated[int | None, _UNROUNDED] = None,
    scheduler: str | None = None,
    statistics: str = "",
    tests: bool = False,
    harmed: bool = False,
    lower_is_better: bool = False,
    decompose: bool = False,
    diagnostics: bool = False,
    sensitivity: Annotated[float | None, Parameter(validator=validators.Number(gte=1))] = None,
    json: bool = False,
    out: Path | None = None,
    effects: bool = False,
    force: bool = False,
    sheet: Annotated[str | None, _READING] = None,
    decimal: Annotated[Literal[".", ","] | None, _READING] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, _READING] = None,
    missing: Annotated[tuple[str, ...], _READING, _VERBATIM] = (),
    categories: Annotated[str, _READING] = "",
    order: Annotated[tuple[str, ...], _READING, _VERBATIM] = (),
    spellings: Annotated[Literal["merge", "keep"] | None, _READING] = None,
    encoding: Annotated[str | None, _READING] = None,
    words: Annotated[Sequence[str], Parameter(parse=False)] = (),
) -> None:
    """Compare the outcome's distribution under several treatments with that under a reference.

    Parameters
    ----------
    data
        A CSV, TSV, Parquet, Excel, Stata, SPSS or SAS file.
    outcome
        The outcome's column, or several separated by commas.
    treatment
        The treatment's column, or several separated by commas.
    confounders
        Column names, or patterns in quotes such as "x*", separated by commas; all for every other
        column; or "" for a randomised trial.
    exclude
        Names or patterns to take out of the confounders.
    at
        The doses or arms to report, as in 400,800,1200. With several treatments, one value for
        each; repeat --at for more. By default every arm, at low, middle and high doses.
    reference
        The treatment to compare with. By default the first, or an arm named like a control.
    among
        Answer only for some rows: overlap, for those that could have had any arm, or a condition
        on a confounder or the arm, such as sex=1, region=north,south or age=30..50. Repeat it for
        more conditions.
    graph
        A causal graph that the confounders must satisfy, as in "age -> t -> y; age -> y".
    weights
        The column of sampling weights.
    cluster
        The column of clusters whose rows are not independent. Name it among the confounders too,
        to compare rows within each.
    propensity
        The known propensity of the later of two arms: a number, or a column.
    model
        MCD (the default), MCD:MLP, MCD:CatBoost, Flow or Forest. Also for several outcomes,
        GaussianMixture (the default there), KDE, GaussianCopula or CNNLSTM. Or auto, to pick by
        held-out likelihood.
    method
        aipw is doubly robust; plugin gives no intervals.
    treatment_type
        By default a column of more than 10 different numbers is a dose.
    folds
        The number of cross-fitting folds, or the fraction to train on. By default 4, and fewer for
        large tables.
    repeats
        How often to cross-fit, with other folds each time, so that the seed matters less.
    level
        The confidence level of the tables.
    seed
        Fixes every random choice.
    n_jobs
        The number of threads; by default all cores.
    scheduler
        The address of a Dask scheduler, whose workers are to fit and score.
    statistics
        More statistics, with differences and ratios, separated by commas: mean, std, gini, entropy,
        log, power:K, above:Y, atmost:Y, quantile:P, range:P, bottom:P and top:P.
    tests
        Distances between the distributions, and tests of equality, dominance and a constant shift.
    harmed
        Bounds on the share whose outcome the treatment lowers.
    lower_is_better
        Bounds on the share whose outcome it raises instead.
    decompose
        Split the observed gap between arms into composition and structure.
    diagnostics
        Check overlap, balance and calibration.
    sensitivity
        Bounds if something unobserved changes the odds of an arm by up to this factor.
    json
        Print JSON instead of the summary.
    out
        A folder for report.html, summary.csv, curves.csv, results.json, figure.png and, for a
        dose, doses.csv. A name that ends in .html gets the report alone.
    effects
        Also write effects.csv there, with each row's expected effect.
    force
        Replace earlier results there. The data are never replaced.
    sheet
        The workbook's sheet, if several hold the columns.
    decimal
        The decimal mark, if numbers such as 1,234 leave it open.
    date_order
        Whether the day or the month comes first, if dates such as 03/04/2020 leave it open.
    missing
        Values that mean missing: -9,-8 for every column, or age=999 for one. Repeat it for more.
        With no value, as in age= or "", values that stand apart as codes do are real.
    categories
        Columns whose numbers are only labels, separated by commas.
    order
        An outcome's words from low to high, as in poor,fair,good or health=poor,fair,good.
    spellings
        What to do with labels that differ only in letter case or spaces.
    encoding
        That of a text, Stata, SPSS or SAS file, such as cp1252 or gbk.
    """
    from dodensity.paths import with_home
    from dodensity.progress import progress_bar
    from dodensity.report.analysis import Analysis
    from dodensity.report.checks import Requests
    from dodensity.report.choices import parse_among, parse_by_column, parse_choices, reproduction
    from dodensity.report.destination import Destination
    from dodensity.report.files import names_at_stake, results_json, write_files, write_report
    from dodensity.report.text import reading_text, summary_text

    requests = Requests(
        statistics, tests, harmed, lower_is_better, sensitivity, decompose, diagnostics
    )
    requests.names()  # so that a mistyped statistic is refused before the fit
    is_page = out is not None and out.suffix.lower() in (".html", ".htm")
    if out is not None:
        out = with_home(out)
        destination = Destination.of(out.parent if is_page else out, data, force)
        folder = destination.real_folder
        destination.check([out.name] if is_page else names_at_stake(folder, effects, requests))
    if effects and (out is None or is_page or method == "ipw"):
        raise dd.InputError("--effects needs a folder for --out, and a --method other than ipw.")
    if isinstance(n_jobs, float):
        raise dd.InputError(f"n_jobs={n_jobs} is not valid. Pass a whole number of threads.")
    outcomes, treatments, chosen = _columns(
        data, sheet, encoding, [outcome, treatment, confounders]
    )
    study = dd.fit(
        data,
        outcome=outcomes,
        treatment=treatments,
        confounders=chosen,
        exclude=_names(exclude),
        graph=graph,
        model=model,
        method=method,
        propensity=propensity,
        weights=weights,
        cluster=cluster,
        treatment_type=treatment_type,
        folds=folds,
        repeats=repeats,
        seed=seed,
        n_jobs=n_jobs,
        scheduler=scheduler,
        sheet=sheet,
        decimal=decimal,
        date_order=date_order,
        missing=parse_by_column(missing),
        categories=_names(categories),
        order=parse_by_column(order),
        spellings=spellings,
        encoding=encoding,
    )
    print(reading_text(study), file=sys.stderr)
    population, treatments = parse_among(study, among), parse_choices(study, at)
    baseline, *others = [None] if reference is None else parse_choices(study, [reference])
    if others:
        raise dd.InputError("--reference takes one treatment. Give the others with --at.")
    try:
        analysis = Analysis.of(study, treatments, baseline, population, level, requests)
    except dd.InputError:
        sys.stderr.writelines(f"Note: {note}\n" for note in study.notes)
        if diagnostics:  # they matter most when the question is refused
            print(study[study.outcomes[0]].diagnostics(among=population), file=sys.stderr)
        raise
    if out is not None:  # first, so that a closed pipe cannot lose the files
        command, notes = reproduction(words, data), []
        with progress_bar("Writing the report", None, sys.stderr.isatty()):
            if is_page:
                write_report(analysis, destination, out.name, command)
            else:
                notes = write_files(analysis, destination, command, effects)
        sys.stderr.writelines(f"Note: {note}\n" for note in notes)
        print(f"Saved the results in {out}", file=sys.stderr)
    print(results_json(analysis) if json else summary_text(analysis))
    if json:
        sys.stderr.writelines(f"Note: {note}\n" for note in analysis.notes)


@app.command
def demo() -> None:
    """Estimate how quitting smoking changes weight gain, and save a figure in this folder."""
    from dodensity.data.examples import NHEFS_CREDIT
    from dodensity.plots.lettering import StandIns
    from dodensity.report.analysis import Analysis
    from dodensity.report.files import save_figure
    from dodensity.report.text import summary_text

    outcome, treatment = "weight gain (kg)", "smoking"
    table = dd.data.nhefs().rename(columns={"wt82_71": outcome, "qsmk": treatment})
    table[treatment] = table[treatment].map({0: "continue", 1: "quit"})
    study = dd.fit(
        table,
        outcome=outcome,
        treatment=treatment,
        confounders=table.columns.drop([outcome, treatment]),
    )
    analysis = Analysis.of(study, reference="continue")
    names = (f"dodensity-demo{f'-{k}' * (k > 1)}.png" for k in count(1))
    path = next(Path(name) for name in names if not os.path.lexists(name))
    print(summary_text(analysis), NHEFS_CREDIT, sep="\n\n")
    save_figure(analysis, StandIns(), path)
    print(f"\nSaved the figure as {path}")


def _columns(
    data: Path, sheet: str | None, encoding: str | None, typed: list[str]
) -> list[list[str]]:
    """The names in each list. A comma may also be part of one column's name."""
    from dodensity.io.reading import Reading
    from dodensity.io.tables import Table

    lists = list(map(_names, typed))
    if not any(names[1:] for names in lists[:2]):
        return lists
    known = [*typed, *(name for names in lists for name in names)]
    header = Table.open(data, known, Reading(sheet, encoding=encoding)).header
    return [[text] if text in header else names for text, names in zip(typed, lists, strict=True)]


def _names(typed: str) -> list[str]:
    """As in a CSV file, quotes keep a comma within a name."""
    cells = next(csv.reader([typed.replace("\n", " ")], skipinitialspace=True), [])
    return [name.strip() for name in cells if name.strip()]


def _import_libraries() -> None:
    """Modules are no garbage, yet Python would search them for it many times, and again at exit."""
    gc.disable()
    try:
        importlib.import_module("dodensity.report.analysis")
        gc.freeze()
    finally:
        gc.enable()


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:
        # No window is opened, and Matplotlib would not load with a backend that is absent here.
        os.environ.pop("MPLBACKEND", None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            # These are printed as notes instead.
            warnings.simplefilter("ignore", dd.DataWarning)
            warnings.simplefilter("ignore", dd.OverlapWarning)
            command, bound, unparsed = app.parse_args(words, exit_on_error=False, print_error=False)
            if arguments is None and command in (estimate, demo):  # the process is its own
                _import_libraries()
            command(*bound.args, **bound.kwargs, **dict.fromkeys(unparsed, words))
    except BrokenPipeError:  # as when piped into head
        return 1
    except (dd.InputError, CycloptsError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    return 0
