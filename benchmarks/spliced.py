"""Conversations with known turns: real voices spliced into the timing of real consultations."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.data import DATA
from planum.functional.rooms import coloured_noise, mix, reverberate
from planum.io.audio import read_audio
from planum.io.turns import Turn, read_turns

RATE_HZ = 16_000
CLIP_S = 10


@dataclass(frozen=True)
class Conversation:
    audio: Path
    interviewer: Path
    turns: list[Turn]
    people: frozenset[int] = frozenset()


def splice(corpus, folder, n_conversations, length_s, seed, n_interviewers=None):
    """Each has a room of its own, with the interviewer further from the microphone.

    The interviewer is new each time, or one of the corpus's first ``n_interviewers`` people.
    """
    rng = np.random.default_rng(seed)
    table = pd.read_csv(DATA / corpus / "manifest.csv")
    files = table.groupby("subject")["audio"].agg(list)
    timings = sorted((DATA / "conversations" / "timing").glob("*.rttm"))
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(n_conversations):
        pair = rng.choice(len(files), 2, replace=False)
        if n_interviewers:
            pair = [n_interviewers + number, number % n_interviewers]
        voices = [
            _voice([DATA / corpus / name for name in rng.permutation(names)[:40]])
            for names in files.iloc[pair]
        ]
        from_s = rng.uniform(0, 120)
        turns = [
            Turn(max(start - from_s, 0), min(stop - from_s, length_s), who)
            for start, stop, who in read_turns(timings[number % len(timings)])
            if start - from_s < length_s and stop > from_s
        ]
        decay_s, snr_db = rng.uniform(0.2, 0.6), rng.uniform(15, 30)
        sound = np.zeros(length_s * RATE_HZ, np.float32)
        roles = (("patient", 1, 8), ("doctor", rng.uniform(0.4, 1), 2))
        for voice, (role, gain, direct_db) in zip(voices, roles, strict=True):
            dry = _spoken(voice, [turn for turn in turns if turn.speaker == role], len(sound))
            sound += gain * reverberate(dry, rng, decay_s, direct_db)
        clip = reverberate(voices[1][-CLIP_S * RATE_HZ :], rng, rng.uniform(0.2, 0.6), 5)
        paths = [folder / f"{corpus}-{seed}-{number}{end}.flac" for end in ("", "-interviewer")]
        for path, clean in zip(paths, (sound, clip), strict=True):
            noisy = mix(clean, coloured_noise(len(clean), rng, 1), snr_db)
            soundfile.write(path, 0.7 * noisy / np.abs(noisy).max(), RATE_HZ)
        yield Conversation(*paths, turns, frozenset(pair))


def _voice(paths):
    """A person's recordings in a row and at one level, with pauses cut to 0.3 s."""
    parts = []
    for path in paths:
        sound = read_audio(path, RATE_HZ)
        frames = sound[: len(sound) // 320 * 320].reshape(-1, 320)
        loud = frames.std(1) > 0.05 * np.quantile(frames.std(1), 0.9)
        kept = frames[np.convolve(loud, np.ones(15), "same") > 0].ravel()
        parts.append(kept / kept.std())
    return np.concatenate(parts)


def _spoken(voice, turns, n_samples):
    """The voice goes on from turn to turn, and starts again when it runs out."""
    sound, used = np.zeros(n_samples, np.float32), 0
    for start_s, stop_s, _ in turns:
        start, stop = round(start_s * RATE_HZ), round(stop_s * RATE_HZ)
        fade = np.minimum(np.minimum(np.arange(stop - start), np.arange(stop - start)[::-1]), 160)
        sound[start:stop] = voice.take(used + np.arange(stop - start), mode="wrap") * fade / 160
        used += stop - start
    return sound
