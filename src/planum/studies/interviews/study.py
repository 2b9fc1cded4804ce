"""From pools with their samples to the study's tables."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from planum.core.errors import PlanumError
from planum.io.cells import listing
from planum.io.manifest import Manifest
from planum.studies.interviews import accounts
from planum.studies.interviews.pools import Pool
from planum.studies.interviews.settings import InterviewSettings
from planum.studies.interviews.sizes import Size
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechStudy


def study_of(
    source: InterviewSettings,
    pools: Sequence[Pool],
    needs: Sequence[tuple[Pool, str]],
    manifest: Manifest,
    size: Size,
) -> SpeechStudy:
    """A row per sample of ``pools``. ``needs`` has every pool, and what its sample takes."""
    accounted = manifest.left_out.assign(status="left out", samples=0).to_dict("index")
    for pool, need in needs:
        accounted.update(accounts.qc_rows(pool, need, source.max_mismatch_s))
    qc = pd.DataFrame.from_dict(accounted, orient="index").sort_index()
    qc = qc[list(dict.fromkeys(["id", "subject", "status", "samples", "reason", *qc]))]
    qc = qc.assign(label=manifest.table["label"]) if source.target else qc

    samples = [(pool, n, s) for pool in pools for n, s in enumerate(pool.samples, 1)]
    rows = [next(iter(sample.recordings)) for _, _, sample in samples]
    covariates = manifest.table.loc[rows].reset_index(drop=True)
    _require_samples(source, covariates["label"], manifest, qc)
    table = covariates[covariates.columns.intersection(["subject", "label", "visit"])].assign(
        id=[f"{pool.name}-{number}" for pool, number, _ in samples],
        item=[pool.name for pool, _, _ in samples],
        observer="",
    )
    if source.by_task:  # These would name one task's files beside another task's features.
        covariates = covariates.drop(columns=["task", "turns", *source.signals], errors="ignore")
    confounds = pd.DataFrame([r for p in pools for r in accounts.confounds(p, source.signals)])
    recordings = [recording for pool, _ in needs for recording in pool.recordings]
    pooled = not (source.whole_turns or source.sizes)
    return SpeechStudy(
        table=table,
        covariates=covariates,
        confounds=confounds.loc[:, confounds.round(6).nunique() > 1],
        qc=qc.reset_index(drop=True),
        source=source,
        notes=_notes(source, recordings),
        simulated=not source.manifest,
        samples=[sample for _, _, sample in samples],
        recordings=recordings,
        window_s=size.window_s,
        windows_per_group=size.n_windows if pooled else 1,
        whole_turns=source.whole_turns,
        fitted=bool(source.sizes),
        alone=bool(source.sizes),
        clocks=source.clocks,
    )


def _require_samples(
    source: InterviewSettings, labels: pd.Series, manifest: Manifest, qc: pd.DataFrame
) -> None:
    lost = manifest.table[~manifest.table["label"].isin(labels)]
    if len(labels) and (source.regression or lost.empty):
        return
    whose = f" whose {source.target} is {lost['label'].iloc[0]}" if len(labels) else ""
    example = qc[qc["id"] == lost["id"].iloc[0]].iloc[0]
    # Without a target these may be a model's new recordings, whose samples cannot change.
    advice = "Lower data.window_s or data.windows_per_sample, or join" if source.target else "Join"
    raise PlanumError(
        f"{manifest.path.name}: no recording{whose} gives a sample. For {example['id']}, "
        f"{example['reason']}. {advice} a subject's short recordings with a pool column."
    )


def _notes(source: InterviewSettings, recordings: Sequence[Recording]) -> tuple[str, ...]:
    notes = [
        f"The {column} files' frame rates are hidden, so that a model cannot tell the cameras "
        f"apart: each is filtered to {clock.band_hz:g} Hz, made as noisy as one of "
        f"{clock.slowest_hz:g} frames a second, and resampled to {clock.rate_hz:g}."
        for column, clock in source.clocks.items()
        if clock.equalised
    ]
    for task, size in source.sizes.items():
        whose = f"Each sample of the task {task}" if task else "Recordings are short: each sample"
        notes.append(f"{whose} is trimmed of silence, and its coordination is measured in {size}.")
    unused = Counter(column for each in recordings for column in each.left_out if column)
    notes += [
        f"The {column} file is left out in {count} of {len(recordings)} recordings. "
        "qc.csv says why."
        for column, count in unused.items()
    ]
    if unreadable := [each.id for each in recordings if "" in each.left_out]:
        notes.append(f"Left out as unusable: {listing(unreadable)}. qc.csv says why.")
    return tuple(notes)
