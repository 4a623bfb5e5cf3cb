"""Figures as SVG or PNG, which look the same whatever the user's Matplotlib settings."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from dodensity.plots.lettering import StandIns, substituting

_SVG = {"svg.hashsalt": "dodensity", "svg.fonttype": "none", "font.size": 9.5}
_lock = Lock()  # the settings are global, so two threads would restore each other's


def svg_of(draw: Callable[[], Figure]) -> bytes:
    """Its labels stay text, which the browser draws with fonts of its own."""
    svg = io.BytesIO()
    with _default_settings(_SVG), substituting(str), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw().savefig(svg, format="svg", backend="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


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
