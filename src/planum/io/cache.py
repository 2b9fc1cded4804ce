"""Label-free features on disk, keyed on content and settings."""

import hashlib
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from xxhash import xxh3_128

from planum import __version__
from planum.core.spec import fingerprint
from planum.io.atomic import atomic

Arrays = Mapping[str, np.ndarray] | Iterable[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class Cache:
    """A folder of ``.npz`` entries that parallel runs can share. A damaged entry is rebuilt."""

    folder: Path

    def entry(self, kind: str, key: Any, compute: Callable[[], Arrays]) -> Path:
        """The file that holds ``compute()``'s named arrays, which is called at most once per key.

        ``key`` is anything that `fingerprint` takes. It must hold every setting that shapes the
        arrays, and the `digest` of every file that they come from.
        """
        path = self.folder / kind / f"{fingerprint(__version__, key)}.npz"
        if not is_whole(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not is_whole(path):
                    write_arrays(path, compute())
        return path

    def arrays(self, kind: str, key: Any, compute: Callable[[], Arrays]) -> dict[str, np.ndarray]:
        """Like `entry`, but read into memory."""
        with np.load(self.entry(kind, key, compute)) as entry:
            return dict(entry)

    def digest(self, path: str | Path) -> str:
        """A hash of a file's content. The file is read again only if it has been touched."""

        def read() -> Arrays:
            with Path(path).open("rb") as file:
                return {"digest": np.array(hashlib.file_digest(file, xxh3_128).hexdigest())}

        stat = Path(path).stat()
        if stat.st_size < 2**20:
            return str(dict(read())["digest"])
        key = (Path(path).resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return str(self.arrays("digests", key, read)["digest"])


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write an ``.npz`` atomically, one array at a time, so that a generator is never held."""
    with atomic(path, sync=False) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items() if isinstance(arrays, Mapping) else arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def is_whole(path: Path) -> bool:
    """Whether an ``.npz`` exists and passes its checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # Damage surfaces as almost any error from zipfile.
        return False
