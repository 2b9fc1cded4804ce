"""An output folder belongs to one run, which may be resumed or repeated, and to no other.

A command that writes into one does so inside `claim`, through `planum.io.atomic`. Nothing of the
user's can then be replaced, whatever the files are called.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from planum.io.atomic import DRAFT, write_text
from planum.io.ledger import Ledger, Occupied

#: These are checked before the work starts. Any other name is checked when it is written.
_FILES = (
    "metrics.json",
    "predictions.csv",
    "qc.csv",
    "subjects.csv",
    "tracts.csv",
    "report.html",
    "review.html",
)
_FOLDERS = ("model", "figures", "tables", "folds", "features")
#: Progress that workers write, outside the ledger.
_PROGRESS = ("fold-*.npz", "all-data*.npz", "*/last.ckpt")
_KEEP_FINISHED = ContextVar("keep_finished", default=False)


class _Finished(Exception):
    pass


def check_free(folder: str | Path, **identity: Any) -> None:
    """Refuse a folder with the user's files in the way, or with a run of another ``identity``."""
    folder, ledger = Path(folder), Ledger(folder)
    if os.path.lexists(folder) and not folder.is_dir():
        raise Occupied(f"{folder} is not a folder. Choose another output_dir.")
    results = [name for name in (*_FILES, *_FOLDERS) if _holds_something(folder / name)]
    if not ledger.wrote(folder / "run.json"):
        if in_the_way := ["run.json"] if os.path.lexists(folder / "run.json") else results:
            raise Occupied(
                f"{folder} already holds {in_the_way[0]}, a name that this run needs. "
                "Choose another output_dir, such as a new folder inside it."
            )
    elif results:
        earlier = json.loads((folder / "run.json").read_bytes())
        if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
            raise Occupied(
                f"{folder} holds the results of an earlier run with other {changed[0]}. "
                "Choose another output_dir."
            )
        below = [file for file in ledger.files if file.parent.name in ("figures", "tables")]
        for file in (*(folder / name for name in _FILES), *below):
            ledger.require_free(file)


def _holds_something(place: Path) -> bool:
    """An emptied folder is free, even if it keeps a hidden file such as ``.DS_Store``."""
    if place.is_symlink() or not place.is_dir():
        return os.path.lexists(place)
    return any(not (each.is_dir() or each.name.startswith(".")) for each in place.rglob("*"))


@contextmanager
def claim(folder: str | Path, **identity: Any) -> Iterator[Path]:
    """Hold ``folder`` for the run that ``identity``, in JSON types, describes.

    Progress kept in its ``folds`` is removed once the block succeeds.
    """
    folder = Path(folder)
    check_free(folder, **identity)  # A folder that is refused does not even gain a lock.
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".planum-lock").acquire(blocking=False)
    except Timeout:
        raise Occupied(f"Another run is writing to {folder}. Choose another output_dir.") from None
    with held:
        check_free(folder, **identity)
        if _KEEP_FINISHED.get() and (folder / "metrics.json").exists():
            raise _Finished
        ledger = Ledger(folder)
        _remove_drafts(ledger)
        with ledger.in_force():
            write_text(folder / "run.json", json.dumps({"format": 1, **identity}, indent=1))
            yield folder
        _remove_progress(ledger)


@contextmanager
def unless_finished() -> Iterator[None]:
    """End the block at a `claim` whose folder already holds that run's result."""
    before = _KEEP_FINISHED.set(True)
    try:
        with suppress(_Finished):
            yield
    finally:
        _KEEP_FINISHED.reset(before)


def _remove_drafts(ledger: Ledger) -> None:
    """Those of a killed run. Other folders below may belong to runs that are still going."""
    drafts = [d for name in _FOLDERS for d in (ledger.folder / name).rglob(f"{DRAFT}*")]
    for place in {file.parent for file in ledger.files}:
        drafts += place.glob(f"{DRAFT}*")
    for draft in drafts:
        draft.unlink(missing_ok=True)


def _remove_progress(ledger: Ledger) -> None:
    folds = ledger.folder / "folds"
    files = [file for file in ledger.files if file.is_relative_to(folds) and ledger.wrote(file)]
    files += [file for pattern in _PROGRESS for file in folds.glob(pattern)]
    for file in files:
        file.unlink(missing_ok=True)
    emptied = {place for file in files for place in file.parents if place.is_relative_to(folds)}
    for place in sorted(emptied, reverse=True):
        with suppress(OSError):  # It holds something of the user's.
            place.rmdir()
