"""A pretrained speech encoder as an inverter's front end."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from planum.core.errors import PlanumError
from planum.core.rates import RATE_HZ
from planum.inversion.front_ends import FrontEnd
from planum.io.cache import file_digest
from planum.nn.precision import has_bfloat16
from planum.nn.speech_encoder import SpeechEncoder, find_model, model_files

# In the encoder's frames of 20 ms. Chunks of 16 s fade into each other over 2 s.
_CHUNK, _FADE, _HOP = 800, 100, RATE_HZ // 50


class EncoderLayers(FrontEnd):
    """The mean of some layers of a frozen Hugging Face encoder, each frame given twice.

    Parameters
    ----------
    model
        A folder, or a name on the hub.
    layers
        Counted from 1. The blocks above the last are not run.
    equalise
        Give every feature unit variance. If not, they keep their relative sizes.
    """

    sample_rate = RATE_HZ

    def __init__(
        self,
        model: str | Path = "openai/whisper-small",
        layers: Sequence[int] = (4, 5),
        equalise: bool = True,
    ) -> None:
        super().__init__()
        if not layers or min(layers) < 1:
            raise PlanumError(f"front_end.layers is {layers}. Name one or more, counted from 1.")
        self.folder, self.layers = find_model(model), list(layers)
        self.equalise = equalise
        config = json.loads((self.folder / "config.json").read_bytes())
        self.n_features = config.get("d_model") or config["hidden_size"]
        files = model_files(self.folder)
        self.origin = [_digest(file, file.stat().st_mtime_ns) for file in files]

    def forward(self, waveform: Tensor) -> Tensor:
        encoder = _encoder(self.folder, max(self.layers), waveform.device)
        n_steps = -(-len(waveform) // _HOP)
        frames = waveform.new_zeros(n_steps, 2, self.n_features)
        for start in range(0, max(n_steps - _FADE, 1), _CHUNK - _FADE):
            layers = encoder(waveform[start * _HOP : (start + _CHUNK) * _HOP])[self.layers]
            steps = layer_norm(layers, (self.n_features,)).mean(0)[:, None]
            share = torch.arange(len(steps)).to(steps) / _FADE if start else steps.new_ones(1)
            frames[start : start + len(steps)].lerp_(steps, share.clamp(max=1)[:, None, None])
        return frames.flatten(0, 1)[: 2 * len(waveform) // _HOP]


@cache
def _digest(file: Path, touched_ns: int) -> str:
    return file_digest(file)


@cache
def _encoder(folder: Path, depth: int, device: torch.device) -> SpeechEncoder:
    """Shared, and kept out of the module so that a saved inverter holds only its own weights."""
    precision = torch.bfloat16 if has_bfloat16(device.type) else torch.float32
    return SpeechEncoder(folder, depth).to(device, precision)
