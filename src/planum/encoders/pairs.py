"""Convolutional networks on how each pair of channels correlates over lags."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.encoders.track_network import TrackNetwork, checked_dropout, pair_credit
from planum.functional.evidence import evidence
from planum.training.network import Recipe

RECIPE = Recipe(epochs=20, batch_size=32, learning_rate=0.01, patience=8)


class PairNetwork(TrackNetwork):
    """Attends to pairs of channels, and convolves along their lags.

    An example is ``(pair, scale, lag)``: the correlation of ``first[t]`` with ``second[t + lag]``,
    at lags either side of zero. A study has far more pairs than subjects, so a dense first layer
    would learn the subjects by heart. Attention therefore starts on the pairs that the training
    labels favour, and is learned from there.
    """

    pairs: Tensor
    lags: Tensor
    mean: Tensor
    scale: Tensor

    def build(self, lags: Tensor, dilations: Sequence[int], dropout: float) -> None:
        """Make the layers, given each position's lag in frames, ``(scale, lag)``."""
        if not all(isinstance(dilation, int) and dilation > 0 for dilation in dilations):
            raise PlanumError(f"dilations is {dilations}. List whole numbers, such as [1,3,7].")
        n_channels, width = len(self.layout.channels), self.readout.in_features
        self.register_buffer("pairs", torch.triu_indices(n_channels, n_channels), persistent=False)
        self.register_buffer("lags", lags, persistent=False)
        n_pairs, (n_scales, n_lags) = self.pairs.shape[1], lags.shape
        self.register_buffer("mean", torch.zeros(n_pairs, *lags.shape))
        self.register_buffer("scale", torch.ones(n_pairs, n_scales, 1))
        self.logits = nn.Parameter(torch.zeros(n_pairs))
        self.mixing = nn.Parameter(torch.randn(width, n_pairs, n_scales))
        self.convolutions = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding=dilation, dilation=dilation)
            for dilation in dilations
        )
        self.pooling = nn.Parameter(torch.zeros(width, n_lags))
        self.dropout = checked_dropout(dropout)

    def calibrate(self, examples: Tensor) -> None:
        self.mean = examples.mean(0)
        self.scale = examples.var(0).mean(-1, keepdim=True).sqrt().clamp_min(1e-3)

    def initialise(self, examples: Tensor, labels: Tensor, weights: Tensor, n_groups: int) -> None:
        strength = examples.square().mean(-1)
        support = [evidence(values, labels, weights, n_groups) for values in (examples, strength)]
        # Every two classes get an equal share, or the easiest contrast would take it all.
        self.logits.copy_(torch.logaddexp(*support).log_softmax(1).logsumexp(0))

    def hidden(self, examples: Tensor) -> Tensor:
        gates = (self.logits.softmax(0) / len(self.lags) + 1e-12).sqrt()
        x = (examples - self.mean) / self.scale
        x = (self.mixing * gates[:, None]).flatten(1) @ x.flatten(1, 2)
        for convolution in self.convolutions:
            x = x + convolution(nn.functional.gelu(x))
        return self.dropout((x * self.pooling).sum(-1) * 3 / x.shape[-1] ** 0.5)

    def explain(self, arrays: Iterable[np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
        credit = torch.zeros_like(self.mean)
        for examples, directions in self.labelled_batches(arrays, labels):
            credit += self.credit(examples, self.mean, directions)
        first, second = self.pairs[..., None, None]
        return pair_credit(credit, first, second, self.lags)


class LagCNN(PairNetwork):
    """A dilated CNN on the lag-correlation map, after Huang et al. (2020).

    Parameters
    ----------
    width
        Feature maps in each layer.
    dilations
        One residual convolution for each, in frames of lag.
    dropout
        The share of hidden units that are switched off at each step of training.
    """

    phrase = "a dilated convolutional network on the correlations"

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        *,
        width: int = 8,
        dilations: Sequence[int] = (1, 3, 7),
        dropout: float = 0.1,
        output: str = "scores",
        recipe: Recipe = RECIPE,
    ) -> None:
        super().__init__(layout, n_outputs, recipe, "lags", width, output)
        self.build(torch.arange(1 - layout.shape[-1], layout.shape[-1])[None], dilations, dropout)

    def examples(self, array: np.ndarray) -> Tensor:
        first, second = self.pairs.numpy(force=True)
        profiles = np.hstack([array[second, first, :0:-1], array[first, second]])
        return torch.from_numpy(profiles).float()[None, :, None]


class MatrixCNN(PairNetwork):
    """A CNN on the correlation matrices at several delay scales.

    Each pair's block is constant along its diagonals but for edge effects, so the first layer is
    fixed: it averages them. The scales are then input maps of the convolutions.

    Parameters
    ----------
    width
        Feature maps in each layer.
    dilations
        One residual convolution for each, in diagonals.
    dropout
        The share of hidden units that are switched off at each step of training.
    """

    phrase = "a convolutional network on the matrices"

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        *,
        width: int = 8,
        dilations: Sequence[int] = (1, 2),
        dropout: float = 0.1,
        output: str = "scores",
        recipe: Recipe = RECIPE,
    ) -> None:
        super().__init__(layout, n_outputs, recipe, "matrices", width, output)
        copies = torch.arange(self.layout.n_delays)
        steps = torch.arange(1 - len(copies), len(copies))
        self.build(torch.tensor(self.layout.delays_frames)[:, None] * steps, dilations, dropout)
        diagonals = ((copies - copies[:, None]).view(-1, 1) == steps).float()
        self._averages = diagonals / diagonals.sum(0)

    def examples(self, array: np.ndarray) -> Tensor:
        (first, second), size = self.pairs.numpy(force=True), len(self.layout.channels)
        blocks = array.reshape(len(array), size, self.layout.n_delays, size, -1)[
            :, first, :, second
        ]
        return torch.from_numpy(blocks).float().flatten(2)[None] @ self._averages
