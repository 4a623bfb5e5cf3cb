"""What every format's reader gives."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from dodensity.errors import InputError
from dodensity.io.files.characters import unreadable_text


@dataclass(frozen=True)
class Source:
    """An open table. Its cells are read only when their columns are asked for."""

    names: list[Any]
    description: str
    read: Callable[[list[int]], list[pd.Series]]  # from the columns' positions
    notes: list[str] = field(default_factory=list)  # on lines that reading skipped
    value_labels: dict[int, dict[Any, str]] = field(default_factory=dict)  # by position
    partitions: Callable[[list[int]], list[Any]] | None = None  # as delayed frames, for a cluster
    hint: str = ""  # for when a column is not found


def empty_file(path: Path) -> InputError:
    return InputError(f"{path.name} is empty. It needs a header and rows of data.")


@contextmanager
def unreadable(path: Path) -> Iterator[None]:
    """Turns any error of a reader into an `InputError`. The libraries' errors share no base."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except UnicodeError:
        raise unreadable_text(path) from None
    except Exception as error:
        cause = " ".join(str(error).split())[:160].rstrip(".")
        cause = "".join(filter(str.isprintable, cause))
        raise InputError(
            f"{path.name} could not be read: {cause}. Check that the file is complete, and that "
            "its extension fits its format."
        ) from error
