"""The result files."""

import json
import math
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from dodensity import __version__
from dodensity.errors import InputError
from dodensity.report.analysis import Analysis
from dodensity.report.checks import DIAGNOSTIC_TABLES, PICTURES, TABLES, Requests
from dodensity.results.tables import curve_table, dose_table

FILES = ("summary.csv", "curves.csv", "results.json", "figure.png", "doses.csv")
EFFECTS = "effects.csv"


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


def check_destination(folder: Path, force: bool, with_effects: bool, requests: Requests) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{str(existing)!r} is a file. Give --out the name of a folder.")
    for name in _owned(folder, with_effects, requests):
        if (folder / name).exists() and not force:
            raise InputError(
                f"{str(folder / name)!r} already exists. "
                "Choose another folder for --out, or pass --force to replace it."
            )


def write_files(analysis: Analysis, folder: Path, with_effects: bool) -> None:
    """All are finished before any is moved into place, so a failure leaves earlier ones whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        summary, curves, results, figure, doses = (Path(scratch, name) for name in FILES)
        _write_csv(analysis.summary, summary)
        _write_csv(analysis.table(lambda a: curve_table(a.others, a.reference, a.level)), curves)
        results.write_text(results_json(analysis) + "\n", encoding="utf-8")
        save_figure(analysis, figure)
        if analysis.has_curve:
            _write_csv(analysis.table(lambda a: dose_table(a.curve, a.level)), doses)
        if with_effects:
            _write_csv(analysis.table(Analysis.row_effects), Path(scratch, EFFECTS))
        for name, table in analysis.checks.items():
            _write_csv(table, Path(scratch, f"{name}.csv"))
            _save_picture(analysis, name, Path(scratch, f"{name}.png"))
        for name in _owned(folder, with_effects, analysis.requests):
            if Path(scratch, name).exists():
                Path(scratch, name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)  # it would belong to replaced results


def _owned(folder: Path, with_effects: bool, requests: Requests) -> list[str]:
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
        results = [PICTURES[name](question) for part in parts for question in part.questions]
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
