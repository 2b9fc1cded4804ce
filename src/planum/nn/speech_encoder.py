"""The layers of a pretrained Hugging Face speech encoder: Whisper, or the wav2vec 2.0 family."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from planum.core.errors import PlanumError, Unavailable, require
from planum.core.rates import RATE_HZ
from planum.nn.frozen import attend_within_clips

log = logging.getLogger(__name__)

FRAME_RATE_HZ = 50
MODEL_TYPES = ("whisper", "wav2vec2", "hubert", "wavlm")

_HOP = RATE_HZ // FRAME_RATE_HZ
_CHUNK_FRAMES = 30 * FRAME_RATE_HZ
_PACK_FRAMES = 900  # More frames make a product no faster, and leave the processor's cache.
_FIELD = 400  # The samples under a frame of wav2vec 2.0, and under Whisper's window.
_SETTINGS = ("config.json", "preprocessor_config.json")
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "model-*.safetensors")

Waveform = np.ndarray | torch.Tensor


def folder_or_name(model: str | Path) -> str | Path:
    """A folder as a `Path`, which a stored model carries along; a name on the hub as it is."""
    folder = Path(str(model)).expanduser()
    return folder.absolute() if folder.is_dir() else str(model)


def find_model(model: str | Path) -> Path:
    """The folder of ``model``: a folder itself, or a name on the hub, which is downloaded once."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _fetch(str(model))
    if not _is_whole(folder):
        raise PlanumError(
            f"The speech encoder {model} needs {', '.join(_SETTINGS)} and {_WEIGHTS[0]}. Pickled "
            "weights can run code, so they are not read: if you trust them, load them with "
            "transformers and call save_pretrained on the model and its feature extractor."
        )
    return folder


def model_files(folder: Path) -> list[Path]:
    """The files that decide a model's output, for a cache key."""
    return sorted(path for pattern in _SETTINGS + _WEIGHTS for path in folder.glob(pattern))


def _is_whole(folder: Path) -> bool:
    settings = all((folder / name).is_file() for name in _SETTINGS)
    return settings and any(path.suffix == ".safetensors" for path in model_files(folder))


def _fetch(name: str) -> Path:
    try:
        hub = require("huggingface_hub", "encoders")
    except PlanumError as error:
        raise Unavailable(str(error)) from error
    try:
        config = hub.try_to_load_from_cache(name, _SETTINGS[0])
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        log.info("Downloading %s from the Hugging Face hub. No recording is sent.", name)
        return Path(hub.snapshot_download(name, allow_patterns=[*_SETTINGS, *_WEIGHTS]))
    except Exception as error:  # The hub's client passes on the errors of its HTTP library.
        raise Unavailable(
            f"The speech encoder {name} is not a folder, and could not be downloaded from the "
            f"Hugging Face hub ({type(error).__name__}). Check the name and the network, or copy "
            "the model's folder to this machine and give its path."
        ) from error


