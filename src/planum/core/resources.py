"""Where the files that ship with planum lie, and where its compiled code is kept."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped(folder: str) -> Path:
    """Find ``conf`` or ``checkpoints``: inside the package in a wheel, else in the checkout."""
    installed = _PACKAGE / folder
    return installed if installed.is_dir() else _PACKAGE.parents[1] / folder


def ensure_compile_cache() -> None:
    """Numba fails where it can write neither beside the source nor in the user's cache."""
    if "NUMBA_CACHE_DIR" in os.environ or _writable(_PACKAGE / "__pycache__"):
        return
    from platformdirs import user_cache_path

    if not _writable(user_cache_path("numba", appauthor=False)):
        folder = tempfile.mkdtemp(prefix="planum-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["NUMBA_CACHE_DIR"] = folder


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True
