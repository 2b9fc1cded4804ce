"""The linear inverter, solved in closed form."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from planum.inversion.inverter import SpeechInverter
from planum.inversion.networks import TractNetwork


def ridge_inverter(
    front_end: partial,
    channels: Sequence[str],
    utterances: Iterable[tuple[Tensor, np.ndarray]],
    penalty: float = 0.3,
    stem_frames: int | None = None,
) -> SpeechInverter:
    """Regress (channel, frame) targets on (feature, frame), with each utterance's mean removed.

    By default it sees as many frames as fit in about 700 inputs. ``penalty`` is relative to an
    input's mean variance.
    """
    context = stem_frames or 2 * min(350 // front_end().n_features, 10) + 1
    network = partial(TractNetwork, width=len(channels), dilations=(), stem_frames=context)
    inverter = SpeechInverter(front_end, network, channels).eval()
    n_inputs = inverter.network.stem.in_features
    gram = torch.zeros(n_inputs, n_inputs, dtype=torch.float64)
    cross = torch.zeros(n_inputs, len(channels), dtype=torch.float64)
    for features, tracks in utterances:
        x, y = inverter.network.steps(features[None])[0], torch.tensor(tracks[:, ::2].T).float()
        x, y = x[: len(y)], y[: len(x)]
        gram += x.T @ x
        cross += x.T @ (y - y.nanmean(0)).nan_to_num()
    gram.diagonal().add_(penalty * gram.diagonal().mean())
    inverter.network.set_linear(torch.linalg.solve(gram, cross).T, torch.zeros(len(channels)))
    return inverter
