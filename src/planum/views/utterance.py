"""What the views of a whole sound file share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.inputs import Layout, Stored
from planum.core.study import Study
from planum.functional.descriptors import RATE_HZ
from planum.io.audio import read_audio
from planum.io.cache import Cache
from planum.io.workspace import Workspace
from planum.views.base import Branch, View


@dataclass(frozen=True, kw_only=True)
class UtteranceView(View):
    """A view of the file in each row's ``audio``. Listeners' rows may share one."""

    def branches(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, Branch]:
        has_audio = any(path for path, _ in _sounds(study))
        if not has_audio or (trained is not None and name not in trained):
            return {}
        branch = self.branch(study, workspace, trained[name] if trained else None)
        return {name: replace(branch, shared=True)} if branch else {}

    @abstractmethod
    def branch(self, study: Study, workspace: Workspace, trained: Layout | None) -> Branch | None:
        """The view's one system, for a study that has audio."""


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
