"""An utterance as other mouths, rooms and devices would give it."""

from dataclasses import dataclass

import numpy as np
import soxr
from scipy.ndimage import uniform_filter1d

from planum.core.errors import PlanumError
from planum.core.rates import RATE_HZ
from planum.functional import rooms
from planum.inversion.codecs import through_codec

_FRAME_SAMPLES = RATE_HZ // 100


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """How the copies of an utterance differ from it.

    Parameters
    ----------
    copies
        How many, beside the recording itself. They are cached, and held in memory.
    stretch
        The most by which one is sped up or slowed, which also scales the tract and the pitch.
    pauses
        The share in which the speaker halts about every 3 s, for 0.1 to 1.5 s.
    room, noise, narrow_band
        The shares that get reverberation, noise at 5 to 30 dB, and a narrow band.
    longest_decay_s
        Rooms reverberate for 0.15 s up to this.
    furnished
        The share of the rooms with distinct early echoes, whose treble dies away before the bass.
    murmur
        The share of the noises that are like distant talk, and not steady.
    microphone, codec
        The shares that get an uneven and saturating microphone, and MP3, Opus or GSM.
    telephone
        The share that go down a telephone line, its band and its codec, in place of ``narrow_band``
        and ``codec``.
    """

    copies: int = 4
    stretch: float = 0.15
    pauses: float = 0.0
    room: float = 0.6
    noise: float = 0.7
    narrow_band: float = 0.2
    longest_decay_s: float = 0.8
    furnished: float = 0.0
    murmur: float = 0.0
    microphone: float = 0.0
    codec: float = 0.0
    telephone: float = 0.0

    def __post_init__(self) -> None:
        shares = (2 * self.stretch, self.pauses, self.room, self.noise, self.narrow_band)
        shares_too = (self.furnished, self.murmur, self.microphone, self.codec, self.telephone)
        if not (0 <= self.copies <= 1000 and all(0 <= s <= 1 for s in (*shares, *shares_too))):
            raise PlanumError(
                f"Found {self}. Expected 0 to 1,000 copies, stretch up to 0.5, and shares up to 1."
            )
        if not 0.15 <= self.longest_decay_s <= 5:
            raise PlanumError(f"longest_decay_s is {self.longest_decay_s}. Use 0.15 to 5.")

    def stretched(self, speech: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """Speech at 16 kHz from another mouth, and how many times as fast it is."""
        speed = round((1 + self.stretch) ** rng.uniform(-1, 1), 2)
        return soxr.resample(speech, RATE_HZ * speed, RATE_HZ, "MQ"), speed

    def paused(self, speech: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Speech with pauses at its quietest moments, and the frame of ``speech`` at each frame."""
        frames = np.arange(len(speech) // _FRAME_SAMPLES)
        if not _happens(self.pauses, rng):
            return speech, frames
        samples = speech[: len(frames) * _FRAME_SAMPLES].reshape(len(frames), -1)
        power = uniform_filter1d(np.square(samples).mean(1), 7)
        phrases = np.array_split(frames, max(1, round(len(frames) / 300)))
        quietest = [phrase[power[phrase].argmin()] for phrase in phrases]
        held = np.repeat(quietest, rng.integers(10, 150, len(quietest)))
        halting = np.insert(samples, held, 0, axis=0).ravel()
        hiss = rooms.coloured_noise(len(halting), rng, rng.uniform(0, 2))
        return rooms.mix(halting, hiss, rng.uniform(30, 60)), np.insert(frames, held, held)

    def degraded(self, speech: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, str]:
        """The same speech recorded elsewhere, and roughly how: the name of its condition."""
        met = []
        if _happens(self.room, rng):
            decay_s, direct_db = rng.uniform(0.15, self.longest_decay_s), rng.uniform(-15, 10)
            treble_s, mixing_s = None, 0.0
            if _happens(self.furnished, rng):
                treble_s, mixing_s = decay_s * rng.uniform(0.4, 1), rng.uniform(0.05, 0.3)
            speech = rooms.reverberate(speech, rng, decay_s, direct_db, treble_s, mixing_s)
            met.append(f"room of {_about(decay_s, 0.4)} s at {_about(direct_db, 10)} dB")
        if _happens(self.noise, rng):
            if _happens(self.murmur, rng):
                noise = rooms.murmur(speech, rng, int(rng.integers(4, 12)))
            else:
                noise = rooms.coloured_noise(len(speech), rng, max(0, rng.uniform(-0.5, 2)))
            snr_db = rng.triangular(5, 10, 30)
            speech = rooms.mix(speech, noise, snr_db)
            met.append(f"noise at {_about(snr_db, 10)} dB")
        if _happens(self.microphone, rng):
            speech = rooms.microphone(speech, rng.normal(0, 5, 8), rng.uniform(0.1, 3))
        if _happens(self.telephone, rng):
            speech = rooms.band_limit(speech, rng.uniform(200, 400), rng.uniform(3200, 3800))
            return through_codec(speech, "GSM"), ", ".join([*met, "telephone"])
        if _happens(self.narrow_band, rng):
            high_hz = rng.uniform(3200, 4000) if rng.random() < 0.7 else rng.uniform(4000, 7500)
            speech = rooms.band_limit(speech, rng.uniform(50, 350), high_hz)
            met.append("narrow band")
        if _happens(self.codec, rng):
            speech = through_codec(speech, rng.choice(["GSM", "MP3", "Opus"], p=[0.6, 0.3, 0.1]))
            met.append("codec")
        return speech, ", ".join(met)


def _about(value: float, step: float) -> str:
    return f"{round(value / step) * step:g}"


def _happens(share: float, rng: np.random.Generator) -> bool:
    """An effect that is off draws nothing, so it leaves the others' random numbers alone."""
    return share > 0 and rng.random() < share
