"""A simulated study's files, written once into the cache."""

import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from planum.core.spec import fingerprint
from planum.io.atomic import write_text
from planum.io.cache import Cache


def written_once(cache: Cache, key: Any, write: Callable[[Path], object]) -> Path:
    """The folder that ``write`` fills. It is written again if it is unfinished or damaged."""
    recipes = [cache.digest(path) for path in sorted(Path(__file__).parent.glob("*.py"))]
    folder = cache.folder / "simulated" / fingerprint(recipes, key)[:12]
    seal = folder.with_suffix(".checksum")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        with suppress(OSError):
            if seal.read_bytes() == _checksum(folder).encode():
                return folder
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        write(folder)
        write_text(seal, _checksum(folder))
    return folder


def _checksum(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return fingerprint([(path.name, zlib.crc32(path.read_bytes())) for path in files])
