"""The summary, laid out for a terminal."""

import textwrap

import pandas as pd

from dodensity.base_study import BaseStudy
from dodensity.report.analysis import Analysis
from dodensity.report.checks import TABLES
from dodensity.report.numbers import comparison_cells
from dodensity.results import Distribution
from dodensity.results.context import spelt

_MAX_LISTED_COLUMNS = 100


def column_lines(study: BaseStudy) -> list[tuple[str, ...]]:
    """A header, and a line for each column."""
    return [("column", "role", "type", "values")] + [
        (
            " ".join(str(row.column).split()),
            row.role,
            row.type,
            row.values + f"; {row.missing:,} missing" * bool(row.missing),
        )
        for row in study.columns.itertuples()
    ]


def reading_text(study: BaseStudy) -> str:
    """What was read, and each column's role and type."""
    lines = column_lines(study)[: 1 + _MAX_LISTED_COLUMNS]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  " + "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines]
    if (rest := len(study.columns) - _MAX_LISTED_COLUMNS) > 0:
        table.append(f"  and {rest:,} more")
    return "\n".join([f"Read {study.source}", *table, ""])


def summary_text(analysis: Analysis) -> str:
    context, outcomes = analysis.reference.context, analysis.study.outcomes
    among = f", among {context.among}" if context.among else ""
    paragraphs = [
        f"Distribution of {', '.join(map(str, outcomes))} under {context.operator}{among}\n"
        f"{analysis.study.n_rows:,} rows, {analysis.study.settings}"
    ]
    for outcome, part in analysis.parts.items():
        paragraphs += [
            _table(part, law, str(outcome) if outcomes[1:] else "") for law in part.others
        ]
    for name in analysis.requests.tables():
        paragraphs.append(f"{TABLES[name][0]}\n{_plain(analysis.checks[name], name)}")
    for outcome, part in analysis.parts.items() if analysis.requests.diagnostics else ():
        paragraphs.append(f"Diagnostics for {outcome}\n{part.diagnostics.verdict}")
    paragraphs += [textwrap.fill(f"Note: {note}", 88) for note in analysis.notes]
    return "\n\n".join(paragraphs)


def _plain(table: pd.DataFrame, name: str) -> str:
    if table.empty:
        return "None"
    table = table.assign(**{role: table[role].map(spelt) for role in ("treatment", "reference")})
    if name == "strengths":  # the strongest few; the file has them all
        table = table.groupby([key for key in ("outcome", "treatment") if key in table]).head(8)
    return table.to_string(index=False, float_format="{:.5g}".format, na_rep="-")


def _table(part: Analysis, other: Distribution, corner: str) -> str:
    laws = (other, part.reference)
    names = [f"do({', '.join(map(spelt, law.context.values))})" for law in laws]
    lines = [[corner, *names, "difference", "std error", f"{100 * part.level:g}% interval"]]
    lines += [[rows[0].statistic, *comparison_cells(*rows)] for rows in part.compared(other)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:], strict=True)])
        for line in lines
    )
