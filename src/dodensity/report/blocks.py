"""What a page is made of. The template lays out each kind, and escapes all text."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from dodensity.report.drawing import svg_of
from dodensity.report.numbers import plain
from dodensity.results.context import spelt

_SIZE = (4.9, 3.5)  # inches: two fit side by side on paper, and one stays legible on a phone


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "paragraph"  # or "heading", "warning"


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_labels: int = 1  # the first columns, which hold words
    kind: str = "table"

    @classmethod
    def of(cls, caption: str, frame: pd.DataFrame) -> Self:
        labels = [name for name in ("treatment", "reference") if name in frame]
        frame = frame.assign(**{name: frame[name].map(spelt) for name in labels})
        rows = [list(map(plain, row)) for row in frame.itertuples(index=False)]
        header = [str(name).replace("_", " ") for name in frame.columns]
        return cls(caption, header, rows, sum(dtype.kind == "O" for dtype in frame.dtypes))


@dataclass(frozen=True)
class Picture:
    description: str
    source: str  # a data address; as an image, a drawing can neither run nor fetch anything
    is_wide: bool

    @classmethod
    def of(cls, description: str, draw: Callable[[Any], Any], scale: float = 1) -> Self:
        """`draw` is given the axes."""
        svg = svg_of(draw, (_SIZE[0] * scale, _SIZE[1] * scale))
        encoded = base64.b64encode(svg).decode()
        return cls(description, f"data:image/svg+xml;base64,{encoded}", scale > 1)


@dataclass(frozen=True)
class Pictures:
    pictures: Sequence[Picture]
    kind: str = "pictures"


Block = Text | Table | Pictures
