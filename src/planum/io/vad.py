"""Where there is speech in a recording of one person."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from planum.io.audio import read_audio

_RATE_HZ = 16_000


def speech_spans(
    path: str | Path, *, channel: int | str | None = None, longest_pause_s: float = 1.0
) -> np.ndarray:
    """(n, 2) starts and stops in seconds, by Silero VAD. Shorter pauses stay within a span."""
    silero, model = _detector()
    spans = silero.get_speech_timestamps_sequence(
        read_audio(path, _RATE_HZ, channel=channel),
        model,
        min_silence_duration_ms=round(1000 * longest_pause_s),
        speech_pad_ms=100,
    )
    return np.array([(span["start"], span["end"]) for span in spans]).reshape(-1, 2) / _RATE_HZ


@cache
def _detector() -> tuple[Any, Any]:
    """The model that takes many frames a call. It keeps no state, so threads can share it."""
    import onnxruntime
    import torch

    onnxruntime.disable_telemetry_events()
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # The import sets it to one, for the whole process.
    return silero_vad, silero_vad.load_silero_vad(sequence=True)
