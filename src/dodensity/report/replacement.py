"""Several files replaced as one: after any failure or Ctrl-C, the folder is as it was."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

Writer = Callable[[Path], object]


def replace_together(
    folder: Path, names: Sequence[str], writers: Mapping[str, Writer], check: Callable[[], None]
) -> None:
    """Names without a writer are deleted. `check` may still refuse when the files are ready."""
    existing = nearest_existing(folder)
    new_folders = [own for own in (folder, *folder.parents) if existing in own.parents]
    with _scratch(existing) as scratch:
        for name, write in writers.items():
            with _naming(folder / name, "written"):
                write(scratch / name)
        check()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _swap(folder, names, scratch)
        except BaseException:
            for own in new_folders:
                with suppress(OSError):
                    own.rmdir()
            raise


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.lexists(path))


def _swap(folder: Path, names: Sequence[str], scratch: Path) -> None:
    written = {name for name in names if (scratch / name).exists()}
    backup = Path(tempfile.mkdtemp(prefix="dodensity-earlier-", dir=folder))

    def is_changed(name: str) -> bool:
        """Read from the disk, since Ctrl-C can fall between a step and any record of it."""
        return not os.path.lexists((scratch if name in written else folder) / name)

    try:
        for name in names:
            if os.path.lexists(folder / name):
                with _naming(folder / name, "replaced"):
                    shutil.copy2(folder / name, backup / name, follow_symlinks=False)
        for name in names:
            with _naming(folder / name, "replaced"):
                if name in written:
                    os.replace(scratch / name, folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
    except BaseException:
        _restore(folder, list(filter(is_changed, names)), backup)
        shutil.rmtree(backup, ignore_errors=True)  # not if restoring failed: it has the only copy
        raise
    shutil.rmtree(backup, ignore_errors=True)


def _restore(folder: Path, names: Sequence[str], backup: Path) -> None:
    stuck = []
    for name in names:
        try:
            if os.path.lexists(backup / name):
                os.replace(backup / name, folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
        except OSError, KeyboardInterrupt:
            stuck.append(name)
    if stuck:
        raise OSError(
            f"Writing stopped midway, and {', '.join(stuck)} could not be put back as before. "
            f"The earlier files are in {str(backup)!r}."
        )


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """On the results' own disk, so that moving a file there is one step."""
    with tempfile.TemporaryDirectory("", ".dodensity-", parent, ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def _naming(path: Path, action: str) -> Iterator[None]:
    """The system's own message would name a scratch file, or none."""
    try:
        yield
    except OSError as error:
        remedy = " If another program has it open, close it." * isinstance(error, PermissionError)
        raise type(error)(
            f"{str(path)!r} could not be {action}: {error.strerror or error}. "
            f"No file was changed.{remedy}"
        ) from error
