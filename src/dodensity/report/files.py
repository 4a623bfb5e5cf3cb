"""The result files."""

import json
import math
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dodensity import __version__
from dodensity.base_study import Among, BaseStudy
from dodensity.errors import InputError
from dodensity.paths import with_home
from dodensity.report.analysis import Analysis
from dodensity.report.checks import DIAGNOSTIC_TABLES, TABLES, Requests
from dodensity.report.destination import Destination
from dodensity.report.replacement import Writer
from dodensity.results.tables import curve_table, dose_table

if TYPE_CHECKING:
    from dodensity.plots.lettering import StandIns

FILES = ("report.html", "summary.csv", "curves.csv", "results.json", "figure.png")
DOSES, EFFECTS = "doses.csv", "effects.csv"
# These names may well be the user's, so an earlier run's files are told by their headers.
_HEADERS = {
    DOSES: b"statistic,dose,estimate,std_error,conf_low,conf_high,band_low,band_high",
    EFFECTS: b"row,treatment,reference,effect",
}
PICTURES = ("balance", "sensitivity", "decomposition")  # the last two are asked of a `Question`


def results_json(analysis: Analysis) -> str:
    """It holds no times or paths, so the same data and seed give the same text."""
    context, summary = analysis.reference.context, analysis.summary
    outcomes = analysis.study.outcomes
    document = {
        "version": __version__,
        "outcome": outcomes if outcomes[1:] else outcomes[0],
        "treatment": list(context.treatments) if context.treatments[1:] else context.treatments[0],
        "confounders": analysis.study.confounders,
        "method": context.method,
        "model": analysis.study.model,
        "seed": context.seed,
        "level": analysis.level,
        "among": context.among or None,
        "n_rows": analysis.study.n_rows,
        "notes": analysis.notes,
        "summary": _records(summary),
    }
    if analysis.checks:
        document["checks"] = {name: _records(table) for name, table in analysis.checks.items()}
    if analysis.requests.diagnostics:
        verdicts = [part.diagnostics.verdict for part in analysis.parts.values()]
        document["verdict"] = verdicts if outcomes[1:] else verdicts[0]
    return json.dumps(document, indent=2, allow_nan=False, default=str)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """JSON has no NaN, which becomes null, and no infinity, which becomes "inf" or "-inf"."""

    def plain(cell: Any) -> Any:
        return str(cell) if isinstance(cell, float) and math.isinf(cell) else cell

    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{name: plain(cell) for name, cell in row.items()} for row in rows]


def save_report(
    study: BaseStudy, path: Path, at: Any, reference: Any, among: Among, level: float, force: bool
) -> Path:
    """What `Study.report` does."""
    if at is not None and not pd.api.types.is_list_like(at):
        raise InputError("at= takes a list of treatments, or none for typical ones.")
    path = with_home(path)
    destination = Destination.of(path.parent, study._origin.path, force)
    destination.check([path.name])
    analysis = Analysis.of(study, () if at is None else list(at), reference, among, level)
    asked = {
        "at": at,
        "reference": reference,
        "among": among,
        "level": None if level == 0.95 else level,
    }
    options = "".join(f", {name}={given!r}" for name, given in asked.items() if given is not None)
    data, *others = study._origin.arguments.items()
    arguments = "".join(f"    {name}={code},\n" for name, code in others)
    command = f"import dodensity as dd\n\nstudy = dd.fit(\n    {data[1]},\n{arguments})\n"
    command += f"study.report('reproduced.html'{options})"
    write_report(analysis, destination, path.name, command)
    return path


def write_report(analysis: Analysis, destination: Destination, name: str, command: str) -> None:
    destination.write({name: partial(_write_page, analysis, command, {})})


