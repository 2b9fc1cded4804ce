"""A made-up interview study of patients, controls and a depressed group.

One number per person, their complexity, sets how fast their gestures are and how little they
move together. The groups' ranges overlap. Nothing here is a claim about real patients.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.ndimage import uniform_filter1d

from planum.io.atomic import atomic, write_text
from planum.io.turns import Turn
from planum.io.workspace import Workspace
from planum.studies.simulated import voice
from planum.studies.simulated.folder import written_once

UNITS = tuple(f"AU{n:02d}" for n in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45))
COMPLEXITY = {"HC": 0.0, "MDD": -1.0, "SZ": 1.0}
PER_GROUP = 8
_AUDIO_HZ, _VIDEO_HZ = 8000, 30


def simulated_interviews(workspace: Workspace) -> Path:
    """The study's manifest. Its files are written into the cache unless they are there, whole.

    Parameters
    ----------
    workspace
        Has the cache, and the workers that make the files.
    """

    def write(folder: Path) -> None:
        people = range(len(COMPLEXITY) * PER_GROUP)
        rows = workspace.workers.map(partial(_interview, folder), people, "Simulating")
        write_text(folder / "manifest.csv", pd.DataFrame(rows).to_csv(index=False))

    return written_once(workspace.cache, "interviews", write) / "manifest.csv"


def movements(
    rng: np.random.Generator, mixing: np.ndarray, n_frames: int, rate_hz: float, scale_s: float
) -> np.ndarray:
    """Smooth standard normal tracks, ``(channel, frame)``.

    Each is a source of its own plus shared sources, weighted by ``mixing``: ``(channel, source)``.
    """
    weights = np.c_[np.eye(len(mixing)), mixing]
    sources = voice.wander(rng, weights.shape[1], n_frames, scale_s * rate_hz)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True) @ sources


def track_face(
    intensities: np.ndarray,
    rng: np.random.Generator,
    *,
    noise: float = 0.05,
    lost: np.ndarray | None = None,
    averaged: bool = True,
) -> np.ndarray:
    """What OpenFace would report: noise, clipping, zeros where lost, and a three-frame average."""
    seen = (intensities + noise * rng.standard_normal(intensities.shape)).clip(0, 5)
    if lost is not None:
        seen[:, lost] = 0
    return uniform_filter1d(seen, 3, axis=1).clip(0) if averaged else seen


def write_columns(path: Path, columns: Mapping[str, np.ndarray], formats: Sequence[str]) -> None:
    """Write columns of numbers, each in its %-format, with OpenFace's separator."""
    values = np.column_stack(list(columns.values()))
    with atomic(path) as draft:
        np.savetxt(draft, values, formats, ", ", header=", ".join(columns), comments="")


def write_openface(
    path: Path, intensities: np.ndarray, rate_hz: float, lost: np.ndarray | None = None
) -> None:
    frames = np.arange(intensities.shape[1])
    success = np.ones(len(frames), bool) if lost is None else ~lost
    columns: dict[str, np.ndarray]
    columns = {"frame": frames + 1, "face_id": np.zeros_like(frames), "timestamp": frames / rate_hz}
    columns |= {"confidence": np.where(success, 0.98, 0), "success": success}
    columns |= {f"{unit}_r": values for unit, values in zip(UNITS, intensities, strict=True)}
    write_columns(path, columns, ["%d", "%d", "%.3f", "%.2f", "%d", *["%.2f"] * len(UNITS)])


def write_rttm(path: Path, turns: Sequence[Turn]) -> None:
    lines = (
        f"SPEAKER {path.stem} 1 {start_s:.2f} {stop_s - start_s:.2f} <NA> <NA> {who} <NA> <NA>\n"
        for start_s, stop_s, who in turns
    )
    write_text(path, "".join(lines))


def conversation(rng: np.random.Generator, answers_s: Iterable[float]) -> list[Turn]:
    """The subject's answers, each after an interviewer's question."""
    turns, now_s = [], 0.0
    for answer_s in answers_s:
        for speaker, length_s in (("interviewer", rng.uniform(1, 2.5)), ("subject", answer_s)):
            turns.append(Turn(round(now_s, 2), round(now_s + length_s, 2), speaker))
            now_s += length_s + 0.3
    return turns


def _interview(folder: Path, person: int) -> dict[str, object]:
    rng, name = np.random.default_rng([2021, person]), f"sim{person + 1:02d}"
    label = list(COMPLEXITY)[person % len(COMPLEXITY)]
    complexity = COMPLEXITY[label] + 0.35 * rng.standard_normal()
    in_voice, in_face = complexity + 0.3 * rng.standard_normal(2)
    female = person // len(COMPLEXITY) % 2 == 1
    turns = conversation(rng, rng.uniform(6, 24, 6))
    duration_s = turns[-1].stop_s + 0.5

    anatomy = np.random.default_rng(0)
    synergies = anatomy.normal(size=(len(voice.GESTURES), 1)), anatomy.normal(size=(len(UNITS), 3))
    waveform = 5e-4 * rng.standard_normal(round(duration_s * _AUDIO_HZ), np.float32)
    for start_s, stop_s, speaker in turns:
        own, high = (in_voice, female) if speaker == "subject" else (0, not female)
        n_frames = round((stop_s - start_s) * voice.FRAME_RATE_HZ)
        mixing, scale_s = synergies[0] * np.exp(-0.5 * own), 0.045 * np.exp(-0.25 * own)
        speech = voice.speak(
            movements(rng, mixing, n_frames, voice.FRAME_RATE_HZ, scale_s),
            rng,
            rate_hz=_AUDIO_HZ,
            pitch_hz=200 if high else 115,
            tract_length=0.88 if high else 1,
        )
        waveform[round(start_s * _AUDIO_HZ) :][: len(speech)] += speech
    soundfile.write(folder / f"{name}.wav", waveform.clip(-1, 1), _AUDIO_HZ, "PCM_16")

    n_frames = round(duration_s * _VIDEO_HZ)
    mixing, scale_s = 0.6 * synergies[1] * np.exp(-0.3 * in_face), 0.13 * np.exp(-0.15 * in_face)
    intensities = 0.7 + 0.5 * movements(rng, mixing, n_frames, _VIDEO_HZ, scale_s)
    lost = np.zeros(n_frames, bool)
    for length in rng.choice([1, 2, 4, 45], rng.integers(4)):
        lost[rng.integers(n_frames) :][:length] = True
    seen = track_face(intensities, rng, noise=rng.uniform(0.04, 0.06), lost=lost)
    write_openface(folder / f"{name}.csv", seen, _VIDEO_HZ, lost)
    write_rttm(folder / f"{name}.rttm", turns)
    return {
        "subject": name,
        "label": label,
        "bprs_total": max(round(33 + 13 * complexity + rng.normal(0, 4)), 18),
        "hamd": max(round(9 - 10 * complexity + rng.normal(0, 3)), 0),
        "age": rng.integers(20, 60),
        "sex": "female" if female else "male",
        "audio": f"{name}.wav",
        "face": f"{name}.csv",
        "turns": f"{name}.rttm",
        "speaker": "subject",
    }
