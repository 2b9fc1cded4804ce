"""Label-free features on disk, keyed on everything that went into them."""

import dataclasses
import inspect
import sys
import uuid
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import starmap
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from filelock import FileLock

from planum.core.spec import SpecWriter, fingerprint
from planum.io.atomic import atomic
from planum.io.ledger import file_digest

Arrays = Mapping[str, np.ndarray] | Iterable[tuple[str, np.ndarray]]
_PACKAGE = Path(__file__).parents[1]


def fill_together(compute: Callable[[list], Iterable[Arrays]], items: Mapping[Path, Any]) -> None:
    """Write those of several entries that are missing, from one call on their items.

    An entry's arrays must not depend on the other items, since those are not in its key.
    """
    first = next(iter(items))
    first.parent.mkdir(parents=True, exist_ok=True)
    # Parallel runs of a study make the same batches, so one lock spares them the repeated work.
    with FileLock(first.with_suffix(".lock")):
        if missing := [path for path in items if not is_whole(path)]:
            for path, arrays in zip(missing, compute([items[p] for p in missing]), strict=True):
                write_arrays(path, arrays)


@dataclass(frozen=True)
class Cache:
    """A folder of ``.npz`` entries that parallel runs can share. A damaged entry is rebuilt."""

    folder: Path = field(compare=False)

    def entry(self, compute: Callable[..., Arrays], *arguments: Any) -> Path:
        """The file that holds the named arrays of ``compute(*arguments)``, which runs once.

        Nobody writes a key: it is made of the function, a method's object, the arguments, and the
        code of all their classes. A `Path` stands for its file's content. Only a dataclass field
        with ``compare=False`` is left out.
        """
        path = self.path(compute, *arguments)
        if not is_whole(path):
            fill_together(partial(starmap, compute), {path: arguments})
        return path

    def path(self, compute: Callable[..., Any], *arguments: Any) -> Path:
        """Where `entry` keeps this call's arrays. `fill_together` writes several such files."""
        key = fingerprint(_planum_digest(), _KeyWriter(self).write([compute, *arguments]))
        return self.folder / compute.__name__.strip("_<>") / f"{key}.npz"

    def arrays(self, compute: Callable[..., Arrays], *arguments: Any) -> dict[str, np.ndarray]:
        """Like `entry`, but read into memory."""
        with np.load(self.entry(compute, *arguments)) as entry:
            return dict(entry)

    def digest(self, path: str | Path) -> str:
        """`file_digest`, which reads a large file again only if it has been touched."""
        stat = Path(path).stat()
        if stat.st_size < 2**20:
            return file_digest(path)
        touched = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        return _remembered_digest(self, str(Path(path).resolve()), touched)


@lru_cache(maxsize=4096)
def _remembered_digest(cache: Cache, path: str, touched: tuple[int, ...]) -> str:
    return str(cache.arrays(_digests, path, touched)["digest"])


def _digests(path: str, touched: tuple[int, ...]) -> Arrays:
    return {"digest": np.array(file_digest(path))}


@dataclass(frozen=True)
class _KeyWriter(SpecWriter):
    cache: Cache

    def write(self, value: Any) -> Any:
        # A function may walk a mapping in order, so its order is in the key.
        return super().write(list(value.items()) if type(value) is dict else value)

    def name(self, cls: type) -> Any:
        return _code_version(cls)

    def fields(self, value: Any) -> dict[str, Any]:
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}

    def path(self, path: Path) -> Any:
        if path.is_dir():
            return self.write([(each.name, each) for each in sorted(path.iterdir())])
        return self.cache.digest(path) if path.exists() else str(path)

    def other(self, value: Any) -> Any:
        if isinstance(value, partial):
            return self.write([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return self.write([value.__func__, value.__self__])
        if inspect.isfunction(value):
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            line = value.__code__.co_firstlineno
            return [_code_version(value), line, self.write([captured, value.__defaults__])]
        return getattr(value, "fingerprint", None) or joblib.hash(value)


@lru_cache(maxsize=1024)
def _code_version(part: Any) -> str:
    """Of a class or a function: its name, and the files that define it and its bases."""
    modules = [each.__module__ for each in getattr(part, "__mro__", [part])]
    if modules[0] == "__main__" and not hasattr(sys.modules["__main__"], "__file__"):
        return uuid.uuid4().hex  # A notebook's code is known only while it stays defined.
    return fingerprint(part.__qualname__, list(map(_module_digest, modules)))


@cache
def _planum_digest() -> str:
    """Of all of planum's source, since a function's result also depends on what it calls."""
    return fingerprint([file_digest(file) for file in sorted(_PACKAGE.rglob("*.py"))])


@cache
def _module_digest(name: str) -> str:
    file = getattr(sys.modules.get(name), "__file__", None)
    return file_digest(file) if file and Path(file).is_file() else name


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write an ``.npz`` atomically, one array at a time, so that a generator is never held."""
    with atomic(path, scratch=True) as draft, zipfile.ZipFile(draft, "w") as archive:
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
