"""Writing that leaves either the whole file or none of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from planum.core.errors import PlanumError
from planum.io.ledger import ledger_over

#: Leads the name of a file that is still being written.
DRAFT = ".planum-draft-"


@contextmanager
def atomic(path: Path, *, scratch: bool = False) -> Iterator[Path]:
    """Yield a draft path with the same suffixes, which replaces ``path`` if the block succeeds.

    In a claimed output folder it replaces only what planum wrote. A ``scratch`` file has checksums
    of its own and is made again if damaged, so it is neither guarded nor waited for.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with _showing_a_full_disk(draft):
            yield draft
        if not scratch:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if ledger := ledger_over(path):
                ledger.require_free(path)
                ledger.add(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def _showing_a_full_disk(draft: Path) -> Iterator[None]:
    """torch, libsndfile and others hide it behind errors of their own. Writing more shows it."""
    try:
        yield
    except (OSError, PlanumError):
        raise
    except Exception:
        with draft.open("ab") as file:
            file.write(bytes(2**20))
        raise
