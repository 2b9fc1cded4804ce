"""The mean of every layer of a pretrained speech encoder."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.core.spec import fingerprint
from planum.io.workspace import Workspace
from planum.nn.frozen import freeze_whisper
from planum.nn.precision import has_bfloat16
from planum.nn.speech_encoder import SpeechEncoder, find_model, folder_or_name, model_files
from planum.studies.speech.excerpts import BatchMeasure
from planum.views.sound import SoundView

_LOADING = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class SpeechEncoderView(SoundView):
    """Each layer's output, averaged over the sample.

    Parameters
    ----------
    model
        A name on the Hugging Face hub, or a folder: Whisper, wav2vec 2.0, HuBERT or WavLM. A
        stored model carries a folder's files.
    precision
        "auto" runs Whisper in bfloat16 where the processor has instructions for it, and all else
        in float32. "float32" gives the same features on any machine.
    """

    phrase = "the layer means of a pretrained speech encoder"

    model: str | Path = "openai/whisper-small"
    precision: str = "auto"

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "float32"):
            raise PlanumError(
                f"The speech encoder's precision is {self.precision}. Use auto or float32."
            )
        object.__setattr__(self, "model", folder_or_name(self.model))

    def on(self, workspace: Workspace) -> SoundView:
        folder = find_model(self.model)
        weights = fingerprint([workspace.cache.digest(file) for file in model_files(folder)])
        bfloat16 = self.precision == "auto" and workspace.device == "cpu" and has_bfloat16("cpu")
        return _Loaded(folder=folder, weights=weights, device=workspace.device, bfloat16=bfloat16)

    def measure(self, waveform: np.ndarray) -> np.ndarray:
        return self.on(Workspace.at()).measure(waveform)


@dataclass(frozen=True, kw_only=True)
class _Loaded(SoundView):
    """Loads the encoder at first use: never if all is cached, and once in each cluster job."""

    folder: Path = field(compare=False)
    weights: str
    device: str
    bfloat16: bool
    loaded: list[SpeechEncoder] = field(default_factory=list, compare=False)

    def measure(self, waveform: np.ndarray) -> np.ndarray:
        return self._means([[waveform]])[0]

    def batch_measurer(self) -> BatchMeasure:
        return self._means

    def _means(self, samples: Iterable[Sequence[np.ndarray]]) -> np.ndarray:
        waveforms = [np.concatenate(spans) for spans in samples]
        with _LOADING:
            if not self.loaded:
                self.loaded.append(self._load())
        # It moves Whisper's means by under 1%, but wav2vec 2.0's by 4%.
        quick = self.bfloat16 and self.loaded[0].is_whisper
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=quick):
            return self.loaded[0].means(waveforms).numpy(force=True)

    def _load(self) -> SpeechEncoder:
        encoder = SpeechEncoder(self.folder).to(self.device)
        if encoder.is_whisper and self.device == "cpu":
            freeze_whisper(encoder.network, torch.bfloat16 if self.bfloat16 else torch.float32)
        return encoder

    def layout(self, example: np.ndarray) -> Layout:
        return Layout(shape=example.shape, origins=(f"the speech encoder {self.weights}",))
