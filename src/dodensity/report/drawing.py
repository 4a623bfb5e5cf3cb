"""Figures as SVG or PNG, which look the same whatever the user's Matplotlib settings."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure

from dodensity.plots.lettering import StandIns, substituting
from dodensity.report.margins import fit_to_figure

_SVG = {"svg.hashsalt": "dodensity", "svg.fonttype": "none", "font.size": 9.5, "axes.titley": 1}
_lock = Lock()  # the settings are global, so two threads would restore each other's


def svg_of(draw: Callable[[Axes], Any], size: tuple[float, float]) -> bytes:
    """`size` is in inches. Labels stay text, which the browser draws with fonts of its own."""
    svg = io.StringIO()
    with _default_settings(_SVG), substituting(str), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = FigureCanvasSVG(Figure(size, dpi=72)).figure
        draw(panel := figure.add_subplot())
        width, height = figure.bbox.size
        renderer = RendererSVG(width, height, svg, metadata={"Date": None, "Creator": None})
        if panel in figure.axes:
            fit_to_figure(figure.axes, renderer)
        else:  # it was divided into several
            figure.set_layout_engine("constrained")
        figure.draw(renderer)
        renderer.finalize()
    return svg.getvalue().encode()


def save_png(draw: Callable[[], Figure], dpi: int, stand_ins: StandIns, path: Path) -> None:
    """`stand_ins` gains the labels that no font holds, for the report to list."""
    used = set()

    def substitute(label: str) -> str:
        used.add(label)
        return stand_ins(label)

    with _default_settings({}), substituting(substitute):
        figure = draw()
        if used:
            remark = "Numbers in brackets stand for labels that no installed font can draw."
            lines = [figure.get_supxlabel(), remark, "Their key is at the end of report.html."]
            figure.supxlabel("\n".join(lines).strip(), fontsize="small", color="#555555")
        figure.savefig(path, format="png", backend="agg", dpi=dpi)


@contextmanager
def _default_settings(changes: dict[str, Any]) -> Iterator[None]:
    """All but the backend, which is neither used nor chosen."""
    with _lock, matplotlib.style.context(["default", changes]):
        yield
