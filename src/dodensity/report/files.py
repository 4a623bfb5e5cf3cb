"""The result files."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from dodensity import __version__
from dodensity.errors import InputError
from dodensity.report.analysis import Analysis
from dodensity.report.checks import DIAGNOSTIC_TABLES, TABLES, Requests
from dodensity.report.destination import check_free, replacing
from dodensity.results.tables import curve_table, dose_table
from dodensity.study import Among, Study

FILES = ("report.html", "summary.csv", "curves.csv", "results.json", "figure.png", "doses.csv")
EFFECTS = "effects.csv"
PICTURES = ("sensitivity", "decomposition")  # attributes of a `Question`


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
    study: Study, path: Path, at: Any, reference: Any, among: Among, level: float, force: bool
) -> Path:
    """What `Study.report` does."""
    if at is not None and not pd.api.types.is_list_like(at):
        raise InputError("at= takes a list of treatments, or none for typical ones.")
    path = path.expanduser()
    check_free(path.parent, [path.name], force)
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
    write_report(analysis, path, f"{command}study.report('reproduced.html'{options})", force)
    return path


def write_report(analysis: Analysis, path: Path, command: str, force: bool) -> None:
    from dodensity.report.page import report_html  # Matplotlib is slow to import

    with replacing(path.parent, [path.name], force) as scratch:
        (scratch / path.name).write_text(report_html(analysis, command), "utf-8", "replace")


def write_files(
    analysis: Analysis, folder: Path, command: str, with_effects: bool, force: bool
) -> None:
    with replacing(folder, owned(folder, with_effects, analysis.requests), force) as scratch:
        report, summary, curves, results, figure, doses = (scratch / name for name in FILES)
        write_report(analysis, report, command, force=False)
        _write_csv(analysis.summary, summary)
        _write_csv(analysis.table(lambda a: curve_table(a.others, a.reference, a.level)), curves)
        results.write_text(results_json(analysis) + "\n", encoding="utf-8")
        save_figure(analysis, figure)
        if analysis.has_curve:
            _write_csv(analysis.table(lambda a: dose_table(a.curve, a.level)), doses)
        if with_effects:
            _write_csv(analysis.table(Analysis.row_effects), scratch / EFFECTS)
        for name, table in analysis.checks.items():
            _write_csv(table, scratch / f"{name}.csv")
            _save_picture(analysis, name, scratch / f"{name}.png")


def owned(folder: Path, with_effects: bool, requests: Requests) -> list[str]:
    """The files that a run writes, and those that an earlier one wrote. Others are the user's."""
    checks = set(requests.names())
    with suppress(OSError, ValueError, KeyError, TypeError):
        checks |= set(json.loads((folder / "results.json").read_bytes())["checks"])
    with suppress(OSError), (folder / EFFECTS).open("rb") as file:
        with_effects |= file.readline().strip().endswith(b"row,treatment,reference,effect")
    names = [name for name in (*TABLES, *DIAGNOSTIC_TABLES) if name in checks]
    pictures = [f"{name}.png" for name in names if name in (*PICTURES, "balance")]
    return [*FILES, *[EFFECTS] * with_effects, *(f"{name}.csv" for name in names), *pictures]


def _save_picture(analysis: Analysis, name: str, path: Path) -> None:
    from dodensity.plots import stacked_figure

    parts = analysis.parts.values()
    if name == "balance":
        stacked_figure([part.diagnostics for part in parts], 13).savefig(path, dpi=110)
    elif name in PICTURES:
        results = [getattr(question, name) for part in parts for question in part.questions]
        stacked_figure(results, 7).savefig(path, dpi=min(110, 6000 // len(results)))


def save_figure(analysis: Analysis, path: Path) -> None:
    from dodensity import plots  # Matplotlib is slow to import

    if len(analysis.parts) > 1:
        figure = plots.contour_figure([analysis.reference, *analysis.others])
    elif analysis.curve:
        figure = plots.curve_figure(analysis.curve)
    else:
        figure = plots.overview_figure(analysis.others, analysis.reference)
    figure.savefig(path, dpi=130)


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
