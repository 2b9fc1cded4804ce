"""Where there is speech in a recording of one person."""

import math
import threading
import warnings
from functools import cache
from typing import Any

import numpy as np

from planum.core.rates import RATE_HZ

_FRAME = 512
_CHUNK_FRAMES = 1000
_LEAD_IN_FRAMES = 125
_MODEL_IN_USE = threading.Lock()


def speech_spans(waveform: np.ndarray) -> np.ndarray:
    """16 kHz sound to (span, 2) seconds, by Silero VAD. Pauses under 1 s stay within a span."""
    import torch

    chunks = torch.from_numpy(_chunks(waveform))
    with _MODEL_IN_USE, torch.no_grad():  # The model carries state from frame to frame.
        silero, model = _detector()
        probabilities = model.audio_forward(chunks, RATE_HZ)
    probabilities = torch.cat([probabilities[0], probabilities[1:, _LEAD_IN_FRAMES:].flatten()])
    spans = silero.get_speech_timestamps_from_probs(
        probabilities[: math.ceil(len(waveform) / _FRAME)].tolist(),
        min_silence_duration_ms=1000,
        speech_pad_ms=100,
        audio_length_samples=len(waveform),
    )
    return np.array([(span["start"], span["end"]) for span in spans]).reshape(-1, 2) / RATE_HZ


def _chunks(waveform: np.ndarray) -> np.ndarray:
    """Overlapping chunks as a batch, which is faster: the model takes one frame per call."""
    hop, lead_in = _CHUNK_FRAMES * _FRAME, _LEAD_IN_FRAMES * _FRAME
    starts = range(0, max(len(waveform) - lead_in, 1), hop)
    chunks = np.zeros((len(starts), min(hop + lead_in, len(waveform) + _FRAME)), np.float32)
    for chunk, start in zip(chunks, starts, strict=True):
        stretch = waveform[start : start + len(chunk)]
        chunk[: len(stretch)] = stretch
    return chunks


@cache
def _detector() -> tuple[Any, Any]:
    """The TorchScript model. The ONNX one would bring in a runtime that sends telemetry."""
    import torch

    threads = torch.get_num_threads()
    with warnings.catch_warnings(action="ignore"):  # About TorchScript's future.
        import silero_vad

        torch.set_num_threads(threads)  # The import sets it to one, for the whole process.
        return silero_vad, silero_vad.load_silero_vad()
