"""What the views of a whole sound file share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.inputs import Stored
from planum.core.study import Study
from planum.functional.pitch import RATE_HZ
from planum.io.audio import read_audio
from planum.io.cache import Cache
from planum.io.workspace import Workspace


def has_audio(study: Study) -> bool:
    return any(_files(study))


def measure_audio(
    study: Study,
    workspace: Workspace,
    kind: str,
    key: Any,
    measure: Callable[[np.ndarray], np.ndarray],
) -> list[Stored | None]:
    """Each row's ``measure`` of its 16 kHz waveform, computed once per file and ``key``."""
    files = _files(study)
    distinct = list(dict.fromkeys(filter(None, files)))
    channel = getattr(study.source, "channel", None)
    job = partial(_entry, workspace.cache, kind, key, measure, channel)
    entries = workspace.workers.map(job, distinct, f"Measuring speech ({kind})")
    stored = {file: Stored(path, "values") for file, path in zip(distinct, entries, strict=True)}
    return [stored.get(file) for file in files]


def _files(study: Study) -> list[str]:
    return list(study.table["audio"].fillna("")) if "audio" in study.table else []


def _entry(
    cache: Cache,
    kind: str,
    key: Any,
    measure: Callable[[np.ndarray], np.ndarray],
    channel: int | None,
    file: str,
) -> Path:
    def compute() -> dict[str, np.ndarray]:
        return {"values": measure(read_audio(Path(file), RATE_HZ, channel=channel))}

    return cache.entry(kind, (key, channel, cache.digest(file)), compute)
