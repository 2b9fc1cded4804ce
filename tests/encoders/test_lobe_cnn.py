from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from torch.utils.data import DataLoader, TensorDataset

import planum
from benchmarks.lobe_cnn import table_2
from benchmarks.toy_studies import train
from planum.core.errors import PlanumError
from planum.core.inputs import Layout, VolumeLayout
from planum.encoders.lobe_cnn import LobeEncoder
from planum.encoders.voxels import VoxelPCA, minka_rank
from planum.training.trainers import Trainers

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def ball(shape, radius):
    offsets = np.indices(shape).T - (np.array(shape) - 1) / 2
    return (np.linalg.norm(offsets, axis=-1) <= radius).T


def layout_of(mask, affine=None):
    affine = np.diag([3.0, 3, 3, 1]) if affine is None else affine
    return VolumeLayout(shape=(-1, mask.sum()), mask=mask, affine=affine)


def fitted(make, layout, arrays, targets, device="cpu"):
    torch.manual_seed(0)
    encoder = train(make(layout, 2), arrays, targets, trainers=Trainers(accelerator=device))
    return encoder.requires_grad_(False)


def test_the_paper_preset_is_table_2_in_outputs_and_gradients():
    mask = ball((17, 12, 9), 5)
    torch.manual_seed(0)
    ours = planum.LobeCNN(mask, preset="paper", crop=False).eval().double()
    plain = table_2(mask.shape).eval().double()
    for a, b in zip(ours.parameters(), plain.parameters(), strict=True):
        a.data += 0.05 * torch.randn_like(a) * (a.ndim == 1)
        b.data.copy_(a.data)
    volumes = torch.randn(3, 1, *mask.shape, dtype=torch.float64)
    features = ours.network(volumes[:, 0, mask])
    expected = plain[:-1](volumes * torch.tensor(mask))
    torch.testing.assert_close(features, expected.float())
    (features.square().sum() + expected.square().sum()).backward()
    for a, b in zip(ours.network.parameters(), plain.parameters(), strict=False):
        torch.testing.assert_close(a.grad, b.grad, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("shape", [(9, 13, 12), (13, 13, 12)])
def test_reduced_precision_leaves_table_2_s_gradients_pointing_the_same_way(shape):
    model, gradients = planum.LobeCNN(np.ones(shape), preset="paper"), []
    for layer in model.network.dense[2::3]:
        layer.p = 0
    for reduced in (model.network.mixed_precision, False):
        torch.manual_seed(0)
        model.network.mixed_precision = reduced
        loss = model(torch.randn(8, *shape)).square().sum()
        parts = torch.autograd.grad(loss, list(model.network.convolutions.parameters()))
        gradients.append(torch.cat([part.flatten() for part in parts]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.95


@pytest.mark.parametrize("preset", ["multiscale", "compact", "paper"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 5), (9, 7, 1)])
def test_tiny_regions_and_single_slices_give_500_features(preset, shape):
    model = planum.LobeCNN(np.ones(shape), n_classes=3, preset=preset)
    model(torch.randn(1, *shape)).sum().backward()
    assert model.features(torch.randn(2, 1, *shape)).shape == (2, 500)


def test_a_plain_trainer_teaches_it_and_a_checkpoint_restores_it(tmp_path):
    torch.manual_seed(0)
    mask, targets = ball((10, 10, 10), 4), torch.arange(130) % 2
    volumes = 50 + torch.randn(130, 1, 10, 10, 10)
    volumes[targets == 1, :, 3:6, 3:6, 3:6] += 1.5
    volumes[:, 0, ~mask] = torch.nan
    loader = DataLoader(TensorDataset(volumes[:65], targets[:65]), batch_size=16, shuffle=True)
    model = planum.LobeCNN(mask, n_classes=2)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_epochs=6, accelerator="cpu", **quiet)
    trainer.fit(model, loader, loader)
    np.testing.assert_allclose(model.mean, volumes[:65, 0, mask].mean(0), rtol=1e-5)
    np.testing.assert_allclose(
        model.variance, volumes[:65, 0, mask].var(0, correction=0), rtol=1e-3
    )
    logits = model.eval()(volumes[65:])
    assert (logits.argmax(1) == targets[65:]).float().mean() > 0.9
    trainer.save_checkpoint(tmp_path / "cnn.ckpt")
    restored = planum.LobeCNN.load_from_checkpoint(tmp_path / "cnn.ckpt", weights_only=True)
    torch.testing.assert_close(restored.eval()(volumes[65:]), logits)
    with pytest.raises(PlanumError, match=r"mask's shape, \(10, 10, 10\)"):
        model(torch.zeros(2, 9, 10, 10))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("preset", ["multiscale", "compact"])
def test_saliency_peaks_at_the_planted_voxel_and_rows_are_pooled(device, preset):
    rng, layout, targets = (
        np.random.default_rng(0),
        layout_of(ball((8, 8, 8), 3)),
        np.arange(80) % 2,
    )
    arrays = [rng.normal(size=(1 + n % 3, layout.shape[1])).astype(np.float32) for n in range(80)]
    for array, target in zip(arrays, targets, strict=True):
        array[:, 40] += 2 * target
    make = partial(LobeEncoder, epochs=5, preset=preset)
    encoder = fitted(make, layout, arrays[:50], targets[:50], device)
    assert encoder.explain(arrays[50:], targets[50:])["voxels"].argmax() == 40
    expected = encoder.embed([frame[None] for frame in arrays[2]]).max(axis=0)
    if preset == "multiscale":
        expected = encoder.embed([arrays[2].mean(axis=0, keepdims=True)])[0]
    np.testing.assert_allclose(encoder.embed(arrays[:3])[2], expected, atol=1e-5)


@pytest.mark.parametrize(("n_classes", "side"), [(0, 8), (6, 8), (18, 4)])
def test_on_runs_it_cancels_shared_noise_nearly_as_a_ridge_does(n_classes, side):
    rng = np.random.default_rng(0)
    layout = replace(
        layout_of(np.ones((side,) * 3, bool), np.diag([15.0, 15, 15, 1])), z_scored=True
    )
    labels = np.arange(360) % n_classes if n_classes else rng.normal(size=360)
    wanted = np.eye(n_classes)[labels] if n_classes else labels[:, None]
    sources = np.column_stack([2 * wanted, rng.normal(size=(360, 20))])
    voxels = (sources @ rng.normal(size=(sources.shape[1], side**3))).astype(np.float32)
    arrays = list(voxels[:, None])
    torch.manual_seed(0)
    encoder = train(LobeEncoder(layout, wanted.shape[1], epochs=2), arrays[:180], labels[:180])
    scores = []
    for features in (voxels, encoder.requires_grad_(False).embed(arrays)):
        ridge = Ridge(alpha=0.3 * features.var(axis=0).sum()).fit(features[:180], wanted[:180])
        scores.append(ridge.score(features[180:], wanted[180:]))
    assert scores[1] > 0.97 * scores[0] > 0.8


def test_las_and_ras_copies_of_a_study_train_the_same_network():
    mask, targets = np.random.default_rng(0).random((7, 6, 5)) < 0.6, np.arange(8) % 2
    volumes = np.random.default_rng(1).normal(size=(8, 1, *mask.shape)).astype(np.float32)
    features = []
    for step in (1, -1):
        layout = layout_of(mask[::step], np.diag([3.0 * step, 3, 3, 1]))
        arrays = list(volumes[:, :, ::step][..., layout.mask])
        features.append(
            fitted(partial(LobeEncoder, epochs=2), layout, arrays, targets).embed(arrays)
        )
    np.testing.assert_allclose(*features, atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_minka_s_rank_is_scikit_learn_s(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, 14)) * np.exp(rng.normal(0, 0.35, 14))
    spectrum = PCA().fit(x).explained_variance_
    assert minka_rank(spectrum, 60) == PCA("mle").fit(x).n_components_


@pytest.mark.parametrize("pooling", ["max", "min", "mean"])
def test_pca_finds_the_planted_rank_with_more_voxels_than_scans(pooling):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 600)) + rng.normal(size=(40, 600))
    arrays = list(x.astype(np.float32).reshape(20, 2, 600))
    make = partial(VoxelPCA, pooling=pooling)
    encoder = fitted(make, Layout(shape=(-1, 600)), arrays, np.arange(20) % 2)
    expected = PCA(3, svd_solver="full").fit_transform(x).reshape(20, 2, 3)
    np.testing.assert_allclose(encoder.embed(arrays), getattr(expected, pooling)(axis=1), atol=1e-3)
