"""From a manifest of interviews to a `SpeechStudy`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from planum.core.errors import PlanumError, Problems
from planum.io.manifest import Manifest, locate
from planum.io.notes import summary
from planum.io.workspace import Workspace
from planum.studies.interviews import accounts, sampling
from planum.studies.interviews.sampling import Item
from planum.studies.interviews.settings import InterviewSettings
from planum.studies.interviews.survey import survey
from planum.studies.simulated.interviews import simulated_interviews
from planum.studies.speech.clocks import Clock
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechStudy


@dataclass(frozen=True, kw_only=True)
class Interviews(InterviewSettings):
    """Recordings of people speaking, with any of ``audio``, ``tract`` and ``face``."""

    def load(self, workspace: Workspace, *, thorough: bool = False) -> SpeechStudy:
        """Read the study. Every file is decoded to its end, the first time that it is seen."""
        problems = Problems()
        manifest = self._manifest(workspace, problems)
        rows = [(n, manifest.place(n), row) for n, row in manifest.table.to_dict("index").items()]
        job = partial(survey, self, workspace.cache, tuple(problems.messages))
        recordings = []
        for recording, messages in workspace.workers.map(job, rows, "Reading recordings"):
            recordings.append(recording)
            problems.messages += messages
        source = replace(self, clocks=self._clocks(recordings))
        recordings = [source._fast_enough(recording) for recording in recordings]
        items = [self._item(*pool) for pool in self._pools(recordings, manifest, problems)]
        problems.raise_any()
        study = source._study(items, manifest)
        return replace(study, notes=(*manifest.notes, *study.notes, *summary(study.qc)))

    def _manifest(self, workspace: Workspace, problems: Problems) -> Manifest:
        query = self.query or (None if self.manifest else self.simulated_query)
        path = self.manifest or simulated_interviews(workspace)
        manifest = replace(self, query=query).read_manifest(path, problems)
        table = manifest.table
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

    def _pools(
        self, recordings: Sequence[Recording], manifest: Manifest, problems: Problems
    ) -> list[tuple[str, list[Recording]]]:
        """Each pool or lone recording, under a name that no other has."""
        table, pools = manifest.table, defaultdict(list)
        for each in recordings:
            pool = table["pool"][each.row] if "pool" in table and not self.whole_turns else ""
            pools[each.subject, pool or each.id, "pool" if pool else "id"].append(each)
        for (_, name, _), members in pools.items():
            labels = table["label"][[each.row for each in members]].drop_duplicates()
            if len(labels) > 1:
                problems.add(
                    f"{manifest.place(labels.index[1])}: {self.target} is {labels.iloc[1]}, but "
                    f"{labels.iloc[0]} in row {labels.index[0]} of the same pool, {name}. "
                    "Pool only recordings that share their target."
                )
        for width in (slice(1, 2), slice(2), slice(3)):
            names = ["_".join(key[width]) for key in pools]
            if len(set(names)) == len(names):
                break
        return list(zip(names, pools.values(), strict=True))

    def _item(self, name: str, recordings: Sequence[Recording]) -> Item:
        if self.whole_turns:
            samples = sampling.whole_turns(recordings, self.window_s)
        else:
            samples = sampling.pooled_windows(recordings, self.window_s, self.windows_per_sample)
        return Item(name, tuple(recordings), tuple(samples))

    def _study(self, items: Sequence[Item], manifest: Manifest) -> SpeechStudy:
        need = f"a sample of {self.windows_per_sample} windows of {self.window_s:g} s"
        if self.whole_turns:
            need = f"a turn of over {self.window_s:g} s"
        accounted = {
            recording.row: accounts.qc_row(item, index, need, self.max_mismatch_s)
            for item in items
            for index, recording in enumerate(item.recordings)
        }
        unlabelled = manifest.left_out.assign(status="left out", samples=0).to_dict("index")
        qc = pd.DataFrame([row for _, row in sorted((accounted | unlabelled).items())])
        qc = qc[list(dict.fromkeys(["id", "subject", "status", "samples", "reason", *qc]))]

        samples = [(item, n, s) for item in items for n, s in enumerate(item.samples, 1)]
        rows = [item.recordings[int(next(iter(s.values()))[0, 0])].row for item, _, s in samples]
        covariates = manifest.table.loc[rows].reset_index(drop=True)
        self._require_samples(covariates["label"], manifest, qc)
        table = covariates[covariates.columns.intersection(["subject", "label", "visit"])].assign(
            id=[f"{item.name}-{number}" for item, number, _ in samples],
            item=[item.name for item, _, _ in samples],
            observer="",
        )
        measures = [row for item in items for row in accounts.confounds(item, self.signals)]
        confounds = pd.DataFrame(measures)
        return SpeechStudy(
            table=table,
            covariates=covariates,
            confounds=confounds.loc[:, confounds.round(6).nunique() > 1],
            qc=qc,
            source=self,
            notes=self._notes(items),
            simulated=not self.manifest,
            samples=[item.speech_sample(sample) for item, _, sample in samples],
            recordings=[recording for item in items for recording in item.recordings],
            window_s=self.window_s,
            windows_per_group=1 if self.whole_turns else self.windows_per_sample,
            whole_turns=self.whole_turns,
            clocks=self.clocks,
        )

    def _require_samples(self, labels: pd.Series, manifest: Manifest, qc: pd.DataFrame) -> None:
        lost = manifest.table[~manifest.table["label"].isin(labels)]
        if len(labels) and (self.regression or lost.empty):
            return
        whose = f" whose {self.target} is {lost['label'].iloc[0]}" if len(labels) else ""
        example = qc[qc["id"] == lost["id"].iloc[0]].iloc[0]
        raise PlanumError(
            f"{manifest.path.name}: no recording{whose} gives a sample. For {example['id']}, "
            f"{example['reason']}. Lower data.window_s or data.windows_per_sample, or join "
            "a subject's short recordings with a pool column."
        )

    def _notes(self, items: Sequence[Item]) -> tuple[str, ...]:
        recordings = [recording for item in items for recording in item.recordings]
        notes = [
            f"The {column} files' frame rates are hidden: each is cut to {clock.band_hz:g} Hz, "
            f"given the noise floor of {clock.slowest_hz:g} frames a second and resampled to "
            f"{clock.rate_hz:g}."
            for column, clock in self.clocks.items()
            if clock.equalised
        ]
        unused = Counter(column for each in recordings for column in each.left_out)
        return (
            *notes,
            *(
                f"The {column} file is left out in {count} of {len(recordings)} recordings. "
                "qc.csv says why."
                for column, count in unused.items()
            ),
        )
