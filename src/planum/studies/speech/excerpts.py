"""Spans of sound files, and their measurement.

Worker processes import this module to measure. It imports little, so they start at once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planum.core.rates import RATE_HZ
from planum.io.audio import Channel, read_spans
from planum.io.cache import Arrays

#: From a sample's spans, each mono float32 at 16 kHz, to an array.
Measure = Callable[[Sequence[np.ndarray]], np.ndarray]
#: The same for several samples, with an array for each.
BatchMeasure = Callable[[Iterable[Sequence[np.ndarray]]], Iterable[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some ``(span, 2)`` seconds of a sound file."""

    path: Path
    channel: Channel
    spans_s: np.ndarray

    def read(self, rate_hz: int) -> Iterator[np.ndarray]:
        """Each span as mono float32."""
        return read_spans(self.path, self.spans_s, rate_hz, channel=self.channel)


def measures(measure: BatchMeasure, samples: Iterable[Sequence[Excerpt]]) -> Iterator[Arrays]:
    """The cache entry of each sample."""
    sounds = ([span for each in excerpts for span in each.read(RATE_HZ)] for excerpts in samples)
    return ({"0": np.asarray(array)} for array in measure(sounds))


def joined(measure: Callable[[np.ndarray], np.ndarray], spans: Sequence[np.ndarray]) -> np.ndarray:
    """Measure the spans as one waveform."""
    return measure(np.concatenate(spans))
