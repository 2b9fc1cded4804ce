"""What became of each recording, and the measures that should not predict a label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from planum.io.faces import SIZES
from planum.studies.interviews.pools import Pool
from planum.studies.interviews.survey import length_mismatch
from planum.studies.speech import spans
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample


def qc_rows(pool: Pool, need: str, max_mismatch_s: float) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each recording's row of ``qc.csv``. ``need`` says what a sample takes."""
    samples = defaultdict(list)
    for sample in pool.samples:
        for row in sample.recordings:
            samples[row].append(sample)
    for recording in pool.recordings:
        yield recording.row, _qc_row(pool, recording, samples[recording.row], need, max_mismatch_s)


def _qc_row(
    pool: Pool,
    recording: Recording,
    samples: Sequence[SpeechSample],
    need: str,
    max_mismatch_s: float,
) -> dict[str, Any]:
    speech_s = spans.lengths(recording.speech).sum()
    row: dict[str, Any] = {"speech_s": round(speech_s, 2), "turns": len(recording.speech)}
    reasons, notes, most_s = [], [], 0.0
    for column, file in recording.files.items():
        own = [s.spans[column] for s in samples if column in s.spans]
        used_s = sum(spans.lengths(each[each[:, 0] == recording.row, 1:]).sum() for each in own)
        usable_s, most_s = spans.lengths(recording.usable(column)).sum(), max(most_s, used_s)
        measures = {"samples": len(own), "used_s": round(used_s, 2)} | file.qc(recording.speech)
        row |= {f"{column}_{name}": value for name, value in measures.items()}

        faults = []
        if column in recording.left_out:
            faults.append(recording.left_out[column])
        elif speech_s - usable_s > max(0.5, 0.01 * speech_s):
            lack = "silent" if column == "audio" else "lost"
            faults.append(f"{speech_s - usable_s:.1f} s of the subject's speech is {lack}")
        if recording.has(column) and not used_s and (samples or faults):
            faults.append(f"its {usable_s:.1f} s do not fill {need}")
        elif used_s and not any(column in sample.windows for sample in samples):
            faults.append(f"its {usable_s:.1f} s do not fill {need}, which coordination needs")
        if faults:
            reasons.append(f"{column}: {', and '.join(faults)}")
        found = (*file.notes, length_mismatch(recording, column, max_mismatch_s))
        notes += [f"{column}: {note}" for note in found if note]
    if not recording.files:
        reasons.append(recording.left_out.get("", "the row names no audio, tract or face file"))
    elif not samples and len(reasons) < len(recording.files):
        reasons.insert(0, _too_short(pool, recording, need))
    return {
        "id": recording.id,
        "subject": recording.subject,
        "status": "left out" if not samples else "partly used" if reasons else "used",
        "samples": len(samples),
        "reason": "; ".join(reasons),
        "used_s": round(most_s, 2),
        **row,
        "notes": "; ".join([*notes, *recording.notes]),
    }


def confounds(pool: Pool, columns: Sequence[str]) -> list[dict[str, float]]:
    """For each sample: the amount of speech, its turns' length, and its files' rate and quality."""
    speech_s = sum(spans.lengths(each.speech).sum() for each in pool.recordings)
    qualities = {
        each.row: {column: file.qc(each.speech) for column, file in each.files.items()}
        for each in pool.recordings
    }
    rows = []
    for sample in pool.samples:
        own = next(iter(sample.spans.values()))
        row = {"speech_s": speech_s, "turn_s": _mean_turn_s(sample, own)}
        for column in columns:
            absent = {"tracked": 0}
            found = [qualities[int(number)].get(column, absent) for number in own[:, 0]]
            for name in ("rate_hz",) if column == "audio" else ("rate_hz", "tracked", *SIZES):
                row[f"{column}_{name}"] = sum(each.get(name, np.nan) for each in found) / len(found)
        rows.append(row)
    return rows


def _mean_turn_s(sample: SpeechSample, own: np.ndarray) -> float:
    lengths_s = []
    for row, start_s, stop_s in own:
        speech = sample.recordings[int(row)].speech
        start, stop = speech[np.searchsorted(speech[:, 0], (start_s + stop_s) / 2) - 1]
        lengths_s.append(stop - start)
    return float(np.mean(lengths_s))


def _too_short(pool: Pool, recording: Recording, need: str) -> str:
    lengths_s = spans.lengths(recording.speech)
    reason = (
        f"{lengths_s.sum():.1f} s of speech, at most {lengths_s.max():.1f} s at a stretch, is too "
        f"little for {need}"
    )
    if len(pool.recordings) > 1:
        reason += f", and pool {pool.name} has no other windows to spare"
    return reason
