"""Training examples: each utterance as recorded, and as other mouths and rooms would give it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from planum.core.rates import RATE_HZ
from planum.inversion.augmentation import Augmentation
from planum.inversion.corpus import Corpus
from planum.inversion.inverter import SpeechInverter
from planum.io.cache import file_digest
from planum.io.ema.sensors import read_sound
from planum.io.workspace import Workspace


def cached_features(
    corpus: Corpus,
    inverter: SpeechInverter,
    augmentation: Augmentation,
    seed: int,
    workspace: Workspace,
    paired: bool = False,
) -> list[Path]:
    """A file for each utterance, with the features of all its copies. They hold no target.

    If ``paired``, each copy is also kept as it was before it was degraded.
    """
    hearing = _Hearing(inverter, inverter.design["front_end"], inverter.front_end.origin)
    job = partial(workspace.cache.entry, _copies, hearing, augmentation, seed, paired)
    return workspace.workers.map(job, list(map(Path, corpus.table["audio"])), "Listening")


@dataclass(frozen=True, eq=False)
class _Hearing:
    """An inverter, of which only the front end is used, and so is in the cache's key."""

    inverter: SpeechInverter = field(compare=False)
    front_end: partial
    origin: Sequence[object]


def _copies(
    hearing: _Hearing, augmentation: Augmentation, seed: int, paired: bool, audio: Path
) -> Iterator[tuple[str, np.ndarray]]:
    def features(sound: np.ndarray) -> np.ndarray:
        return hearing.inverter.features([sound], RATE_HZ)[0].T.half().numpy(force=True)

    speech, conditions = read_sound(audio, RATE_HZ), [""]
    rng = np.random.default_rng([seed, int(file_digest(audio), 16)])
    yield "0", features(speech)
    for copy in range(1, augmentation.copies + 1):
        clean, speed = augmentation.stretched(speech, rng)
        clean, frames = augmentation.paused(clean, rng)
        heard, condition = augmentation.degraded(clean, rng)
        if condition and len(frames) > frames[-1] + 1:
            condition += ", pauses"
        conditions.append(condition)
        found = features(heard)
        yield str(copy), found
        # A front end that resamples may round to one frame more or less.
        yield f"{copy} frames", speed * frames.take(np.arange(len(found)), mode="clip")
        if paired:
            yield f"{copy} clean", features(clean)
    yield "conditions", np.array(conditions)


def recorded_features(path: Path) -> torch.Tensor:
    """(feature, frame) of an utterance as it was recorded."""
    with np.load(path) as entry:
        return torch.from_numpy(entry["0"]).float().T


class _Copy(NamedTuple):
    """(frame, feature) as degraded and before that, and (frame, channel)."""

    heard: torch.Tensor
    clean: torch.Tensor
    targets: torch.Tensor
    condition: str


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
    def _copies(self) -> list[_Copy]:
        copies = []
        for path, tracks in zip(self.files, self.targets, strict=True):
            with np.load(path) as entry:
                for copy, condition in enumerate(entry["conditions"]):
                    heard = entry[str(copy)]
                    then = np.arange(tracks.shape[1])
                    now = entry.get(f"{copy} frames", np.arange(len(heard)))
                    stretched = np.array([np.interp(now, then, each) for each in tracks])
                    arrays = (heard, entry.get(f"{copy} clean", heard), stretched.T)
                    heard, clean, targets = (torch.from_numpy(each).half() for each in arrays)
                    copies.append(_Copy(heard, clean, targets, condition))
        return copies

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.array([len(copy.heard) for copy in self._copies])

    @cached_property
    def _conditions(self) -> np.ndarray:
        return np.array([copy.condition for copy in self._copies])

    def draw(self, rng: np.random.Generator, size: int, n_frames: int) -> list[torch.Tensor]:
        """(batch, frame, feature) and (batch, frame, channel). A short one's rest has no target."""
        features, targets = self._empty(size, n_frames)
        for row, index in enumerate(_by_length(rng, self._lengths.cumsum(), size)):
            heard, _, wanted = self._stretch(rng, index, n_frames)
            features[row, : len(heard)], targets[row, : len(heard)] = heard, wanted
        return [features, targets]

    def draw_pairs(self, rng: np.random.Generator, size: int, n_frames: int) -> list[torch.Tensor]:
        """Like `draw`: ``size`` degraded stretches, then the same ones clean.

        All are of one condition, so that its effect cannot hide behind another's.
        Short utterances are joined.
        """
        degraded = self._lengths * (self._conditions != "")
        first = _by_length(rng, np.cumsum(degraded if degraded.any() else self._lengths), 1)[0]
        ends = np.cumsum(self._lengths * (self._conditions == self._conditions[first]))
        features, targets = self._empty(2 * size, n_frames)
        for row in range(size):
            start = 0
            while start < n_frames:
                index = _by_length(rng, ends, 1)[0]
                heard, clean, wanted = self._stretch(rng, index, n_frames - start)
                place = (slice(row, None, size), slice(start, start + len(heard)))
                features[place], targets[place] = torch.stack([heard, clean]), wanted
                start += len(heard)
        return [features, targets]

    def _empty(self, size: int, n_frames: int) -> tuple[torch.Tensor, torch.Tensor]:
        features = torch.zeros(size, n_frames, self._copies[0].heard.shape[1])
        return features, torch.full((size, n_frames, len(self.targets[0])), torch.nan)

    def _stretch(self, rng: np.random.Generator, index: int, n_frames: int) -> list[torch.Tensor]:
        start = rng.integers(max(self._lengths[index] - n_frames, 0) + 1)
        heard, clean, wanted = (
            each[start : start + n_frames].float() for each in self._copies[index][:3]
        )
        share = rng.random()  # Users invert clips of any length, whose own means are removed.
        return [heard - share * heard.mean(0), clean - share * clean.mean(0), wanted]


def _by_length(rng: np.random.Generator, ends: np.ndarray, size: int) -> np.ndarray:
    """Random copies, each as likely as it is long. ``ends`` is the running sum of their lengths."""
    return np.searchsorted(ends, rng.integers(ends[-1], size=size), side="right")
