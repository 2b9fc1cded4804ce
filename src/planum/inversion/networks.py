"""Networks from (batch, feature, frame) to (batch, channel, frame), both at 100 Hz.

Each states its ``reach``: how many frames to either side can move an output, and may offer a
compiled ``kernel``. Their layers are plain matrix products, fast at any length with no set-up.
Given ``lengths``, each row of a zero-padded batch gets the tracks that it would alone.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from planum.core import limits
from planum.core.errors import PlanumError
from planum.core.spec import Storable
from planum.functional.affine import ROW_MULTIPLE, affine
from planum.functional.smoothing import kalman_taps, low_pass, smooth
from planum.inversion import compiled

#: From (feature, frame) to (channel, frame), on one thread.
Kernel = Callable[[np.ndarray], np.ndarray]


class TractNetwork(nn.Module, Storable):
    """Dilated residual convolutions at 50 Hz, interpolated by a fixed low-pass filter.

    Parameters
    ----------
    width
        Units in each layer.
    dilations
        One residual layer for each, in steps of 20 ms.
    stem_frames
        Input frames that make one step of 20 ms: an odd number.
    dropout
        On each residual branch, while training.
    feature_dropout
        The share of features hidden for a whole stretch, as if another speaker lacked them.
    ridge_share
        The share of the output, outside training, that comes from the linear map ``shortcut``. With
        few speakers to learn from, the two err differently, and their mean beats both.
    n_features, n_channels
        Values in each frame of its input and of its output.
    """

    taps: Tensor
    shortcut: Tensor
    layers: Any  # ModuleLists, whose members torch types as bare Modules.
    norms: Any

    def __init__(
        self,
        n_features: int,
        n_channels: int,
        width: int = 128,
        dilations: Sequence[int] = (1, 2, 4, 1, 2, 4, 1),
        stem_frames: int = 3,
        dropout: float = 0.0,
        feature_dropout: float = 0.0,
        ridge_share: float = 0.0,
    ) -> None:
        super().__init__()
        if width < 1 or stem_frames % 2 == 0 or min(stem_frames, *dilations, 1) < 1:
            raise PlanumError(
                "A network needs a positive width and dilations, and odd stem_frames."
            )
        if not all(0 <= share < 1 for share in (dropout, feature_dropout, ridge_share)):
            raise PlanumError("A network's dropouts and ridge_share must be from 0 to under 1.")
        n_weights = width * (stem_frames * n_features + 3 * width * len(dilations))
        limits.INVERTER_WEIGHTS.check(n_weights, "The inverter's network")
        limits.INVERTER_REACH.check(stem_frames + 2 * sum(dilations), "The network's reach")
        self.dilations, self.stem_frames = tuple(dilations), stem_frames
        self.stem = nn.Linear(stem_frames * n_features, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in dilations)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in dilations)
        self.head = nn.Linear(width, n_channels)
        self.dropout, self.feature_dropout = nn.Dropout(dropout), nn.Dropout1d(feature_dropout)
        self.ridge_share = ridge_share
        if ridge_share:
            self.register_buffer("shortcut", torch.zeros(n_channels, self.stem.in_features))
        # Flat to 8 Hz, half at 16 Hz, and 70 dB down from 25 Hz, where the images of 50 Hz lie.
        self.register_buffer("taps", low_pass(0.16, 13), persistent=False)
        self.reach = stem_frames // 2 + 2 * sum(dilations) + 15

    def kernel(self, features: Tensor) -> Kernel | None:
        """`forward` as one compiled call, if that serves such features. It shares the weights."""
        if self.training or self.ridge_share or not compiled.serves(features):
            return None
        dense = [self.stem, *self.layers, self.head]
        weights = tuple(each.weight.numpy() for each in dense)
        biases = tuple(each.bias.numpy() for each in dense)
        norms = [[each.weight.numpy(), each.bias.numpy()] for each in self.norms]
        gains = np.array(norms, np.float32).reshape(-1, 2, len(biases[0]))
        arrays = weights, biases, gains, np.array(self.dilations, np.intp), self.taps.numpy()
        return lambda rows: compiled.tracks(np.ascontiguousarray(rows), *arrays)

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        if lengths is None and (kernel := self.kernel(features)):
            return torch.from_numpy(np.array([kernel(each) for each in features.numpy()]))
        inputs = self.steps(self.feature_dropout(features))
        x = affine(inputs, self.stem.weight, self.stem.bias)
        n_steps = x.shape[1]
        own_steps = None if lengths is None else (lengths + 1) // 2
        for dilation, norm, layer in zip(self.dilations, self.norms, self.layers, strict=True):
            wide = _context(_zeroed(norm(x), own_steps), 3, dilation, spare=-n_steps % ROW_MULTIPLE)
            branch = silu(affine(wide, layer.weight, layer.bias)[:, :n_steps], inplace=True)
            x = x + (self.dropout(branch) if self.training else branch)
        with torch.autocast(x.device.type, enabled=False):
            steps = self.head(x.to(self.taps.dtype))
            if self.ridge_share and not self.training:
                steps = steps.lerp(inputs.to(steps) @ self.shortcut.T, self.ridge_share)
            steps = _held(steps.mT, own_steps).mT
            between = (steps + torch.cat([steps[:, 1:], steps[:, -1:]], dim=1)) / 2
            frames = torch.stack([steps, between], dim=2).flatten(1, 2)
            return smooth(_held(frames[:, : features.shape[-1]].mT, lengths), self.taps)

    @torch.no_grad()
    def set_linear(self, weights: Tensor, bias: Tensor) -> None:
        """Become one linear map. It needs no dilations, and a width of one unit per channel."""
        self.stem.load_state_dict({"weight": weights, "bias": bias})
        self.head.load_state_dict({"weight": torch.eye(len(bias)), "bias": torch.zeros_like(bias)})

    def steps(self, features: Tensor) -> Tensor:
        """(batch, step, input): what the first layer sees at every other frame."""
        return _context(features.mT, self.stem_frames, 1, stride=2)


class PublishedNetwork(nn.Module, Storable):
    """The network of Sivaraman et al. (2016): three tanh layers, then a Kalman smoother."""

    reach = 16 + 20
    taps: Tensor
    layers: Any

    def __init__(self, n_features: int, n_channels: int) -> None:
        super().__init__()
        sizes = (17 * n_features, 512, 512, 512)
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.head = nn.Linear(512, n_channels)
        self.register_buffer("taps", kalman_taps(0.1, 300, 0.25, 20), persistent=False)

    def kernel(self, features: Tensor) -> Kernel | None:
        return None

    def forward(self, features: Tensor, lengths: Tensor | None = None) -> Tensor:
        features = _held(features, lengths)
        lags = pad(features, (16, 16), mode="replicate").unfold(-1, 33, 1)[..., ::2]
        x = lags.transpose(1, 2).flatten(2)
        for layer in self.layers:
            x = affine(x, layer.weight, layer.bias).tanh_()
        return smooth(_held(4 * self.head(x).mT, lengths), self.taps)


def _zeroed(x: Tensor, lengths: Tensor | None) -> Tensor:
    """(batch, frame, feature), with zeros past each row's length."""
    if lengths is None:
        return x
    return x * (torch.arange(x.shape[1], device=x.device) < lengths[:, None])[..., None]


def _held(x: Tensor, lengths: Tensor | None) -> Tensor:
    """(batch, feature, frame), with each row's last frame repeated past its length."""
    if lengths is None:
        return x
    frames = torch.arange(x.shape[2], device=x.device).minimum(lengths[:, None] - 1)
    return x.take_along_dim(frames[:, None], dim=2)


def _context(x: Tensor, size: int, dilation: int, stride: int = 1, spare: int = 0) -> Tensor:
    """Set each frame of (batch, frame, feature) beside its neighbours, with zeros past the ends.

    It goes on for ``spare`` frames past the last.
    """
    reach, n_frames = dilation * (size // 2), x.shape[1] + spare
    zeros = x.new_zeros(len(x), reach + spare, x.shape[2])
    padded = torch.cat([zeros[:, :reach], x, zeros], dim=1)
    starts = range(0, 2 * reach + 1, dilation)
    return torch.cat([padded[:, start : start + n_frames : stride] for start in starts], dim=2)
