"""What each of a recording's files holds. A file is parsed once, and then known by its content."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from planum.core.rates import RATE_HZ
from planum.functional.activity import FRAME_S, frame_power, loud_frames, stretches, voiced_share
from planum.functional.levels import levels
from planum.io import vad
from planum.io.audio import Channel, audio_info, read_spans
from planum.io.cache import Arrays, Cache
from planum.io.faces import read_face
from planum.io.notes import noting
from planum.io.tracks import read_track
from planum.studies.speech import spans
from planum.studies.speech.excerpts import Excerpt
from planum.studies.speech.frames import Frames, on_grid

#: A shorter silence is a pause, and a part of speech.
LONG_SILENCE_S = 2.0
_STEP_S = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class File:
    """A signal on the recording's clock. ``usable`` has the spans in which it has no long gap.

    ``notes`` say what was left out or assumed in reading it.
    """

    path: Path
    duration_s: float
    usable: np.ndarray
    notes: tuple[str, ...] = ()

    def qc(self, speech: np.ndarray) -> dict[str, Any]:
        """Measures of its quality while the subject speaks."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, eq=False)
class Sound(File):
    """An audio file. ``counts`` has each short step's samples: all, silent and clipped."""

    channel: Channel
    rate_hz: int
    counts: np.ndarray = field(compare=False)

    @classmethod
    def survey(cls, path: str | Path, channel: Channel, cache: Cache) -> "Sound":
        path, channel = Path(path), channel or None
        found = cache.arrays(_levels, path, channel)
        (rate_hz, duration_s), counts = found["header"].tolist(), found["counts"]
        silent = spans.runs(counts[:, 1] == counts[:, 0]) * _STEP_S
        dead = silent[spans.lengths(silent) >= min(LONG_SILENCE_S, duration_s)]
        usable = spans.subtract(np.array([[0, duration_s]]), dead)
        return cls(
            path=path,
            duration_s=duration_s,
            usable=usable,
            channel=channel,
            rate_hz=int(rate_hz),
            counts=counts,
            notes=tuple(found["notes"].tolist()),
        )

    def excerpt(self, spans_s: np.ndarray) -> Excerpt:
        return Excerpt(self.path, self.channel, spans_s)

    def voiced(self, cache: Cache) -> tuple[np.ndarray, np.ndarray]:
        """All but the long silences, or nothing if no voice is heard; and its one loud span."""
        found = cache.arrays(_speech, self.path, self.channel, self.duration_s)
        speech = found["spans"]
        whole = np.array([[0, self.duration_s]])
        silences = spans.subtract(whole, speech)
        long = silences[spans.lengths(silences) >= LONG_SILENCE_S]
        return spans.subtract(whole, long) if len(speech) else spans.NONE, found["loud"]

    def qc(self, speech: np.ndarray) -> dict[str, Any]:
        spoken = spans.holder(speech, (np.arange(len(self.counts)) + 0.5) * _STEP_S) >= 0
        total, silent, clipped = self.counts[spoken if spoken.any() else ~spoken].sum(0)
        shares = {"silent": round(silent / total, 4), "clipped": round(clipped / total, 6)}
        return {"rate_hz": self.rate_hz, **shares}


def _levels(path: Path, channel: Channel) -> Arrays:
    """At the file's own rate, since resampling hides clipping."""
    with noting() as notes:
        rate_hz, _, duration_s = audio_info(path, channel=channel)
        blocks_s = [(start, start + 30) for start in np.arange(0, duration_s, 30)]
        blocks = read_spans(path, blocks_s, rate_hz, channel=channel)
        counts = np.concatenate([levels(block, math.ceil(_STEP_S * rate_hz)) for block in blocks])
    header = np.array([rate_hz, duration_s])
    return {"counts": counts, "header": header, "notes": np.array(notes, str)}


