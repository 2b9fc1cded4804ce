"""The mean of every layer of a pretrained speech encoder."""

import logging
import threading
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout
from planum.core.spec import fingerprint
from planum.core.study import Study
from planum.encoders.base import Flatten
from planum.io.workspace import Workspace
from planum.nn.speech_encoder import ModelUnavailable, SpeechEncoder, find_model, model_files
from planum.views.base import Branch
from planum.views.utterance import UtteranceView, measure_audio

log = logging.getLogger(__name__)

_LOADING = threading.Lock()


@dataclass(frozen=True, kw_only=True, eq=False)
class LayerLayout(Layout):
    """Arrays of ``(layer, feature)``, from the encoder whose files hash to ``weights``."""

    weights: str


@dataclass(frozen=True, kw_only=True)
class SpeechEncoderView(UtteranceView):
    """Each layer's output, averaged over the utterance.

    Parameters
    ----------
    model
        A name on the Hugging Face hub, or a folder: Whisper, wav2vec 2.0, HuBERT or WavLM.
    precision
        "auto" runs Whisper in bfloat16 where the processor has instructions for it, and all else
        in float32. "float32" gives the same features on any machine.
    """

    model: str | Path = "openai/whisper-small"
    precision: str = "auto"

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "float32"):
            raise PlanumError(
                f"The speech encoder's precision is {self.precision}. Use auto or float32."
            )
        if (folder := Path(str(self.model)).expanduser()).is_dir():
            # A stored model must find it again from another working folder.
            object.__setattr__(self, "model", folder.absolute())

    def branch(self, study: Study, workspace: Workspace, trained: Layout | None) -> Branch | None:
        try:
            folder = find_model(str(self.model))
        except ModelUnavailable as error:
            if trained is not None or not study.simulated:
                raise
            log.warning("The simulated study goes on without its speech encoder. %s", error)
            return None
        weights = fingerprint([workspace.cache.digest(file) for file in model_files(folder)])
        if trained is not None and getattr(trained, "weights", None) != weights:
            raise PlanumError(
                f"The speech encoder in {folder} is not the one that this model was trained on. "
                "Put the earlier files back, or train again."
            )
        bfloat16 = self.precision == "auto" and _has_bfloat16(workspace.device)
        means = _LayerMeans(folder, workspace.device, bfloat16)
        items = measure_audio(study, workspace, "speech_encoder", (weights, bfloat16), means)
        first = next(item for item in items if item)
        with np.load(first.path) as entry:
            layout = LayerLayout(shape=entry[first.member].shape, weights=weights)
        return Branch(Inputs(items, layout), [partial(Flatten)])


def _has_bfloat16(device: str) -> bool:
    # Elsewhere torch emulates it, more slowly than float32.
    return device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass
class _LayerMeans:
    """Loads the encoder at first use: never if all is cached, and once in each cluster job."""

    folder: Path
    device: str
    bfloat16: bool
    encoder: Any = field(default=None, init=False)

    def __call__(self, waveform: np.ndarray) -> np.ndarray:
        with _LOADING:
            if self.encoder is None:
                self.encoder = SpeechEncoder(self.folder).to(self.device)
        # It moves Whisper's means by under 1%, but wav2vec 2.0's by 4%.
        quick = self.bfloat16 and self.encoder.is_whisper
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=quick):
            sums = [(chunk.sum(1), chunk.shape[1]) for chunk in self.encoder.chunks(waveform)]
        totals, n_frames = zip(*sums, strict=True)
        return (torch.stack(totals).sum(0) / sum(n_frames)).numpy(force=True)
