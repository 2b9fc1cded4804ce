"""What the views of a whole sound file share."""

from collections.abc import Callable, Iterator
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
    return any(path for path, _ in _sounds(study))


def measure_audio(
    study: Study,
    workspace: Workspace,
    kind: str,
    key: Any,
    measure: Callable[[np.ndarray], np.ndarray],
    files_per_entry: int = 1,
) -> list[Stored | None]:
    """Each row's ``measure`` of its 16 kHz waveform, computed once per file and ``key``.

    ``files_per_entry`` suits a measure that takes less time than writing a cache entry does.
    Its price is that another selection of the files is measured anew.
    """
    sounds = _sounds(study)
    distinct = [(path, channel) for path, channel in dict.fromkeys(sounds) if path]
    batches = [distinct[i : i + files_per_entry] for i in range(0, len(distinct), files_per_entry)]
    job = partial(_entry, workspace.cache, kind, key, measure)
    entries = workspace.workers.map(job, batches, f"Measuring speech ({kind})")
    stored = {
        sound: Stored(entry, str(index))
        for entry, batch in zip(entries, batches, strict=True)
        for index, sound in enumerate(batch)
    }
    return [stored.get(sound) for sound in sounds]


def _sounds(study: Study) -> list[tuple[str, str]]:
    cells = study.table.reindex(columns=["audio", "channel"], fill_value="").fillna("")
    return list(cells.itertuples(index=False, name=None))


def _entry(
    cache: Cache,
    kind: str,
    key: Any,
    measure: Callable[[np.ndarray], np.ndarray],
    sounds: list[tuple[str, str]],
) -> Path:
    def compute() -> Iterator[tuple[str, np.ndarray]]:
        for index, (path, channel) in enumerate(sounds):
            yield str(index), measure(read_audio(path, RATE_HZ, channel=channel))

    contents = [(cache.digest(path), channel) for path, channel in sounds]
    return cache.entry(kind, (key, contents), compute)
