"""Networks that learn through the eigenspectrum, and if asked through the inverter before it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.encoders.track_network import TrackNetwork, pair_credit
from planum.functional.evidence import evidence
from planum.functional.tdec import Delays, correlation, eigenspectrum
from planum.inversion.inverter import InverterChoice
from planum.nn.tdec import BandMeans, log_spectrum
from planum.training.network import Recipe

RECIPE = Recipe(epochs=10, batch_size=16, learning_rate=0.05, patience=4)
#: Narrow at both ends of the spectrum, where coupling and smoothness show.
BANDS = ((0, 0), (0.01, 0.03), (0.04, 0.08), (0.09, 0.5), (0.5, 0.91), (0.92, 0.96), (0.97, 1))
_SHIPPED = InverterChoice()


class SpectrumLearner(TrackNetwork):
    """A linear readout of log band means, from a spectrum that a subclass shapes.

    Where the view hands over the inverter's input in place of tracks, a copy of the inverter
    comes first, and is trained too.
    """

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        n_delays: int,
        inverter: InverterChoice,
        inverter_learning_rate: float,
        output: str,
        recipe: Recipe,
    ) -> None:
        super().__init__(layout, n_outputs, recipe, "windows", len(BANDS), output)
        if layout.shape[-1] < 0 or recipe.batch_size < 3:
            raise PlanumError(
                f"{type(self).__name__} needs windows of one length, and batches of 3 or more. "
                "Set data.whole_turns=false, and check the recipe's batch_size."
            )
        self.delays = Delays(self.layout.delays_frames[0], n_delays)
        self.bands = BandMeans(BANDS)
        self.norm = nn.BatchNorm1d(len(BANDS), affine=False, momentum=0.3)
        nn.init.zeros_(self.readout.weight)
        nn.init.zeros_(self.readout.bias)
        self.inverter_learning_rate = inverter_learning_rate
        self.inverter = inverter.load() if layout.shape[1] != len(layout.channels) else None
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0  # The inverter's would add noise, which the spectrum measures.

    def spectrum(self, examples: Tensor) -> Tensor:
        raise NotImplementedError

    def hidden(self, examples: Tensor) -> Tensor:
        # The floor keeps the gradient of the smallest eigenvalues from drowning the rest.
        return self.norm(log_spectrum(self.bands(self.spectrum(examples)), floor=0.05))

    def tracks(self, windows: Tensor) -> Tensor:
        """``(example, window, channel, time)``, inverted if they are the inverter's input."""
        if self.inverter is None:
            return windows
        rows = [self.inverter.channels.index(name) for name in self.layout.channels]
        return self.inverter(windows.flatten(0, 1))[:, rows].unflatten(0, windows.shape[:2])

    def matrices(self, examples: Tensor) -> Tensor:
        return correlation(self.tracks(examples), self.delays)

    def support(self, examples: Tensor, labels: Tensor, weights: Tensor, n_groups: int) -> Tensor:
        """How much the labels favour each channel's correlations, in standard deviations."""
        matrices = torch.cat([self.matrices(batch) for batch in examples.split(16)])
        by_channel = matrices.view(len(matrices), len(self.layout.channels), -1)
        ratios = evidence(by_channel, labels, weights, n_groups)
        return nn.functional.layer_norm(ratios, ratios.shape[1:]).amax(0)

    def parameter_groups(self) -> list[dict[str, Any]]:
        own = [w for name, w in self.named_parameters() if not name.startswith("inverter.")]
        if self.inverter is None:
            return [{"params": own}]
        slow = {"lr": self.inverter_learning_rate, "weight_decay": 0}
        return [{"params": own}, {"params": list(self.inverter.parameters()), **slow}]


