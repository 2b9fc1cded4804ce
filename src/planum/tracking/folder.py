"""The prepared folder. A file in it is replaced only if it is as an earlier run left it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from planum.io.atomic import write_bytes
from planum.io.ledger import Ledger, ledger_over
from planum.storage.outputs import claim


@dataclass(frozen=True)
class Folder:
    """Its ledger tells planum's files from those that were corrected by hand."""

    path: Path
    ledger: Ledger

    @classmethod
    @contextmanager
    def claimed(cls, path: Path) -> Iterator["Folder"]:
        with claim(path, command="prepare"):
            yield cls(path.resolve(), cast(Ledger, ledger_over(path / "run.json")))

    def write(self, name: str, content: bytes) -> None:
        """A file that already holds ``content`` is not touched."""
        file = self.path / name
        if not (file.is_file() and file.read_bytes() == content):
            write_bytes(file, content)
