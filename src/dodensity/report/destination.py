"""Where results go: never over the data, and over earlier results only when asked."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dodensity.errors import InputError
from dodensity.paths import with_home
from dodensity.report.replacement import Writer, nearest_existing, replace_together


@dataclass(frozen=True)
class Destination:
    folder: Path  # as given, for messages
    real_folder: Path  # without links and "..", which is where files are looked for and put
    data: Path | None  # the study's file or folder
    force: bool

    @classmethod
    def of(cls, folder: Path, data: Path | None, force: bool) -> Self:
        folder = with_home(folder)
        return cls(folder, _real(folder), data and _real(with_home(data)), force)

    def check(self, names: Iterable[str]) -> None:
        """Refuses unless files of these names may be written, or deleted."""
        paths = {self.folder / name: self.real_folder / name for name in names}
        self._check_folder()
        for shown, path in paths.items():  # first, since --force is no remedy for this
            if self._is_data(path):
                raise InputError(
                    f"{str(shown)!r} is the data, which results never replace. "
                    "Choose another folder or name for them."
                )
        for shown, path in paths.items():
            if path.is_dir():
                raise InputError(f"{str(shown)!r} is a folder. Choose another name.")
            if os.path.lexists(path) and not self.force:
                raise InputError(
                    f"{str(shown)!r} already exists. "
                    "Choose another name, or pass --force (force=True in Python) to replace it."
                )

    def write(self, writers: Mapping[str, Writer], stale: Iterable[str] = ()) -> None:
        """Writes these files and deletes the `stale` ones, or else changes nothing."""
        names = list(dict.fromkeys([*writers, *stale]))
        self.check(names)
        # Again once they are ready, since another run may have finished meanwhile.
        replace_together(self.real_folder, names, writers, lambda: self.check(names))

    def _check_folder(self) -> None:
        existing = nearest_existing(self.real_folder)
        if not existing.is_dir():
            raise InputError(f"{str(existing)!r} is a file. Give the name of a folder.")
        # A link among the data may lead out of their folder, so the name as given counts too.
        places = (self.real_folder, Path(os.path.abspath(self.folder)))
        if any(_same(own, self.data) for place in places for own in (place, *place.parents)):
            raise InputError(
                f"{str(self.folder)!r} is within the data's folder, where results would be read "
                "as data. Choose a folder outside it."
            )
        if not os.access(existing, os.W_OK):
            raise InputError(f"You may not write in {str(existing)!r}. Choose another folder.")

    def _is_data(self, path: Path) -> bool:
        return path.exists() and any(_same(path, file) for file in self._data_files())

    def _data_files(self) -> Iterator[Path]:
        if self.data is not None:
            yield self.data
            yield from self.data.rglob("*")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _same(first: Path, second: Path | None) -> bool:
    """The system is asked, since names say nothing of links or of whether letter case counts."""
    try:
        return second is not None and first.samefile(second)
    except OSError:
        return False
