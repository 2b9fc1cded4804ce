"""What each of a recording's files holds. A file is parsed once, and then known by its content."""

import json
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from planum.io.audio import audio_info, levels, read_spans
from planum.io.cache import Arrays, Cache
from planum.io.faces import read_face
from planum.io.tracks import read_track
from planum.io.vad import speech_spans
from planum.studies.interviews import spans
from planum.studies.interviews.frames import Frames, on_grid

#: A shorter silence is a pause, and a part of speech.
LONG_SILENCE_S = 2.0
_STEP_S = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class File:
    """A signal on the recording's clock.

    Attributes
    ----------
    key
        Its content and how it is read, for cache keys.
    usable
        The spans in which it has no long gap.
    """

    path: str
    key: tuple
    duration_s: float
    usable: np.ndarray

    def qc(self, speech: np.ndarray) -> dict[str, Any]:
        """Measures of its quality while the subject speaks."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, eq=False)
class Sound(File):
    """An audio file. ``shares`` has the silent and the clipped share of each short step."""

    channel: int | str | None
    rate_hz: int
    shares: np.ndarray

    @classmethod
    def survey(cls, path: str, channel: int | str | None, cache: Cache) -> "Sound":
        def measure() -> Arrays:
            rate_hz, _, duration_s = audio_info(path)
            blocks_s = [(start, start + 30) for start in np.arange(0, duration_s, 30)]
            blocks = read_spans(path, blocks_s, rate_hz, channel=channel)
            step = math.ceil(_STEP_S * rate_hz)
            counts = np.concatenate([levels(block, step) for block in blocks])
            shares = counts[:, 1:] / counts[:, :1]
            return {"shares": shares, "header": np.array([rate_hz, duration_s])}

        key = (cache.digest(path), channel)
        found = cache.arrays("levels", key, measure)
        (rate_hz, duration_s), shares = found["header"].tolist(), found["shares"]
        silent = spans.runs(shares[:, 0] == 1) * _STEP_S
        dead = silent[spans.lengths(silent) >= min(LONG_SILENCE_S, duration_s)]
        usable = spans.subtract(np.array([[0, duration_s]]), dead)
        return cls(
            path=path,
            key=key,
            duration_s=duration_s,
            usable=usable,
            channel=channel,
            rate_hz=int(rate_hz),
            shares=shares,
        )

    def voiced(self, cache: Cache) -> np.ndarray:
        """All but the long silences; nothing if no speech is heard."""
        find = partial(speech_spans, self.path, channel=self.channel)
        speech = cache.arrays("speech", self.key, lambda: {"spans": find()})["spans"]
        whole = np.array([[0, self.duration_s]])
        silences = spans.subtract(whole, speech)
        long = silences[spans.lengths(silences) >= LONG_SILENCE_S]
        return spans.subtract(whole, long) if len(speech) else spans.NONE

    def qc(self, speech: np.ndarray) -> dict[str, Any]:
        spoken = spans.holder(speech, (np.arange(len(self.shares)) + 0.5) * _STEP_S) >= 0
        silent, clipped = self.shares[spoken if spoken.any() else ~spoken].mean(0)
        return {"rate_hz": self.rate_hz, "silent": round(silent, 4), "clipped": round(clipped, 6)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(File):
    """A face file, or any table with a time column. ``tracked`` leaves out short gaps too."""

    tracked: np.ndarray
    channels: tuple[str, ...]
    rate_hz: float
    uneven: bool
    notes: tuple[str, ...]
    max_gap_s: float
    face: dict[str, Any] | None = field(repr=False)

    @classmethod
    def survey(
        cls, path: str, face: dict[str, Any] | None, max_gap_s: float, cache: Cache
    ) -> "Table":
        """``face`` holds the settings of `read_face`, and is None for other tables."""

        def summarise() -> Arrays:
            frames, about = _parsed(path, face, key, cache)
            return {
                "usable": frames.unbroken(max_gap_s),
                "tracked": frames.unbroken(0),
                "duration_s": frames.seconds(np.array(len(frames.known))),
                "about": np.array(json.dumps(about)),
            }

        key = (cache.digest(path), face)
        found = cache.arrays("coverage", (key, max_gap_s), summarise)
        about = json.loads(str(found["about"]))
        return cls(
            path=path,
            key=key,
            duration_s=float(found["duration_s"]),
            usable=found["usable"],
            tracked=found["tracked"],
            channels=tuple(about["channels"]),
            rate_hz=about["rate_hz"],
            uneven=about["uneven"],
            notes=tuple(about["notes"]),
            max_gap_s=max_gap_s,
            face=face,
        )

    def frames(self, channels: tuple[str, ...], speech: np.ndarray, cache: Cache) -> Frames:
        """Some channels, with their gaps bridged."""
        frames, _ = _parsed(self.path, self.face, self.key, cache)
        chosen = frames.values[[self.channels.index(name) for name in channels]].astype(float)
        whole = Frames(chosen, frames.known, frames.start_s, frames.rate_hz)
        return whole.bridged(speech, self.max_gap_s)

    def qc(self, speech: np.ndarray) -> dict[str, Any]:
        tracked_s, usable_s = (spans.shared_s(speech, each) for each in (self.tracked, self.usable))
        return {
            "rate_hz": round(self.rate_hz, 2),
            "tracked": round(tracked_s / max(spans.lengths(speech).sum(), 1e-9), 3),
            "bridged_s": round(usable_s - tracked_s, 2),
        }


def _parsed(
    path: str, face: dict[str, Any] | None, key: tuple, cache: Cache
) -> tuple[Frames, dict[str, Any]]:
    def parse() -> Arrays:
        track = read_track(path) if face is None else read_face(path, **face)
        # OpenFace writes zeros for a lost frame, and then averages them into its neighbours.
        frames, uneven = on_grid(track, int(face is not None), path)
        about = {"channels": track.channels, "notes": track.notes, "uneven": uneven}
        about |= {"start_s": frames.start_s, "rate_hz": frames.rate_hz}
        values = frames.values.astype(track.values.dtype)
        return {"values": values, "known": frames.known, "about": np.array(json.dumps(about))}

    found = cache.arrays("frames", key, parse)
    about = json.loads(str(found["about"]))
    return Frames(found["values"], found["known"], about["start_s"], about["rate_hz"]), about