def write_files(
    analysis: Analysis, destination: Destination, command: str, with_effects: bool
) -> list[str]:
    """Returns any notes on the files."""
    from dodensity.plots.lettering import StandIns  # Matplotlib is slow to import

    report, summary, curves, results, figure = FILES
    stand_ins = StandIns()

    def table(make: Callable[[Any], pd.DataFrame]) -> Writer:
        return lambda path: _write_csv(analysis.table(make), path)

    writers: dict[str, Writer] = {
        summary: partial(_write_csv, analysis.summary),
        curves: table(lambda part: curve_table(part.others, part.reference, part.level)),
        results: lambda path: path.write_text(results_json(analysis) + "\n", encoding="utf-8"),
        figure: partial(save_figure, analysis, stand_ins),
    }
    if analysis.has_curve:
        writers[DOSES] = table(lambda part: dose_table(part.curve, part.level))
    if with_effects:
        writers[EFFECTS] = table(Analysis.row_effects)
    for name, check in analysis.checks.items():
        writers[f"{name}.csv"] = partial(_write_csv, check)
        if name in PICTURES:
            writers[f"{name}.png"] = partial(_save_picture, analysis, name, stand_ins)
    writers[report] = partial(_write_page, analysis, command, stand_ins.key)  # last, for the key
    destination.write(writers, stale=_earlier_extras(destination.real_folder))
    return [stand_ins.note] if stand_ins.key else []


def names_at_stake(folder: Path, with_effects: bool, requests: Requests) -> list[str]:
    """What a run may write or delete there, as far as is known before the fit."""
    asked = [*[EFFECTS] * with_effects, *_files_of_checks(requests.names())]
    return [*FILES, DOSES, *asked, *_earlier_extras(folder)]


def _earlier_extras(folder: Path) -> list[str]:
    """What an earlier run wrote besides `FILES`. Anything else is the user's."""
    names = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        names += _files_of_checks(json.loads((folder / "results.json").read_bytes())["checks"])
    for name, header in _HEADERS.items():
        with suppress(OSError), (folder / name).open("rb") as file:
            names += [name] * file.readline(200).strip().endswith(header)
    return names


def _files_of_checks(checks: Container[str]) -> list[str]:
    names = [name for name in (*TABLES, *DIAGNOSTIC_TABLES) if name in checks]
    return [f"{name}.csv" for name in names] + [f"{name}.png" for name in names if name in PICTURES]


def _write_page(analysis: Analysis, command: str, stand_ins: dict[str, str], path: Path) -> None:
    from dodensity.report.page import report_html  # Matplotlib is slow to import

    path.write_text(report_html(analysis, command, stand_ins), "utf-8", "replace")


def _save_picture(analysis: Analysis, name: str, stand_ins: "StandIns", path: Path) -> None:
    from dodensity.plots import stacked_figure
    from dodensity.report.drawing import save_png

    parts = analysis.parts.values()
    if name == "balance":
        results, width = [part.diagnostics for part in parts], 13
    else:
        results = [getattr(question, name) for part in parts for question in part.questions]
        width = 7
    dpi = min(110, 6000 // len(results))
    save_png(partial(stacked_figure, results, width), dpi, stand_ins, path)


def save_figure(analysis: Analysis, stand_ins: "StandIns", path: Path) -> None:
    from dodensity import plots  # Matplotlib is slow to import
    from dodensity.report.drawing import save_png

    if len(analysis.parts) > 1:
        draw = partial(plots.contour_figure, [analysis.reference, *analysis.others])
    elif analysis.curve:
        draw = partial(plots.curve_figure, analysis.curve)
    else:
        draw = partial(plots.overview_figure, analysis.others, analysis.reference)
    save_png(draw, 130, stand_ins, path)


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    labels = {
        role: pd.Series(map(_inert, table[role]), dtype=object)
        for role in ("outcome", "treatment", "reference", "term", "confounder")
        if role in table
    }
    table.assign(**labels).to_csv(path, index=False)


def _inert(label: Any) -> Any:
    """Keeps a spreadsheet from running a label as a formula."""
    runs = isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{label}" if runs else label
