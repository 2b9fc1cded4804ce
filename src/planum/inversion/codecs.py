"""Speech after a lossy codec, in step with the original."""

import io
from typing import Any

import numpy as np
import soundfile
import soxr

from planum.core.rates import RATE_HZ

#: The rate in Hz and soundfile's settings. These files say where their sound starts.
CODECS: dict[str, tuple[int, dict[str, Any]]] = {
    "MP3": (RATE_HZ, {"format": "MP3", "compression_level": 0.9}),
    "Opus": (RATE_HZ, {"format": "OGG", "subtype": "OPUS", "compression_level": 0.97}),
    "GSM": (8_000, {"format": "WAV", "subtype": "GSM610"}),
}


def through_codec(speech: np.ndarray, name: str) -> np.ndarray:
    """Encode speech at 16 kHz with one of `CODECS`, and decode it."""
    (rate_hz, settings), file = CODECS[name], io.BytesIO()
    level = np.float32(0.7 / (np.abs(speech).max() + 1e-12))
    soundfile.write(file, soxr.resample(speech * level, RATE_HZ, rate_hz), rate_hz, **settings)
    decoded = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    return np.resize(soxr.resample(decoded, rate_hz, RATE_HZ), len(speech)) / level
