"""Fits one panel to its figure. Matplotlib's own layout would measure every label many times."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FixedLocator
from matplotlib.transforms import Bbox, ScaledTranslation

_EDGE = 3  # points that stay blank around the picture
_USUAL_PLACE = (0.14, 0.13, 0.84, 0.78)  # by which the ticks are chosen
_MAX_MARGIN = 0.6  # of the figure


def fit_to_figure(twins: Sequence[Axes], renderer: RendererBase) -> None:
    """`twins` are the panel and any axes laid over it. The figure must have 72 dots per inch."""
    panel, figure = twins[0], twins[0].figure

    def around(artists: Iterable[Artist], box: Bbox) -> Bbox:
        return Bbox.union([box, *(artist.get_window_extent(renderer) for artist in artists)])

    def across(artists: Iterable[Artist], box: Bbox, direction: int) -> Bbox:
        """Grown in one direction, since no margin would make room for the length of a label."""
        points = box.get_points().copy()
        points[:, direction] = around(artists, box).get_points()[:, direction]
        return Bbox(points)

    panel.set_position(_USUAL_PLACE)
    inner = panel.bbox.frozen()
    titles = [text for text in panel.get_children() if isinstance(text, Text) and _is_shown(text)]
    boxes = [across(titles, inner, 1)]
    for axis in (panel.xaxis, *(ax.yaxis for ax in twins)):
        direction, labels = int(axis is panel.xaxis), _frozen_tick_labels(axis)
        box = around(labels[:1] + labels[-1:] if direction else labels, inner)
        _put_label_outside(axis, direction, inner, box)
        boxes.append(across([axis.label] if _is_shown(axis.label) else [], box, direction))
    legend = panel.get_legend()
    if legend and not np.array_equal(legend.get_bbox_to_anchor().extents, inner.extents):
        boxes.append(around([legend], inner))
    margins = np.abs(Bbox.union(boxes).get_points() - inner.get_points()) + _EDGE
    near, far = margins / np.maximum(figure.bbox.size, margins.sum(0) / _MAX_MARGIN)
    panel.set_position(Bbox([near, 1 - far]))
    for title in titles:  # a long one starts further left, rather than being cut off
        excess = title.get_window_extent(renderer).x1 + _EDGE - figure.bbox.width
        title.set_x(title.get_position()[0] - max(excess, 0) / panel.bbox.width)


def _is_shown(text: Text) -> bool:
    return text.get_visible() and bool(text.get_text())


def _frozen_tick_labels(axis: Axis) -> list[Text]:
    """Keeps the ticks as they are now, which also spares making those that are out of view."""
    places = np.asarray(axis.get_majorticklocs())
    texts = np.array(axis.get_major_formatter().format_ticks(list(places)), object)
    low, high = sorted(axis.get_view_interval())
    is_in_view = np.abs(places - (low + high) / 2) <= (high - low) * (0.5 + 1e-10)
    if not isinstance(axis.get_major_locator(), FixedLocator):
        places, texts, is_in_view = places[is_in_view], texts[is_in_view], is_in_view[is_in_view]
    axis.set_major_locator(FixedLocator(list(places)))
    axis.set_major_formatter(FixedFormatter(list(texts)))
    ticks = axis.get_major_ticks(len(places))
    for tick, place, text in zip(ticks, places, texts, strict=True):
        tick.update_position(place)
        tick.label1.set_text(text)
        tick.label2.set_text(text)
    shown = (tick for tick, wanted in zip(ticks, is_in_view, strict=True) if wanted)
    return [label for tick in shown for label in (tick.label1, tick.label2) if _is_shown(label)]


def _put_label_outside(axis: Axis, direction: int, inner: Bbox, ticks: Bbox) -> None:
    """At a fixed distance from the panel, wherever that moves."""
    side = int(axis.get_label_position() == "right")
    reach = (ticks.get_points() - inner.get_points())[side, direction]
    place, offset = [0.5, 0.5], [0.0, 0.0]
    place[direction], offset[direction] = side, (reach + (2 * side - 1) * axis.labelpad) / 72
    shift = ScaledTranslation(offset[0], offset[1], axis.axes.figure.dpi_scale_trans)
    axis.set_label_coords(place[0], place[1], axis.axes.transAxes + shift)
