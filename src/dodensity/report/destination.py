"""Writing that is whole or not at all, and never over earlier results unasked."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dodensity.errors import InputError


def check_free(folder: Path, names: Sequence[str], force: bool) -> None:
    if not (existing := _nearest(folder)).is_dir():
        raise InputError(f"{str(existing)!r} is a file. Give the name of a folder.")
    for path in (folder / name for name in names):
        if path.is_dir():
            raise InputError(f"{str(path)!r} is a folder. Choose another name.")
        if path.exists() and not force:
            raise InputError(
                f"{str(path)!r} already exists. "
                "Choose another name, or pass --force (force=True in Python) to replace it."
            )


@contextmanager
def replacing(folder: Path, names: Sequence[str], force: bool) -> Iterator[Path]:
    """Yields a scratch folder, whose files take the place of these names once all are finished."""
    check_free(folder, names, force)
    with tempfile.TemporaryDirectory(prefix=".dodensity-", dir=_nearest(folder)) as scratch:
        yield Path(scratch)
        check_free(folder, names, force)  # another run may have finished meanwhile
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            if Path(scratch, name).exists():
                Path(scratch, name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)  # it would belong to replaced results


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if path.exists())
