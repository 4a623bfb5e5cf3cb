"""The result files."""

import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from dodensity import __version__
from dodensity.errors import InputError
from dodensity.report.analysis import Analysis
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
        "summary": summary.astype(object).where(summary.notna(), None).to_dict("records"),
    }
    return json.dumps(document, indent=2, allow_nan=False, default=str)


def check_destination(folder: Path, force: bool, with_effects: bool) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{str(existing)!r} is a file. Give --out the name of a folder.")
    for name in _owned(folder, with_effects):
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
        for name in _owned(folder, with_effects):
            if Path(scratch, name).exists():
                Path(scratch, name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)  # it would belong to replaced results


def _owned(folder: Path, with_effects: bool) -> tuple[str, ...]:
    """The files that a run replaces. A user's own effects.csv is none of its business."""
    if not with_effects and (folder / EFFECTS).is_file():
        with (folder / EFFECTS).open("rb") as file:
            with_effects = file.readline().strip().endswith(b"row,treatment,reference,effect")
    return (*FILES, EFFECTS) if with_effects else FILES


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
        for role in ("outcome", "treatment", "reference")
        if role in table
    }
    table.assign(**labels).to_csv(path, index=False)


def _inert(label: Any) -> Any:
    """Keeps a spreadsheet from running a label as a formula."""
    runs = isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{label}" if runs else label
