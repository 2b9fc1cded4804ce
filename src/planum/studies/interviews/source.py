"""From a manifest of interviews to a `SpeechStudy`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.io.files import locate
from planum.io.manifest import Manifest
from planum.io.notes import summary
from planum.io.workspace import Workspace
from planum.studies.interviews import sampling
from planum.studies.interviews.pools import Pool, pools_of
from planum.studies.interviews.settings import InterviewSettings
from planum.studies.interviews.sizes import USUAL, fill_usual, fit_size
from planum.studies.interviews.study import study_of
from planum.studies.interviews.survey import survey
from planum.studies.interviews.tasks import has_tasks, study_of_tasks, visits_of
from planum.studies.simulated.interviews import simulated_interviews
from planum.studies.speech.clocks import Clock
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample, SpeechStudy


@dataclass(frozen=True, kw_only=True)
class Interviews(InterviewSettings):
    """Recordings of people speaking, with any of ``audio``, ``tract`` and ``face``."""

    def load(self, workspace: Workspace, *, thorough: bool = False) -> SpeechStudy:
        """Read the study. Every file is decoded to its end, the first time that it is seen."""
        problems = Problems()
        manifest = self._manifest(workspace, problems)
        recordings = self._survey(manifest, workspace, problems)
        by_task, notes = has_tasks(self, manifest)
        source = replace(self, clocks=self._clocks(recordings), by_task=by_task)
        recordings = [source._fast_enough(recording) for recording in recordings]
        names = visits_of(manifest) if by_task else manifest.table.get("pool", {})
        named = {} if self.whole_turns else dict(names)
        pools = pools_of(recordings, named, manifest, self.target, problems)
        problems.raise_any()
        study = (
            study_of_tasks(source, pools, manifest)
            if by_task
            else source._of_pools(pools, manifest)
        )
        return replace(study, notes=(*manifest.notes, *notes, *study.notes, *summary(study.qc)))

    def _survey(
        self, manifest: Manifest, workspace: Workspace, problems: Problems
    ) -> list[Recording]:
        rows = [(n, manifest.place(n), row) for n, row in manifest.table.to_dict("index").items()]
        job = partial(survey, self, workspace.cache, tuple(problems.messages))
        surveyed = workspace.workers.map(job, rows, "Reading recordings")
        missing = defaultdict(list)
        for message in problems.messages:
            if absent := re.match(r"(.*?, row \d+): \w+ file .* does not exist", message):
                missing[absent[1]].append(message)
        unreadable = {
            each.row: faults for each, own, _ in surveyed if (faults := missing[each.place] + own)
        }
        skipped = unreadable if len(unreadable) <= self.max_unreadable else {}
        recordings = []
        for recording, own, others in surveyed:
            if found := skipped.get(recording.row):
                problems.messages = [m for m in problems.messages if m not in found]
                reason = "; ".join(fault.removeprefix(f"{recording.place}: ") for fault in found)
                recording = replace(recording, files={}, left_out={"": reason})
            else:
                problems.messages += [*own, *others]
            recordings.append(recording)
        if unreadable and not skipped and len(unreadable) <= 0.1 * len(rows):
            problems.messages[-1] += (
                f"\nTo go on without unreadable rows, set data.max_unreadable={len(unreadable)}."
            )
        return recordings

    def _manifest(self, workspace: Workspace, problems: Problems) -> Manifest:
        query = self.query or (None if self.manifest else self.simulated_query)
        path = self.manifest or simulated_interviews(workspace)
        manifest = replace(self, query=query).read_manifest(path, problems)
        table = manifest.table
        if "video" in table and not table.filter(self.signals).any(axis=None):
            raise PlanumError(
                f"{manifest.path.name} lists only raw videos. First run planum prepare "
                f"data.manifest={path} output_dir=prepared, and then use prepared/manifest.csv."
            )
        if not set(self.signals) & set(table):
            problems.add(
                f"{manifest.path.name} has no column of recordings. Add any of "
                f"{', '.join(self.signals)}, or map yours, as in +data.columns.audio=wav."
            )
        for column in self.signals[3:]:
            if column not in table:
                continue
            paths = dict.fromkeys(table.index, "")
            for row, name in table[column].fillna("").items():
                with problems.at(manifest.place(row)):
                    paths[row] = name and str(locate(str(name), manifest.path.parent))
            table[column] = pd.Series(paths, dtype=str)
        return manifest

    def _clocks(self, recordings: Sequence[Recording]) -> dict[str, Clock]:
        clocks = dict(self.clocks)
        for column in self.signals[1:]:
            tables = [each.table(column) for each in recordings if each.has(column)]
            if tables and column not in clocks:
                rates_hz, uneven = [t.rate_hz for t in tables], [t.uneven for t in tables]
                clocks[column] = Clock.choose(column, rates_hz, uneven, self.equalise)
        return clocks

    def _fast_enough(self, recording: Recording) -> Recording:
        for column in filter(recording.has, self.clocks):
            clock, rate_hz = self.clocks[column], recording.table(column).rate_hz
            if clock.too_slow(rate_hz):
                recording = recording.without(
                    column,
                    f"{rate_hz:.4g} frames a second is too slow to compare, as "
                    f"{clock.slowest_hz:g} are needed",
                )
        return recording

    def _of_pools(self, pools: Sequence[Pool], manifest: Manifest) -> SpeechStudy:
        """A row per sample: of consecutive windows, or for short material of all the speech."""
        if not (self.given_size or self.sizes) and fill_usual([p.recordings for p in pools]):
            usual = replace(self, window_s=USUAL.window_s, windows_per_sample=USUAL.n_windows)
            return usual._of_pools(pools, manifest)
        source, size = self, self.given_size
        cut: Callable[..., Sequence[SpeechSample]] = sampling.pooled_windows
        if size is None:
            pools = [pool.trimmed() for pool in pools]
            size = self.sizes.get("") or fit_size([p.recordings for p in pools], USUAL.n_windows)
            source, cut = replace(self, sizes={"": size}), sampling.shares
        need = f"a sample of {size}"
        if self.whole_turns:
            need = f"a turn of over {size.window_s:g} s"
            pools = [replace(p, samples=sampling.whole_turns(p.recordings, size)) for p in pools]
        else:
            pools = [replace(pool, samples=cut(pool.recordings, size)) for pool in pools]
        return study_of(source, pools, [(pool, need) for pool in pools], manifest, size)
