"""What became of each recording, and the measures that should not predict a label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planum.studies.interviews.sampling import Cut, Item
from planum.studies.interviews.survey import length_mismatch
from planum.studies.speech import spans
from planum.studies.speech.recordings import Recording


def qc_row(item: Item, index: int, need: str, max_mismatch_s: float) -> dict[str, Any]:
    """The row of ``qc.csv`` for one of an item's recordings. ``need`` says what a sample takes."""
    recording = item.recordings[index]
    own = [
        {column: windows[windows[:, 0] == index, 1:] for column, windows in sample.items()}
        for sample in item.samples
        if any((windows[:, 0] == index).any() for windows in sample.values())
    ]
    speech_s = spans.lengths(recording.speech).sum()
    row: dict[str, Any] = {"speech_s": round(speech_s, 2), "turns": len(recording.speech)}
    reasons, notes = [], []
    for column, file in recording.files.items():
        used_s = sum(spans.lengths(sample[column]).sum() for sample in own if column in sample)
        usable_s = spans.lengths(recording.usable(column)).sum()
        measures = {"samples": sum(column in sample for sample in own), "used_s": round(used_s, 2)}
        measures |= file.qc(recording.speech)
        row |= {f"{column}_{name}": value for name, value in measures.items()}

        faults = []
        if column in recording.left_out:
            faults.append(recording.left_out[column])
        elif speech_s - usable_s > max(0.5, 0.01 * speech_s):
            lack = "silent" if column == "audio" else "lost"
            faults.append(f"{speech_s - usable_s:.1f} s of the subject's speech is {lack}")
        if recording.has(column) and not used_s and (own or faults):
            faults.append(f"its {usable_s:.1f} s do not fill {need}")
        reasons += [f"{column}: {', and '.join(faults)}"] if faults else []
        found = (*file.notes, length_mismatch(recording, column, max_mismatch_s))
        notes += [f"{column}: {note}" for note in found if note]
    if not recording.files:
        reasons.append("the row names no audio, tract or face file")
    elif not own and len(reasons) < len(recording.files):
        reasons.insert(0, _too_short(item, recording, need))
    return {
        "id": recording.id,
        "subject": recording.subject,
        "status": "left out" if not own else "partly used" if reasons else "used",
        "samples": len(own),
        "reason": "; ".join(reasons),
        **row,
        "notes": "; ".join([*notes, *recording.notes]),
    }


def confounds(item: Item, columns: Sequence[str]) -> list[dict[str, float]]:
    """For each sample: the amount of speech, its turns' length, and its files' rate and quality."""
    speech_s = sum(spans.lengths(each.speech).sum() for each in item.recordings)
    qualities = [
        {column: file.qc(each.speech) for column, file in each.files.items()}
        for each in item.recordings
    ]
    rows = []
    for sample in item.samples:
        row = {"speech_s": speech_s, "turn_s": _mean_turn_s(item, sample)}
        indices = next(iter(sample.values()))[:, 0].astype(int)
        for column in columns:
            found = [qualities[i].get(column, {"rate_hz": np.nan, "tracked": 0}) for i in indices]
            for name in ("rate_hz",) if column == "audio" else ("rate_hz", "tracked"):
                row[f"{column}_{name}"] = sum(each[name] for each in found) / len(found)
        rows.append(row)
    return rows


def _mean_turn_s(item: Item, sample: Cut) -> float:
    lengths_s = []
    for index, start_s, stop_s in next(iter(sample.values())):
        speech = item.recordings[int(index)].speech
        start, stop = speech[np.searchsorted(speech[:, 0], (start_s + stop_s) / 2) - 1]
        lengths_s.append(stop - start)
    return float(np.mean(lengths_s))


def _too_short(item: Item, recording: Recording, need: str) -> str:
    lengths_s = spans.lengths(recording.speech)
    pooled = f", and pool {item.name} has no other windows to spare" * (len(item.recordings) > 1)
    return (
        f"{lengths_s.sum():.1f} s of speech, at most {lengths_s.max():.1f} s at a stretch, is too "
        f"little for {need}{pooled}"
    )
