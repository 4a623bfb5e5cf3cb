"""The summary, laid out for a terminal."""

import math
import textwrap
from itertools import product
from typing import Any

import pandas as pd

from dodensity.report.analysis import Analysis
from dodensity.report.checks import TABLES
from dodensity.results.context import spelt


def summary_text(analysis: Analysis) -> str:
    context, outcomes = analysis.reference.context, analysis.study.outcomes
    among = f", among {context.among}" if context.among else ""
    paragraphs = [
        f"Distribution of {', '.join(map(str, outcomes))} under {context.operator}{among}\n"
        f"{analysis.study.n_rows:,} rows, {analysis.study.settings}"
    ]
    for outcome, other in product(outcomes, analysis.others):
        summary, corner = analysis.summary, str(outcome) if outcomes[1:] else ""
        summary = summary[summary["outcome"] == outcome] if corner else summary
        frames = [_rows(summary, other.treatment, None), _rows(summary, context.label, None)]
        frames.append(_rows(summary, other.treatment, context.label))
        names = [f"do({', '.join(map(spelt, c.values))})" for c in (other.context, context)]
        paragraphs.append(_table(frames, [corner, *names, "difference"], analysis.level))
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


def _rows(summary: pd.DataFrame, treatment: Any, reference: Any) -> pd.DataFrame:
    pairs = zip(summary["treatment"], summary["reference"], strict=True)
    return summary[[pair == (treatment, reference) for pair in pairs]]


def _table(frames: list[pd.DataFrame], headings: list[str], level: float) -> str:
    lines = [[*headings, "std error", f"{100 * level:g}% interval"]]
    for first, second, gap in zip(*(frame.itertuples() for frame in frames), strict=True):
        # Two significant digits of the standard error: more would be noise.
        size = gap.std_error if gap.std_error > 0 else max(abs(first.estimate), 1) / 100
        decimals = min(max(0, 1 - math.floor(math.log10(size))), 12)
        figures = (first.estimate, second.estimate, gap.estimate, gap.std_error)
        cells = [f"{x:z,.{decimals}f}" for x in (*figures, gap.conf_low, gap.conf_high)]
        uncertainty = (
            ["-", "-"] if math.isnan(gap.std_error) else [cells[3], " to ".join(cells[4:])]
        )
        lines.append([gap.statistic, *cells[:3], *uncertainty])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
        for line in lines
    )
