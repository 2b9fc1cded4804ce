"""3-D convolutional networks over one region of the brain.

Each maps ``(scan, voxel)`` to 500 features, where a scan's voxels are ``volume[mask]``.
"""

import math
from contextlib import nullcontext
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import convert_conv3d_weight_memory_format

from planum.nn.precision import has_bfloat16

N_FEATURES = 500


class CompactNetwork(nn.Module):
    """A network for a few hundred scans, which Table 2's twelve million weights would memorise.

    Two convolutions find local patterns. Brains are aligned, so place matters: each voxel, and
    each pattern at each place, has weights of its own into a narrow layer. Those are made as
    zeros, so that no random initial weights remain after training.

    Parameters
    ----------
    pool
        Voxels are averaged in blocks of this size before the convolutions.
    n_scales
        A scan holds this many copies of its voxels, one after another, each smoothed more. The
        convolutions read the first.
    """

    places: Tensor
    sites: Tensor

    def __init__(self, mask: Tensor, pool: tuple[int, ...], n_scales: int = 1) -> None:
        super().__init__()
        channels, width = 8, 16
        self.shape = tuple(mask.shape)
        self.register_buffer("places", mask.flatten().nonzero()[:, 0], persistent=False)
        pool = tuple(map(min, pool, mask.shape))
        self.convolutions = nn.Sequential(
            nn.AvgPool3d(pool, ceil_mode=True),  # type: ignore[arg-type]
            nn.Conv3d(1, channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv3d(channels, channels, 3, padding=1),
            nn.ReLU(),
        )
        convert_conv3d_weight_memory_format(self.convolutions, torch.channels_last_3d)
        reach = [2 * size for size in pool]
        sites = F.max_pool3d(mask[None].float(), reach, ceil_mode=True).flatten().nonzero()[:, 0]
        self.register_buffer("sites", sites, persistent=False)
        self.norm = nn.BatchNorm1d(len(sites) * channels, eps=1e-3, affine=False)
        self.voxel_weights = nn.Parameter(torch.zeros(n_scales * len(self.places), width))
        self.pattern_weights = nn.Parameter(torch.zeros(len(sites) * channels, width))
        self.dense = nn.Linear(width, N_FEATURES)
        nn.init.kaiming_normal_(self.dense.weight)

    def forward(self, voxels: Tensor) -> Tensor:
        voxels = bounded(voxels)
        volumes = voxels.new_zeros(len(voxels), math.prod(self.shape))
        finest = voxels[:, : len(self.places)]
        volumes = volumes.index_copy_(1, self.places, finest).view(-1, 1, *self.shape)
        patterns = self.convolutions(volumes).flatten(2).transpose(1, 2)
        patterns = patterns.index_select(1, self.sites).flatten(1)
        self.norm.training = self.training and len(voxels) > 1
        direct = voxels @ self.voxel_weights / math.sqrt(voxels.shape[1])
        local = self.norm(patterns) @ self.pattern_weights / math.sqrt(patterns.shape[1])
        return F.relu(self.dense(direct + local / 2))


class PaperNetwork(nn.Module):
    """Table 2 of Wu et al. (2017), up to its 500 features. An axis of one voxel is not pooled.

    It trains in bfloat16 where the processor has instructions for that, and scores in float32.
    The paper does not state its starting weights. These are Glorot's.
    """

    def __init__(self, mask: Tensor) -> None:
        super().__init__()
        self.first = PooledConvolution(mask, 16)
        shape = self.first.shape
        # oneDNN's bfloat16 convolution goes wrong on a volume two voxels deep (torch 2.14).
        self.mixed_precision = min(_pooled(shape)) > 2
        layers: list[nn.Module] = [nn.ReLU()]
        for n_in, n_out, pooled in ((16, 32, True), (32, 64, False), (64, 64, True)):
            layers.append(nn.Conv3d(n_in, n_out, 3, padding=1))
            if pooled:  # Pooling commutes with ReLU, which then has an eighth of the work.
                layers.append(nn.MaxPool3d(_window(shape)))
                shape = _pooled(shape)
            layers.append(nn.ReLU())
        self.convolutions = nn.Sequential(*layers)
        convert_conv3d_weight_memory_format(self.convolutions, torch.channels_last_3d)
        layers = []
        for n_in, n_out in ((64 * math.prod(shape), 2000), (2000, 1000), (1000, N_FEATURES)):
            layers += [nn.Linear(n_in, n_out), nn.ReLU(), nn.Dropout(0.25)]
        self.dense = nn.Sequential(*layers)
        for layer in self.modules():
            if isinstance(layer, nn.Conv3d | nn.Linear) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, voxels: Tensor) -> Tensor:
        device = voxels.device.type
        reduced = self.training and self.mixed_precision and has_bfloat16(device)
        with torch.autocast(device, torch.bfloat16) if reduced else nullcontext():
            return self.dense(self.convolutions(self.first(voxels)).flatten(1)).float()


class PooledConvolution(nn.Module):
    """A padded 3 x 3 x 3 convolution of a masked volume, and 2 x 2 x 2 max pooling, in one step.

    A pooled value depends on a 4 x 4 x 4 patch. Only the patches that touch the mask are
    computed, by one matrix product, and every other value is the bias. The full-size feature
    maps, which take nearly half of the plain network's time, are never formed.
    """

    cells: Tensor
    patches: Tensor

    def __init__(self, mask: Tensor, channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv3d(1, channels, 3, padding=1)
        self.window, self.shape = _window(mask.shape), _pooled(mask.shape)
        numbers = F.pad(mask.flatten().cumsum(0).view_as(mask) * mask, [1] * 6)  # 0 is outside.
        for axis, size in enumerate(self.window):
            numbers = numbers.unfold(axis, size + 2, size)
        patches = numbers.flatten(3).flatten(0, 2)
        self.register_buffer("cells", patches.any(1).nonzero()[:, 0], persistent=False)
        self.register_buffer("patches", patches[self.cells].flatten(), persistent=False)

    def forward(self, voxels: Tensor) -> Tensor:
        weight, bias = self.convolution.weight, self.convolution.bias
        assert bias is not None
        a, b, c = self.window
        shifted = [
            F.pad(weight, (k, c - 1 - k, j, b - 1 - j, i, a - 1 - i)).flatten(1)
            for i, j, k in product(range(a), range(b), range(c))
        ]
        n_scans, channels = len(voxels), len(weight)
        patches = F.pad(voxels, (1, 0)).index_select(1, self.patches)
        responses = F.linear(patches.view(n_scans, len(self.cells), -1), torch.cat(shifted))
        responses = responses.view(n_scans, -1, len(shifted), channels).permute(0, 3, 1, 2)
        pooled = F.max_pool2d(responses, (1, len(shifted)))[..., 0].transpose(1, 2)
        whole = pooled.new_zeros(n_scans, math.prod(self.shape), channels)
        whole = whole.index_copy_(1, self.cells, pooled) + bias.to(pooled.dtype)
        return whole.view(n_scans, *self.shape, channels).permute(0, 4, 1, 2, 3)


def bounded(voxels: Tensor) -> Tensor:
    """Standardised voxels, with the influence of an outlying one limited."""
    return 2 * torch.tanh(voxels / 2)


def _window(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(min(2, size) for size in shape)


def _pooled(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(max(1, size // 2) for size in shape)