class SpeechEncoder(nn.Module):
    """Maps 16 kHz speech to every layer's frames at 50 Hz. The weights are frozen.

    Layer 0 is the input to the first transformer block. Whisper sees the speech alone, without
    its usual padding to 30 s. Longer speech is cut into equal chunks of at most 30 s.

    Parameters
    ----------
    model
        A folder, or a name on the hub such as "openai/whisper-small".
    depth
        How many transformer blocks to run. The default is all.

    Attributes
    ----------
    n_layers, width
        The sizes of the output's first and last axes.
    """

    def __init__(self, model: str | Path, depth: int | None = None) -> None:
        super().__init__()
        self.extractor, network = _load(find_model(model), model)
        self.is_whisper = network.config.model_type == "whisper"
        self.network = network.encoder if self.is_whisper else network
        if self.is_whisper:
            attend_within_clips(self.network)
        blocks = network.encoder.layers
        if depth is not None and not 1 <= depth <= len(blocks):
            raise PlanumError(f"The depth is {depth}, but {model} has blocks 1 to {len(blocks)}.")
        self.is_cut = depth is not None and depth < len(blocks)
        network.encoder.layers = blocks[:depth]
        self.n_layers = len(network.encoder.layers) + 1
        self.width = network.config.hidden_size
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "SpeechEncoder":
        return super().train(False)

    def forward(self, waveform: Waveform) -> torch.Tensor:
        """``(time,)`` to ``(layer, frame, feature)``."""
        return torch.cat(list(self.chunks(waveform)), dim=1)

    def chunks(self, waveform: Waveform) -> Iterator[torch.Tensor]:
        """The output a chunk at a time, so that a long recording's frames need not be held."""
        for chunk in self._cut(waveform):
            yield torch.stack([frames for (frames,) in self._layers([chunk])]).float()

    def means(self, waveforms: Sequence[Waveform]) -> torch.Tensor:
        """``(waveform, layer, feature)``: each one's output, averaged over its frames.

        Short waveforms share the dense layers' products, which are faster on many frames. A
        waveform's output does not depend on the others, beyond rounding.
        """
        cuts = [self._cut(waveform) for waveform in waveforms]
        sums: list[torch.Tensor] = []
        n_frames: list[int] = []
        for pack in _packs(chunk for cut in cuts for chunk in cut):
            by_layer = []
            for layer in self._layers(pack):
                by_layer.append(torch.stack([frames.float().sum(0) for frames in layer]))
            sums += torch.stack(by_layer, 1).unbind()
            n_frames += [len(frames) for frames in layer]
        edges = pairwise(accumulate(map(len, cuts), initial=0))
        return torch.stack([torch.stack(sums[a:b]).sum(0) / sum(n_frames[a:b]) for a, b in edges])

    def _cut(self, waveform: Waveform) -> list[np.ndarray]:
        samples = torch.as_tensor(waveform, dtype=torch.float32).numpy(force=True)
        samples = np.pad(samples, (0, max(0, _FIELD - len(samples))))
        overlap = 0 if self.is_whisper else _FIELD - _HOP
        n_frames = -(-(len(samples) - overlap) // _HOP)
        edges = np.linspace(0, n_frames, -(-n_frames // _CHUNK_FRAMES) + 1).astype(int) * _HOP
        return [samples[start : stop + overlap] for start, stop in pairwise(edges)]

    def _layers(self, chunks: Sequence[np.ndarray]) -> Iterator[Sequence[torch.Tensor]]:
        """For each layer in turn, every chunk's ``(frame, feature)``."""
        network, inputs = self.network, map(self._prepared, chunks)
        if not self.is_whisper:
            states = [network(x, output_hidden_states=True).hidden_states for x in inputs]
            yield from ([x[0] for x in layer] for layer in zip(*states, strict=True))
            return
        # Whisper's own forward insists on 30 s, so its steps are taken here.
        gelu, positions = nn.functional.gelu, network.embed_positions.weight
        stems = [gelu(network.conv2(gelu(network.conv1(x))))[0].T.contiguous() for x in inputs]
        lengths = [len(stem) for stem in stems]
        x = torch.cat([stem + positions[: len(stem)] for stem in stems])[None]
        for block in network.layers:
            yield x[0].split(lengths)
            output = block(x, lengths)  # A tuple in early releases of transformers 5.
            x = output[0] if isinstance(output, tuple) else output
        yield (x if self.is_cut else network.layer_norm(x))[0].split(lengths)

    def _prepared(self, samples: np.ndarray) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            prepared = self.extractor(
                samples, sampling_rate=RATE_HZ, padding="do_not_pad", return_tensors="pt"
            )
        return prepared[self.extractor.model_input_names[0]].to(next(self.network.parameters()))


def _packs(chunks: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """Runs of chunks that are short enough to pass through the network together."""
    pack: list[np.ndarray] = []
    for chunk in chunks:
        if pack and sum(map(len, pack)) + len(chunk) > _PACK_FRAMES * _HOP:
            yield pack
            pack = []
        pack.append(chunk)
    yield pack


def _load(folder: Path, name: str | Path) -> tuple[Any, Any]:
    transformers = require("transformers", "encoders")
    # It would report the weights of the model's own task, which an encoder leaves unused.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely = {"local_files_only": True, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        if config.model_type not in MODEL_TYPES:
            raise ValueError(f"its type is {config.model_type}")
        extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **safely)
        if extractor.sampling_rate != RATE_HZ:
            raise ValueError(f"it takes speech at {extractor.sampling_rate} Hz")
        network, report = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **safely
        )
        # Only pretraining reads the mask's embedding.
        if missing := sorted(set(report["missing_keys"]) - {"masked_spec_embed"}):
            raise ValueError(f"it has no weights for {missing[0]}")
    except Exception as error:  # Damage surfaces as almost any error from transformers.
        cause = str(error).partition("\n")[0].rstrip(".")
        raise PlanumError(
            f"The speech encoder {name} cannot be loaded: {cause}. Give a complete 16 kHz model "
            f"of one of these types: {', '.join(MODEL_TYPES)}."
        ) from error
    return extractor, network
