"""An output folder belongs to one run, which may be resumed or repeated, and to no other."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from planum.core.errors import PlanumError
from planum.io.atomic import write_text

_RESULTS = (
    "metrics.json",
    "predictions.csv",
    "qc.csv",
    "subjects.csv",
    "tracts.csv",
    "report.html",
    "model",
    "figures",
    "tables",
    "folds",
    "features",
)


class Occupied(PlanumError):
    """The output folder holds another run."""


def check_free(folder: str | Path, **identity: Any) -> None:
    """Refuse a folder with results from a run whose ``identity`` differs in any given key."""
    folder = Path(folder)
    if not any((folder / name).exists() for name in _RESULTS):
        return
    try:
        earlier = json.loads((folder / "run.json").read_bytes())
    except (OSError, ValueError):
        earlier = {}
    if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
        raise Occupied(
            f"{folder} holds the results of an earlier run with other {changed[0]}. "
            "Choose another output_dir, or delete that folder."
        )


@contextmanager
def claim(folder: str | Path, **identity: Any) -> Iterator[Path]:
    """Hold ``folder`` for the run that ``identity``, in JSON types, describes.

    Progress kept in its ``folds`` is removed once the block succeeds.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise Occupied(f"Another run is writing to {folder}. Choose another output_dir.") from None
    with held:
        check_free(folder, **identity)
        for draft in folder.rglob(".draft-*"):
            draft.unlink(missing_ok=True)
        write_text(folder / "run.json", json.dumps({"format": 1, **identity}, indent=1))
        yield folder
        shutil.rmtree(folder / "folds", ignore_errors=True)
