"""Colours, labels and bands that all plots share."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend

# Okabe and Ito's colour-blind-safe palette.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here, so that a notebook shows the figure

    return pyplot.subplots(figsize=(7, 4.2), layout="constrained")[1]


def draw_curve(ax: Axes, curve: pd.DataFrame, shade: str, step: bool = False) -> Artist:
    low, high = curve["band_low"], curve["band_high"]
    ax.fill_between(
        curve["at"], low, high, color=shade, alpha=0.18, lw=0, step="post" if step else None
    )
    style = "steps-post" if step else "default"
    return ax.plot(curve["at"], curve["estimate"], color=shade, drawstyle=style)[0]


def finish(
    ax: Axes,
    title: str,
    x: str,
    y: str,
    handles: Sequence[Artist],
    names: Sequence[str],
    heading: str = "",
    **placement: Any,
) -> None:
    """Labels the axes. Users' text is never parsed as mathematics."""
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if handles:
        add_legend(ax, handles, names, heading, **placement)


def add_legend(
    ax: Axes, handles: Sequence[Artist], names: Sequence[str], heading: str, **placement: Any
) -> Legend:
    legend = ax.legend(handles, ["-"] * len(names), title=heading, frameon=False, **placement)
    legend.get_title().set_parse_math(False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)  # set afterwards, or a leading _ would hide it
    return legend