def _speech(path: Path, channel: Channel, duration_s: float) -> Arrays:
    """The voice detector takes a sustained vowel for no speech, so loud voicing counts too."""
    detector, power = vad.Detector(), []
    for block in read_spans(path, vad.blocks_s(duration_s), RATE_HZ, channel=channel):
        detector.hear(block)
        power.append(frame_power(block, RATE_HZ))
    loud = spans.runs(stretches(loud_frames(np.concatenate(power)))) * FRAME_S
    speech = detector.speech_spans()
    # Beside speech it takes a clear vowel. Alone, any trace of a voice in a minute will do.
    shortest_s, least_voiced = (1.0, 0.5) if len(speech) else (0, 0.1)
    missed = spans.subtract(loud, speech)
    for span in missed[spans.lengths(missed) >= shortest_s]:
        (waveform,) = read_spans(path, [span.clip(max=span[0] + 60)], RATE_HZ, channel=channel)
        if voiced_share(waveform, RATE_HZ) >= least_voiced:
            speech = np.vstack([speech, span])
    return {"spans": speech[np.argsort(speech[:, 0])], "loud": spans.join(loud, np.inf)}


@dataclass(frozen=True, kw_only=True, eq=False)
class TableFile(File):
    """A face file, or any table with a time column. ``tracked`` leaves out short gaps too."""

    tracked: np.ndarray
    channels: tuple[str, ...]
    rate_hz: float
    uneven: bool
    sizes: dict[str, float] = field(compare=False)
    max_gap_s: float
    face: dict[str, Any] | None = field(repr=False)

    @classmethod
    def survey(
        cls, path: Path, face: dict[str, Any] | None, max_gap_s: float, cache: Cache
    ) -> "TableFile":
        """``face`` holds the settings of `read_face`, and is None for other tables."""
        found = cache.arrays(_coverage, path, face, max_gap_s, cache)
        about = json.loads(str(found["about"]))
        return cls(
            path=path,
            duration_s=float(found["duration_s"]),
            usable=found["usable"],
            tracked=found["tracked"],
            channels=tuple(about["channels"]),
            rate_hz=about["rate_hz"],
            uneven=about["uneven"],
            notes=tuple(about["notes"]),
            sizes=about["sizes"],
            max_gap_s=max_gap_s,
            face=face,
        )

    def frames(self, channels: tuple[str, ...], speech: np.ndarray, cache: Cache) -> Frames:
        """Some channels, with their gaps bridged."""
        frames, _ = _parsed(self.path, self.face, cache)
        chosen = frames.values[[self.channels.index(name) for name in channels]].astype(float)
        whole = Frames(chosen, frames.known, frames.start_s, frames.rate_hz)
        return whole.bridged(speech, self.max_gap_s)

    def qc(self, speech: np.ndarray) -> dict[str, Any]:
        tracked_s, usable_s = (spans.shared_s(speech, each) for each in (self.tracked, self.usable))
        return {
            "rate_hz": round(self.rate_hz, 2),
            "tracked": round(tracked_s / max(spans.lengths(speech).sum(), 1e-9), 3),
            "bridged_s": round(usable_s - tracked_s, 2),
            **self.sizes,
        }


def _coverage(path: Path, face: dict[str, Any] | None, max_gap_s: float, cache: Cache) -> Arrays:
    frames, about = _parsed(path, face, cache)
    return {
        "usable": frames.unbroken(max_gap_s),
        "tracked": frames.unbroken(0),
        "duration_s": frames.seconds(np.array(len(frames.known))),
        "about": np.array(json.dumps(about)),
    }


def _parsed(path: Path, face: dict[str, Any] | None, cache: Cache) -> tuple[Frames, dict[str, Any]]:
    found = cache.arrays(_frames, path, face)
    about = json.loads(str(found["about"]))
    return Frames(found["values"], found["known"], about["start_s"], about["rate_hz"]), about


def _frames(path: Path, face: dict[str, Any] | None) -> Arrays:
    track = read_track(path) if face is None else read_face(path, **face)
    # OpenFace writes zeros for a lost frame, and then averages them into its neighbours.
    frames, uneven = on_grid(track, int(face is not None), str(path))
    about = {"channels": track.channels, "notes": track.notes, "uneven": uneven}
    about |= {"start_s": frames.start_s, "rate_hz": frames.rate_hz, "sizes": track.sizes}
    values = frames.values.astype(track.values.dtype)
    return {"values": values, "known": frames.known, "about": np.array(json.dumps(about))}
