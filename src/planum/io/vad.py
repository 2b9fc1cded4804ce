"""Where there is speech in a recording of one person."""

import threading
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from planum.io.audio import read_audio

_RATE_HZ = 16_000
_FRAME = 512
_LANE_FRAMES = 1000
_LEAD_IN_FRAMES = 125
_MODEL_IN_USE = threading.Lock()


def speech_spans(
    path: str | Path, *, channel: int | str | None = None, longest_pause_s: float = 1.0
) -> np.ndarray:
    """(n, 2) starts and stops in seconds, by Silero VAD. Shorter pauses stay within a span."""
    import torch

    waveform = read_audio(path, _RATE_HZ, channel=channel)
    lanes = torch.from_numpy(_lanes(waveform))
    with _MODEL_IN_USE, torch.no_grad():  # The model carries state from frame to frame.
        silero, model = _detector()
        chances = model.audio_forward(lanes, _RATE_HZ)
    chances = torch.cat([chances[0], chances[1:, _LEAD_IN_FRAMES:].flatten()])
    spans = silero.get_speech_timestamps_from_probs(
        chances[: -(-len(waveform) // _FRAME)].tolist(),
        min_silence_duration_ms=round(1000 * longest_pause_s),
        speech_pad_ms=100,
        audio_length_samples=len(waveform),
    )
    return np.array([(span["start"], span["end"]) for span in spans]).reshape(-1, 2) / _RATE_HZ


def _lanes(waveform: np.ndarray) -> np.ndarray:
    """Overlapping stretches as a batch, since the model takes one frame of each per call."""
    hop, lead_in = _LANE_FRAMES * _FRAME, _LEAD_IN_FRAMES * _FRAME
    starts = range(0, max(len(waveform) - lead_in, 1), hop)
    lanes = np.zeros((len(starts), min(hop + lead_in, len(waveform) + _FRAME)), np.float32)
    for lane, start in zip(lanes, starts, strict=True):
        stretch = waveform[start : start + len(lane)]
        lane[: len(stretch)] = stretch
    return lanes


@cache
def _detector() -> tuple[Any, Any]:
    """The TorchScript model. The ONNX one would bring in a runtime that sends telemetry."""
    import torch

    threads = torch.get_num_threads()
    with warnings.catch_warnings(action="ignore"):  # About TorchScript's future.
        import silero_vad

        torch.set_num_threads(threads)  # The import sets it to one, for the whole process.
        return silero_vad, silero_vad.load_silero_vad()
