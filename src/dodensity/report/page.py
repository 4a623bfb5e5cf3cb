"""The report: one HTML file that holds everything it shows."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files

import jinja2

from dodensity import __version__, plots
from dodensity.errors import OverlapWarning
from dodensity.report import sections
from dodensity.report.analysis import Analysis
from dodensity.report.blocks import Block, Picture, Pictures, Table, Text
from dodensity.report.finding import finding
from dodensity.report.text import column_lines

_MAX_TABLED_COLUMNS = 16
_MAX_PAIRED_OUTCOMES = 5


def report_html(analysis: Analysis, command: str, stand_ins: Mapping[str, str]) -> str:
    """`command` is what reproduces it, and `stand_ins` the key to the PNG files beside it."""

    def for_each_outcome(section: Callable[[Analysis], Iterator[Block]]) -> list[Block]:
        blocks: list[Block] = []
        for outcome, part in analysis.parts.items():
            blocks += [Text(str(outcome), "heading")] * (len(analysis.parts) > 1)
            blocks += section(part)
        return blocks

    study, context = analysis.study, analysis.reference.context
    laws = (analysis.reference, *analysis.others)
    header, *columns = column_lines(study)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", OverlapWarning)  # the page lists them as notes
        return _template().render(
            study=study,
            cluster=study._engine.rows.schema.cluster,
            context=context,
            assumptions=dict.fromkeys(text for law in laws for text in law.context.assumptions),
            level=f"{100 * analysis.level:g}%",
            finding=finding(analysis),
            notes=analysis.notes,
            n_comparisons=len(analysis.others),
            most_detailed=sections.MAX_DETAILED,
            distributions=[*_joint(analysis), *for_each_outcome(sections.distributions)],
            quantile_effects=for_each_outcome(sections.quantile_effects),
            tails_and_tests=for_each_outcome(sections.tails_and_tests),
            diagnostics=for_each_outcome(sections.diagnostics),
            sensitivity=for_each_outcome(sections.sensitivity),
            further=for_each_outcome(sections.further) if sections.further_tables(analysis) else [],
            columns=[Table("", header, columns[:_MAX_TABLED_COLUMNS], len(header))],
            other_columns=columns[_MAX_TABLED_COLUMNS:],
            command=command,
            stand_ins=Table("", ["In the PNG files", "Label"], list(stand_ins.items()), 2),
            version=__version__,
        )


@cache
def _template() -> jinja2.Template:
    return jinja2.Template(
        files(__package__).joinpath("page.html").read_text("utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _joint(analysis: Analysis) -> list[Block]:
    count = len(analysis.parts)
    laws = [analysis.reference, *analysis.others[: sections.MAX_DETAILED]]
    if not 2 <= count <= _MAX_PAIRED_OUTCOMES or analysis.study.model is None:
        return []
    description = "The outcomes together: the smallest regions that hold 50% and 90% of them"
    picture = Picture.of(description, lambda ax: plots.plot_contours(laws, ax), 1 + (count > 2))
    return [Pictures([picture])]
