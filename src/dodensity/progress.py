"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_open: list[Progress] = []  # a terminal has room for one display, which nested bars share


@contextmanager
def progress_bar(description: str, total: int | None, shown: bool) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each of `total` steps."""
    if not shown:
        yield lambda: None
        return
    bars = _open[0] if _open else _display()
    _open.append(bars)
    task = bars.add_task(description, total=total)
    try:
        bars.start()
        yield lambda: bars.advance(task)
    finally:
        _open.remove(bars)
        if bars not in _open:
            bars.stop()
        bars.remove_task(task)


def _display() -> Progress:
    text = TextColumn("{task.description}", markup=False)
    columns = (text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
