"""Training speed on the temporal lobe, against Table 2 in plain float32 PyTorch.

Each is timed for whole steps (forward, backward and optimiser) on batches of 32 random scans.
planum's steps run under its Lightning Trainer, with the default network's augmentation. The
mask is AAL's where PLANUM_DATA holds it, and otherwise two slabs of about its size.
"""

import math
import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from benchmarks.data import DATA
from benchmarks.timing import CORES, print_table, race, threads
from planum.encoders.lobe_cnn import LobeCNN
from planum.io.atlas import read_atlas
from planum.io.images import Grid
from planum.nn.precision import has_bfloat16
from planum.training.trainers import Trainers

ATLAS = DATA / "aal" / "aal.nii.gz"
GRID = Grid((61, 73, 61), np.array([[-3, 0, 0, 90], [0, 3, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]]))
BATCH = 32
Job = tuple[Callable[[], object], int]


def table_2(shape: tuple[int, ...], n_classes: int = 4) -> nn.Sequential:
    """The paper's network, layer by layer."""
    layers: list[nn.Module] = []
    for n_in, n_out, pooled in ((1, 16, True), (16, 32, True), (32, 64, False), (64, 64, True)):
        layers += [nn.Conv3d(n_in, n_out, 3, padding=1), nn.ReLU(), *[nn.MaxPool3d(2)] * pooled]
    layers.append(nn.Flatten())
    for n_in, n_out in ((64 * math.prod(n // 8 for n in shape), 2000), (2000, 1000), (1000, 500)):
        layers += [nn.Linear(n_in, n_out), nn.ReLU(), nn.Dropout(0.25)]
    return nn.Sequential(*layers, nn.Linear(500, n_classes))


def plain(mask: np.ndarray, n_steps: int) -> Job:
    network = table_2(mask.shape)
    optimiser = torch.optim.SGD(network.parameters(), 1e-4, weight_decay=1e-6)
    volumes = torch.randn(BATCH, 1, *mask.shape) * torch.tensor(mask)

    def train() -> None:
        for _ in range(n_steps):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(volumes), torch.arange(BATCH) % 4).backward()
            optimiser.step()

    return train, n_steps * BATCH


def ours(mask: np.ndarray, n_steps: int, preset: str, bfloat16: bool = True) -> Job:
    model = LobeCNN(mask, preset=preset)
    model.network.mixed_precision = bfloat16
    batches = [(torch.randn(BATCH, int(mask.sum())), torch.arange(BATCH) % 4)] * n_steps
    loader = torch.utils.data.DataLoader(batches, batch_size=None)
    return lambda: Trainers().make(1).fit(model, loader), n_steps * BATCH


def temporal_lobe() -> np.ndarray:
    if ATLAS.exists():
        return read_atlas(ATLAS).mask("temporal", GRID)
    mask = np.zeros(GRID.shape, bool)
    mask[[*range(6, 11), *range(49, 55)], 16:52, 8:32] = True
    return mask


def main() -> None:
    warnings.filterwarnings("ignore", ".*no `val_dataloader`")
    mask = temporal_lobe()
    box = mask[tuple(slice(at.min(), at.max() + 1) for at in mask.nonzero())]
    jobs = {
        "plain, whole grid": plain(mask, 1),
        "plain, cropped": plain(box, 2),
        "planum, Table 2 in float32": ours(mask, 4, "paper", bfloat16=False),
        "planum, Table 2": ours(mask, 8, "paper"),
        "planum, default": ours(mask, 30, "compact"),
    }
    with threads(CORES):
        seconds = race({name: job for name, (job, _) in jobs.items()}, repeats=2)
    rates = {name: jobs[name][1] / seconds[name] for name in jobs}
    print(f"{mask.sum():,} voxels in {box.shape}; {CORES} threads; bfloat16: {has_bfloat16('cpu')}")
    print_table(
        (
            {
                "network": name,
                "volumes/s": rate,
                "x whole grid": rate / rates["plain, whole grid"],
                "x cropped": rate / rates["plain, cropped"],
            }
            for name, rate in rates.items()
        ),
        digits=1,
    )


if __name__ == "__main__":
    main()
