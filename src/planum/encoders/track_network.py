"""What the neural heads on multichannel tracks share, and the simplest of them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from planum.core.errors import PlanumError
from planum.core.inputs import Layout, TrackLayout
from planum.nn.tdec import log_spectrum
from planum.training.datamodule import StudyDataModule
from planum.training.network import Network, Recipe

RECIPE = Recipe(epochs=30, batch_size=32, learning_rate=0.003, patience=8)


class TrackNetwork(Network):
    """A network with one example per row. A subclass gives `hidden`, its last hidden layer.

    Parameters
    ----------
    form
        The form of `TrackLayout` that it reads.
    width
        The size of the last hidden layer.
    output
        What the head after it receives: "scores", or that layer as an "embedding".
    recipe
        The epochs, learning rate and early stopping of its training.
    """

    layout: TrackLayout
    target_mean: Tensor

    def __init__(
        self, layout: Layout, n_outputs: int, recipe: Recipe, form: str, width: int, output: str
    ) -> None:
        name = type(self).__name__
        if not isinstance(layout, TrackLayout) or layout.form != form:
            raise PlanumError(f"{name} reads a track's {form}. Set features.form={form}.")
        if output not in ("scores", "embedding"):
            raise PlanumError(f"{name}'s output is {output!r}. Choose scores or embedding.")
        if not (isinstance(width, int) and 0 < width <= 4096):
            raise PlanumError(f"{name}'s width is {width}. Use a whole number from 1 to 4096.")
        super().__init__(layout, n_outputs, recipe)
        self.output, self.readout = output, nn.Linear(width, n_outputs)
        self.register_buffer("target_mean", torch.zeros(()))

    def hidden(self, examples: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, examples: Tensor) -> Tensor:
        return self.readout(self.hidden(examples))

    def start(self, data: StudyDataModule) -> None:
        self.target_mean.fill_(data.labels.mean())
        super().start(data)

    def embed(self, batch: Sequence[np.ndarray]) -> np.ndarray:
        method = self if self.output == "scores" else self.hidden
        return method(self._stacked(batch)).numpy(force=True)

    def labelled_batches(
        self, arrays: Iterable[np.ndarray], labels: np.ndarray
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Examples, each with the direction in which its outputs are more right."""
        truth, arrays = torch.tensor(labels, device=self.device), iter(arrays)
        if self.n_outputs > 1:
            directions = one_hot(truth.long(), self.n_outputs) - 1 / self.n_outputs
        else:
            directions = (truth - self.target_mean).float()[:, None]
        for part in directions.split(self.recipe.batch_size):
            yield self._stacked(list(islice(arrays, len(part)))), part

    @torch.enable_grad()
    def credit(self, examples: Tensor, mean: Tensor, directions: Tensor) -> Tensor:
        """Each input's departure from its mean, times its pull toward the truth; summed."""
        examples = examples.detach().requires_grad_()
        (slope,) = torch.autograd.grad(self(examples), examples, directions)
        return (slope * (examples.detach() - mean)).sum(0)

    def _stacked(self, batch: Sequence[np.ndarray]) -> Tensor:
        return torch.cat([self.examples(array) for array in batch]).to(self.device)


def pair_credit(
    credit: Tensor, first: Tensor, second: Tensor, lags: Tensor
) -> dict[str, np.ndarray]:
    """Gather the credit of ``first[t]`` correlating with ``second[t + lag]``, for `explain`."""
    n_channels, ahead = int(second.max()) + 1, lags >= 0
    pairs = credit.new_zeros(n_channels, n_channels, int(lags.max()) + 1)
    places = first.where(ahead, second), second.where(ahead, first), lags.abs()
    pairs.index_put_(places, credit, accumulate=True)
    channels = (pairs.sum((1, 2)) + pairs.sum((0, 2))) / 2
    return {"pairs": pairs.numpy(force=True), "channels": channels.numpy(force=True)}


def checked_dropout(share: float) -> nn.Dropout:
    if not 0 <= share < 1:
        raise PlanumError(f"dropout is {share}. Use a share from 0 to under 1.")
    return nn.Dropout(share)


class SpectrumMLP(TrackNetwork):
    """One hidden layer on the standardised log spectrum, at every delay scale.

    Parameters
    ----------
    dropout
        The share of hidden units that are switched off at each step of training.
    """

    phrase = "a multilayer perceptron on the log spectrum"
    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        layout: Layout,
        n_outputs: int,
        *,
        width: int = 32,
        dropout: float = 0.3,
        output: str = "scores",
        recipe: Recipe = RECIPE,
    ) -> None:
        super().__init__(layout, n_outputs, recipe, "spectra", width, output)
        size = int(np.prod(layout.shape))
        self.layers = nn.Sequential(nn.Linear(size, width), nn.GELU(), checked_dropout(dropout))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def examples(self, array: np.ndarray) -> Tensor:
        return log_spectrum(torch.tensor(array)).float().view(1, -1)

    def calibrate(self, examples: Tensor) -> None:
        self.mean, self.scale = examples.mean(0), examples.std(0).clamp_min(1e-3)

    def hidden(self, examples: Tensor) -> Tensor:
        return self.layers((examples - self.mean) / self.scale)
