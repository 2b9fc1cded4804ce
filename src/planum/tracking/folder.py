"""The prepared folder. A file in it is replaced only if it is as an earlier run left it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from planum.io.atomic import atomic, write_text
from planum.io.cache import file_digest
from planum.storage.outputs import Occupied, claim

_RECORD = ".written.json"


class Folder:
    """Remembers what was written to it, so that it never destroys a correction made by hand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._written = json.loads((path / _RECORD).read_bytes())

    @classmethod
    @contextmanager
    def claimed(cls, path: Path) -> Iterator["Folder"]:
        with claim(path, command="prepare"):
            folder = cls(path.resolve())
            try:
                yield folder
            finally:
                write_text(path / _RECORD, json.dumps(folder._written, indent=1))

    def wrote(self, file: str | Path) -> bool:
        """Whether ``file`` is one of the folder's own, and unchanged."""
        file = Path(file).resolve()
        if not (file.is_relative_to(self.path) and file.is_file()):
            return False
        return self._written.get(file.relative_to(self.path).as_posix()) == file_digest(file)

    def has_written(self, name: str) -> bool:
        """Whether a file of this name was once written here, whatever became of it."""
        return name in self._written

    def require_free(self, name: str) -> None:
        file = self.path / name
        if file.exists() and not self.wrote(file):
            raise Occupied(
                f"{file} would be replaced, but it is not as planum prepare wrote it. To keep it, "
                "move it elsewhere, and name it in the manifest or as data.manifest. Otherwise "
                "delete it."
            )

    def write(self, name: str, content: bytes) -> None:
        """A file that already holds ``content`` is not touched."""
        file, digest = self.path / name, xxh3_128_hexdigest(content)
        if not (file.is_file() and file_digest(file) == digest):
            self.require_free(name)
            with atomic(file) as draft:
                draft.write_bytes(content)
        self._written[name] = digest

    def adopt(self, name: str) -> None:
        """Count a file as the folder's own, as it now is."""
        self._written[name] = file_digest(self.path / name)
