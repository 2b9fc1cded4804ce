"""What planum wrote in an output folder, so that it replaces and deletes nothing else."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xxhash import xxh3_128

from planum.core.errors import PlanumError

_IN_FORCE: list["Ledger"] = []


class Occupied(PlanumError):
    """The output folder holds another run, or a file of the user's that is in the way."""


class Ledger:
    """A line for each file written, with a hash of its content. An edited file is the user's."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self._file = self.folder / ".planum-written"
        self._digests: dict[str, set[str]] = defaultdict(set)
        for line in self._file.read_bytes().splitlines() if self._file.is_file() else ():
            with suppress(ValueError):  # A kill may have cut a line short.
                name, digest = json.loads(line)
                self._digests[name].add(digest)

    @property
    def files(self) -> list[Path]:
        """All that were ever written, whatever became of them."""
        return [self.folder / name for name in self._digests]

    def wrote(self, file: Path) -> bool:
        """Whether ``file`` is as planum left it."""
        digests = self._digests.get(self._name(file))
        return digests is not None and file.is_file() and file_digest(file) in digests

    def require_free(self, file: Path) -> None:
        """Refuse to replace a file of the user's."""
        if os.path.lexists(file) and not self.wrote(file):
            edited = self._name(file) in self._digests
            whose = "it has changed since planum wrote it" if edited else "it is not planum's"
            raise Occupied(
                f"{file} would be replaced, but {whose}. Move it, or choose another output_dir."
            )

    def add(self, file: Path, content: Path) -> None:
        """Note ``content`` before it becomes ``file``, so that a kill in between does no harm."""
        name, digest = self._name(file), file_digest(content)
        if digest not in self._digests[name]:
            with self._file.open("a", encoding="utf-8") as lines:
                lines.write("\n" + json.dumps([name, digest]))
            self._digests[name].add(digest)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """In this block, `planum.io.atomic.atomic` checks and notes each write to the folder."""
        _IN_FORCE.append(self)
        try:
            yield
        finally:
            _IN_FORCE.remove(self)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """To update a file that the user has named for that. It stays theirs."""
        _IN_FORCE.remove(self)
        try:
            yield
        finally:
            _IN_FORCE.append(self)

    def covers(self, file: Path) -> bool:
        return _place(file).is_relative_to(self.folder)

    def _name(self, file: Path) -> str:
        place = _place(file)
        return (place.relative_to(self.folder) if self.covers(file) else place).as_posix()


def ledger_over(file: Path) -> Ledger | None:
    """The ledger that is in force where ``file`` lies."""
    return next((ledger for ledger in reversed(_IN_FORCE) if ledger.covers(file)), None)


def file_digest(path: str | Path) -> str:
    """A hash of a file's content."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, xxh3_128).hexdigest()


def _place(file: Path) -> Path:
    """A link stands for itself, and not for the file that it points to."""
    return file.parent.resolve() / file.name
