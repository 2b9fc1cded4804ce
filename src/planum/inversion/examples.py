"""Training examples: each utterance as recorded, and as other mouths and rooms would give it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import soxr
import torch

from planum.core.errors import PlanumError
from planum.functional.rooms import band_limit, coloured_noise, mix, reverberate
from planum.inversion.corpus import RATE_HZ, Corpus
from planum.inversion.inverter import SpeechInverter
from planum.io.cache import file_digest
from planum.io.ema.sensors import read_sound
from planum.io.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """How the copies of an utterance differ from it.

    Parameters
    ----------
    copies
        How many, beside the recording itself. They are cached, and held in memory.
    stretch
        The most by which one is sped up or slowed, which also scales the tract and the pitch.
    room, noise, narrow_band
        The shares that get 0.15 to 0.8 s of reverberation, noise at 5 to 30 dB, and a narrow band.
    """

    copies: int = 4
    stretch: float = 0.15
    room: float = 0.6
    noise: float = 0.7
    narrow_band: float = 0.2

    def __post_init__(self) -> None:
        shares = (2 * self.stretch, self.room, self.noise, self.narrow_band)
        if not (0 <= self.copies <= 1000 and all(0 <= share <= 1 for share in shares)):
            raise PlanumError(
                f"Found {self}. Expected 0 to 1,000 copies, stretch up to 0.5, and shares up to 1."
            )

    def apply(self, speech: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """A copy of speech at 16 kHz, and how many times as fast it is."""
        speed = round((1 + self.stretch) ** rng.uniform(-1, 1), 2)
        speech = soxr.resample(speech, RATE_HZ * speed, RATE_HZ, "MQ")
        if rng.random() < self.room:
            speech = reverberate(speech, rng, rng.uniform(0.15, 0.8), rng.uniform(-15, 10))
        if rng.random() < self.noise:
            noise = coloured_noise(len(speech), rng, max(0, rng.uniform(-0.5, 2)))
            speech = mix(speech, noise, rng.triangular(5, 10, 30))
        if rng.random() < self.narrow_band:
            high_hz = rng.uniform(3200, 4000) if rng.random() < 0.7 else rng.uniform(4000, 7500)
            speech = band_limit(speech, rng.uniform(50, 350), high_hz)
        return speech, speed


def cached_features(
    corpus: Corpus,
    inverter: SpeechInverter,
    augmentation: Augmentation,
    seed: int,
    workspace: Workspace,
) -> list[Path]:
    """A file for each utterance, with the features of all its copies. They hold no target."""
    hearing = _Hearing(inverter, inverter.design["front_end"], inverter.front_end.origin)
    job = partial(workspace.cache.entry, _copies, hearing, augmentation, seed)
    return workspace.workers.map(job, list(map(Path, corpus.table["audio"])), "Listening")


@dataclass(frozen=True, eq=False)
class _Hearing:
    """An inverter, of which only the front end is used, and so is in the cache's key."""

    inverter: SpeechInverter = field(compare=False)
    front_end: partial
    origin: Sequence[object]


def _copies(
    hearing: _Hearing, augmentation: Augmentation, seed: int, audio: Path
) -> Iterator[tuple[str, np.ndarray]]:
    speech, speeds = read_sound(audio, RATE_HZ), []
    rng = np.random.default_rng([seed, int(file_digest(audio), 16)])
    for copy in range(augmentation.copies + 1):
        heard, speed = augmentation.apply(speech, rng) if copy else (speech, 1.0)
        speeds.append(speed)
        yield str(copy), hearing.inverter.features([heard], RATE_HZ)[0].T.half().numpy(force=True)
    yield "speeds", np.array(speeds)


def recorded_features(path: Path) -> torch.Tensor:
    """(feature, frame) of an utterance as it was recorded."""
    with np.load(path) as entry:
        return torch.from_numpy(entry["0"]).float().T


@dataclass(frozen=True, eq=False)
class Examples:
    """Random stretches of some utterances. It reads its files on first use, in each process.

    Parameters
    ----------
    files
        From `cached_features`.
    targets
        (channel, frame) for each file, in the units that the network learns.
    """

    files: Sequence[Path]
    targets: Sequence[np.ndarray]

    @property
    def n_frames(self) -> int:
        return sum(tracks.shape[1] for tracks in self.targets)

    @cached_property
    def _copies(self) -> tuple[list[tuple[torch.Tensor, torch.Tensor]], np.ndarray]:
        copies = []
        for path, tracks in zip(self.files, self.targets, strict=True):
            with np.load(path) as entry:
                for copy, speed in enumerate(entry["speeds"]):
                    features = torch.from_numpy(entry[str(copy)])
                    then, now = np.arange(tracks.shape[1]), speed * np.arange(len(features))
                    stretched = np.array([np.interp(now, then, each) for each in tracks])
                    copies.append((features, torch.from_numpy(stretched.T).half()))
        return copies, np.cumsum([len(features) for features, _ in copies])

    def draw(self, rng: np.random.Generator, size: int, n_frames: int) -> list[torch.Tensor]:
        """(batch, frame, feature) and (batch, frame, channel). A short one's rest has no target."""
        copies, ends = self._copies
        features = torch.zeros(size, n_frames, copies[0][0].shape[1])
        targets = torch.full((size, n_frames, len(self.targets[0])), torch.nan)
        for row, index in enumerate(np.searchsorted(ends, rng.integers(ends[-1], size=size))):
            start = rng.integers(max(len(copies[index][0]) - n_frames, 0) + 1)
            heard, wanted = (each[start : start + n_frames] for each in copies[index])
            features[row, : len(heard)], targets[row, : len(heard)] = heard, wanted
            # Users invert clips of any length, whose own means are removed.
            features[row, : len(heard)] -= rng.random() * features[row, : len(heard)].mean(0)
        return [features, targets]
