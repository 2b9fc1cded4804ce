"""What readers leave out or assume, gathered for the study's notes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Workers that only read sound start sooner without it.
    import pandas as pd

_GATHERED: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def noting() -> Iterator[list[str]]:
    """Gather what readers `note` within the block, each remark once."""
    notes: list[str] = []
    token = _GATHERED.set(notes)
    try:
        yield notes
    finally:
        _GATHERED.reset(token)


def note(remark: str) -> None:
    """Record something that was left out or assumed, as in "2 of 4 cues have no time"."""
    notes = _GATHERED.get()
    if notes is not None and remark not in notes:
        notes.append(remark)


def summary(qc: "pd.DataFrame") -> list[str]:
    """A sentence for each kind of remark under ``notes``, however many recordings share it."""
    kinds = defaultdict(list)
    for recording, notes in qc.reindex(columns=["id", "notes"]).dropna().to_numpy():
        for remark in filter(None, notes.split("; ")):
            kinds[re.sub(r"\d[\d.]*|\(.*\)", "", remark)].append((recording, remark))
    sentences = []
    for (recording, remark), *others in kinds.values():
        more = f" Likewise in {len(others)} more: see qc.csv." if others else ""
        sentences.append(f"In {recording}, {remark}.{more}")
    return sentences
