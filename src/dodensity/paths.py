"""Paths as users type them."""

import os
from pathlib import Path


def with_home(path: str | os.PathLike[str]) -> Path:
    """Expands a leading ~, but unlike `Path.expanduser` keeps a name such as ~draft."""
    return Path(os.path.expanduser(path))
