"""Speech inversion: from sound to the movements of the vocal tract."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from planum.core.errors import PlanumError
from planum.core.resources import shipped
from planum.core.spec import Storable, fingerprint, to_spec
from planum.functional.geometry import TRACT_VARIABLES
from planum.inversion import compiled_mel
from planum.inversion.chunks import tracks_in_chunks
from planum.inversion.front_ends import FRAME_RATE_HZ, FrontEnd, HtkMfcc
from planum.inversion.networks import PublishedNetwork
from planum.inversion.published_weights import WHERE, read_published_weights
from planum.nn.speech_encoder import folder_or_name
from planum.storage.migrations import FORMAT_1, format_1_fingerprint
from planum.storage.models import read_model, write_model

Waveform = Tensor | np.ndarray


class SpeechInverter(LightningModule):
    """Estimates tract variables at 100 Hz from speech.

    Start from `pretrained`, `load` or `published`.

    Parameters
    ----------
    front_end
        Makes the `FrontEnd`.
    network
        Makes the network, given the numbers of features and of channels.
    channels
        The names of the outputs.
    notes
        What ``model.json`` says about the model's units and origin.
    """

    scale: Tensor

    def __init__(
        self,
        front_end: partial,
        network: partial,
        channels: Sequence[str],
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if "model" in front_end.keywords:
            front_end = partial(front_end, model=folder_or_name(front_end.keywords["model"]))
        self.channels, self.notes = tuple(channels), dict(notes or {})
        self.design: dict[str, Any] = {
            "front_end": front_end,
            "network": network,
            "channels": self.channels,
        }
        self.front_end: FrontEnd = front_end()
        self.network = network(self.front_end.n_features, len(self.channels))
        # The network works in standard deviations. This is their size in the output's units.
        self.register_buffer("scale", torch.ones(len(self.channels), 1))

    @classmethod
    def pretrained(cls, name: str = "default") -> "SpeechInverter":
        """A model that ships with planum. ``checkpoints/README.md`` describes them.

        Parameters
        ----------
        name
            Its folder in ``checkpoints/``, such as "default" or "whisper".
        """
        names = sorted(path.parent.name for path in shipped("checkpoints").glob("*/model.json"))
        if name not in names:
            raise PlanumError(f"No inverter is called {name!r}. Choose from {', '.join(names)}.")
        return cls.load(shipped("checkpoints") / name)

    @classmethod
    def load(cls, path: str | Path) -> "SpeechInverter":
        """Read a stored inverter.

        Parameters
        ----------
        path
            A folder that `save` wrote, such as an inversion run's ``model``.
        """
        return cls._stored(read_model(path, "inverter"), path)

    @classmethod
    def _stored(cls, stored: Mapping[str, Any], place: object) -> "SpeechInverter":
        design = {name: value for name, value in stored.items() if name != "weights"}
        weights = {name: torch.tensor(array) for name, array in stored["weights"].items()}
        try:
            # On the meta device a design of any size costs nothing, until the weights confirm it.
            with torch.device("meta"):
                cls(**design).load_state_dict(weights, assign=True)
        except (RuntimeError, TypeError) as error:
            raise PlanumError(f"{place} is not a whole inverter ({error}).") from error
        return cls._with(weights, **design)

    @classmethod
    def published(cls, weights: str | Path) -> "SpeechInverter":
        """The network of Sivaraman et al., from its authors' pickle, in our channel order.

        Parameters
        ----------
        weights
            The path of that file. Nothing in it is run.
        """
        arrays = [torch.from_numpy(each) for each in read_published_weights(Path(weights))]
        theirs = ("LA", "LP", "TBCL", "TBCD", "TTCL", "TTCD")
        columns = [3 * theirs.index(name) for name in TRACT_VARIABLES]
        arrays[-2:] = [each[..., columns] for each in arrays[-2:]]
        state = {"scale": torch.ones(6, 1)}
        layers = ("layers.0", "layers.1", "layers.2", "head")
        for layer, weight, bias in zip(layers, arrays[::2], arrays[1::2], strict=True):
            state |= {f"network.{layer}.weight": weight.T, f"network.{layer}.bias": bias}
        design = (partial(HtkMfcc), partial(PublishedNetwork), TRACT_VARIABLES)
        return cls._with(state, *design, notes={"units": "standard deviations"})

    @classmethod
    def _with(cls, weights: Mapping[str, Tensor], *design: Any, **named: Any) -> "SpeechInverter":
        with torch.random.fork_rng(devices=[]):  # Loading must not move the caller's random state.
            inverter = cls(*design, **named)
        inverter.load_state_dict(weights)
        return inverter.eval()

    def with_channels(self, channels: Sequence[str]) -> "SpeechInverter":
        """A copy to fine-tune.

        Parameters
        ----------
        channels
            The names of its outputs. One that this model lacks starts at zero.
        """
        weights = self._weights()
        picks = torch.tensor([[new == old for old in self.channels] for new in channels]).float()
        per_channel = {"scale", "network.head.weight", "network.head.bias", "network.shortcut"}
        for name in per_channel & set(weights):
            weights[name] = picks @ weights[name]
        return self._with(weights, **{**self.design, "channels": channels})

    def save(self, path: str | Path) -> None:
        """Write ``model.safetensors`` and ``model.json``.

        Parameters
        ----------
        path
            The folder. It is made if need be.
        """
        write_model(path, "inverter", self._to_store())

    def _to_store(self) -> dict[str, Any]:
        return {**self.design, "notes": self.notes, "weights": self._arrays()}

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: each.numpy() for name, each in self._weights().items()}

    def _weights(self) -> dict[str, Tensor]:
        return {name: each.cpu().contiguous() for name, each in self.state_dict().items()}

    @property
    def sample_rate(self) -> int:
        """The rate in Hz at which audio needs no resampling."""
        return self.front_end.sample_rate

    @property
    def fingerprint(self) -> str:
        """A hash of the design and the present weights."""
        design = to_spec(self.design)
        design["front_end"].pop("model", None)  # A speech encoder is known by its files, not place.
        return fingerprint(design, self.front_end.origin, self._arrays())

    def forward(self, features: Tensor) -> Tensor:
        """Tracks of shape ``(batch, channel, frame)``, with gradients.

        Parameters
        ----------
        features
            ``(batch, feature, frame)``, from `features`.
        """
        return self.network(features) * self.scale

    @torch.no_grad()
    def features(self, waveforms: Iterable[Waveform], sample_rate: int) -> list[Tensor]:
        """The network's input for each waveform, as ``(feature, frame)``, normalised together.

        Parameters
        ----------
        waveforms
            Mono ``(time,)`` arrays or tensors of one speaker's speech.
        sample_rate
            In Hz.
        """
        recordings = [self._hear(waveform, sample_rate) for waveform in waveforms]
        if any(map(len, recordings)):
            self.front_end.normalise(recordings)
        return [each.T for each in recordings]

    def invert(self, waveform: Waveform, sample_rate: int) -> Tensor:
        """Tracks of shape ``(channel, frame)``, with one frame for each whole 10 ms.

        Parameters
        ----------
        waveform
            A mono ``(time,)`` array or tensor of one speaker's speech.
        sample_rate
            In Hz.
        """
        return self.invert_together([waveform], sample_rate)[0]

    def invert_together(self, waveforms: Iterable[Waveform], sample_rate: int) -> list[Tensor]:
        """Invert one speaker's turns, so that a turn's length does not shape its tracks.

        Parameters
        ----------
        waveforms
            Mono ``(time,)`` arrays or tensors of one speaker's speech.
        sample_rate
            In Hz.
        """
        return tracks_in_chunks(self.network, self.scale, self.features(waveforms, sample_rate))

    def tracks(self, features: Tensor) -> Tensor:
        """`forward` for one recording, in overlapping chunks with no seams.

        Parameters
        ----------
        features
            ``(feature, frame)`` of any length.
        """
        return tracks_in_chunks(self.network, self.scale, [features])[0]

    def _hear(self, waveform: Waveform, sample_rate: int) -> Tensor:
        samples = _checked(waveform, sample_rate)
        if sample_rate != self.sample_rate:
            resampled = soxr.resample(samples.numpy(force=True), sample_rate, self.sample_rate)
            samples = torch.from_numpy(resampled)
        if len(samples) < self.sample_rate // FRAME_RATE_HZ:
            return self.scale.new_empty(0, self.front_end.n_features)
        return self.front_end(samples.to(self.scale))


def _checked(waveform: Waveform, sample_rate: int) -> Tensor:
    """The samples in float32, on the device where they are."""
    if not isinstance(waveform, Tensor):
        waveform = torch.from_numpy(np.require(waveform, np.float32, ["C", "W"]))
    samples = waveform.detach().float().contiguous()
    if samples.ndim != 1:
        shape = tuple(samples.shape)
        raise PlanumError(f"The waveform has shape {shape}. Pass one channel, (time,).")
    if not 4_000 <= sample_rate <= 768_000:
        raise PlanumError(f"The sample rate is {sample_rate}. Give it in Hz, such as 16000.")
    # Torch's threads would go on spinning after a sum, on the cores that the kernels need.
    if not math.isfinite(compiled_mel.total(samples.numpy()) if samples.is_cpu else samples.sum()):
        raise PlanumError("The waveform holds NaN or infinite samples. Cut them out first.")
    return samples


@dataclass(frozen=True)
class InverterChoice(Storable):
    """Which inverter to use.

    Parameters
    ----------
    name
        A shipped model, or "published".
    path
        A model folder, or the published network's weights file, to use in place of ``name``.
    stored, fingerprint
        In a stored model: the inverter itself, and what it must hash to.
    """

    name: str = "default"
    path: str | Path | None = None
    stored: Mapping[str, Any] | None = None
    fingerprint: str | None = None

    def load(self) -> SpeechInverter:
        inverter = self._find()
        known = self.fingerprint
        if known and known.startswith(FORMAT_1):
            # That format hashed a speech encoder's file times, which no other machine has.
            found = format_1_fingerprint(inverter.design, inverter._arrays())
            same = found == known or bool(inverter.front_end.origin)
        else:
            same = not known or inverter.fingerprint == known
        if not same:
            raise PlanumError(
                f"The inverter {self.path or self.name}, or its speech encoder, is not the one "
                "that this model was trained with. Put the earlier files back, or train again."
            )
        return inverter

    def portable(self) -> "InverterChoice":
        inverter = self.load()
        name = self.name if self.path is None else "own"
        stored = inverter._to_store()
        return replace(self, name=name, path=None, stored=stored, fingerprint=inverter.fingerprint)

    def _find(self) -> SpeechInverter:
        if self.stored is not None:
            return SpeechInverter._stored(self.stored, "The model's inverter")
        if self.path is not None:
            path = Path(self.path).expanduser()
            is_published = self.name == "published" or path.suffix == ".pkl"
            return SpeechInverter.published(path) if is_published else SpeechInverter.load(path)
        if self.name == "published":
            raise PlanumError(f"The published network needs inversion.path=FILE. {WHERE}")
        return SpeechInverter.pretrained(self.name)