class ChannelAttention(SpectrumLearner):
    """Learns which channels the eigenspectrum should listen to.

    A correlation ignores a channel's gain, so attention acts on the matrix: it becomes
    ``I + A (R - I) A``, as if each neglected channel had been drowned in white noise.

    Parameters
    ----------
    n_delays
        Copies of each channel, at the view's delay. The cost of a step grows with its cube.
    inverter, inverter_learning_rate
        Used where the view has ``through_inverter``, and must be the view's inverter.
    """

    phrase = "attention over channels, learned through the eigenspectrum"
    mean: Tensor

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        *,
        n_delays: int = 5,
        inverter: InverterChoice = _SHIPPED,
        inverter_learning_rate: float = 1e-4,
        output: str = "scores",
        recipe: Recipe = RECIPE,
    ) -> None:
        super().__init__(
            layout, n_outputs, n_delays, inverter, inverter_learning_rate, output, recipe
        )
        self.logits = nn.Parameter(torch.zeros(len(layout.channels)))
        rows = self.delays.rows(len(layout.channels))
        self.register_buffer("mean", torch.zeros(rows, rows))

    def examples(self, array: np.ndarray) -> Tensor:
        """The matrix where nothing before it learns, so that it is computed once."""
        windows = super().examples(array)
        return windows if self.inverter else correlation(windows, self.delays)

    def matrices(self, examples: Tensor) -> Tensor:
        return examples if examples.ndim == 3 else super().matrices(examples)

    def calibrate(self, examples: Tensor) -> None:
        self.mean = torch.cat([self.matrices(batch) for batch in examples.split(16)]).mean(0)

    def initialise(self, examples: Tensor, labels: Tensor, weights: Tensor, n_groups: int) -> None:
        self.logits.copy_(2 * self.support(examples, labels, weights, n_groups))

    def spectrum(self, examples: Tensor) -> Tensor:
        gates = ((self.logits - self.logits.max()) / 2).exp()
        gates = gates.repeat_interleave(self.delays.n_delays)
        identity = torch.eye(len(gates), device=self.device)
        attended = identity + (self.matrices(examples) - identity) * gates * gates[:, None]
        return torch.linalg.eigvalsh(attended).flip(-1)

    def explain(self, arrays: Iterable[np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
        credit = torch.zeros_like(self.mean)
        for examples, directions in self.labelled_batches(arrays, labels):
            credit += self.credit(self.matrices(examples), self.mean, directions)
        rows = torch.arange(len(credit), device=self.device)
        channels, copies = rows // self.delays.n_delays, rows % self.delays.n_delays
        lags = (copies - copies[:, None]) * self.delays.delay
        attention = self.logits.softmax(0).numpy(force=True) * len(labels)
        return {"attention": attention, **pair_credit(credit, channels[:, None], channels, lags)}


class ChannelMixing(SpectrumLearner):
    """Learns a few weighted sums of the standardised channels, and takes their eigenspectrum.

    Parameters
    ----------
    n_mixtures
        How many sums. Each starts as one of the channels that the training labels favour.
    n_delays, inverter, inverter_learning_rate
        As in `ChannelAttention`.
    """

    phrase = "sums of channels, learned through the eigenspectrum"

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        *,
        n_mixtures: int = 3,
        n_delays: int = 8,
        inverter: InverterChoice = _SHIPPED,
        inverter_learning_rate: float = 1e-4,
        output: str = "scores",
        recipe: Recipe = RECIPE,
    ) -> None:
        super().__init__(
            layout, n_outputs, n_delays, inverter, inverter_learning_rate, output, recipe
        )
        if not (isinstance(n_mixtures, int) and n_mixtures > 0):
            raise PlanumError(f"n_mixtures is {n_mixtures}. Use a whole number, 1 or more.")
        n_channels = len(layout.channels)
        self.mixing = nn.Parameter(torch.eye(min(n_mixtures, n_channels), n_channels))

    def initialise(self, examples: Tensor, labels: Tensor, weights: Tensor, n_groups: int) -> None:
        best = self.support(examples, labels, weights, n_groups).topk(len(self.mixing)).indices
        # A large start makes the optimiser's steps small beside it, so that the sums drift slowly.
        self.mixing.copy_(10 * torch.eye(len(self.layout.channels))[best])

    def spectrum(self, examples: Tensor) -> Tensor:
        x = self.tracks(examples)
        x = x - x.mean(-1, keepdim=True)
        x = x * (x.square().mean((1, 3), keepdim=True) + 1e-12).rsqrt()
        return eigenspectrum(self.mixing @ x, self.delays)

    def explain(self, arrays: Iterable[np.ndarray], labels: np.ndarray) -> dict[str, np.ndarray]:
        shares = nn.functional.normalize(self.mixing).square().mean(0)
        return {"attention": shares.numpy(force=True) * len(labels)}
