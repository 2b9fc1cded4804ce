import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import planum
from planum.core.errors import PlanumError
from planum.functional.tdec import Delays, eigenspectra, portable


def reference_matrix(track, delay, n_delays):
    """Stack the copies of (window, channel, time), centre each in extended precision, correlate."""
    track = np.asarray(track, dtype=np.longdouble).reshape(-1, *track.shape[-2:])
    frames = track.shape[-1] - (n_delays - 1) * delay
    parts = []
    for window in track:
        copies = np.array([c[d * delay :][:frames] for c in window for d in range(n_delays)])
        centred = copies - copies.mean(1, keepdims=True)
        parts.append(centred * (np.ptp(copies, axis=1, keepdims=True) > 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.nan_to_num(np.atleast_2d(np.corrcoef(np.hstack(parts).astype(float))))
    np.fill_diagonal(matrix, 1)
    return matrix


def reference_spectrum(track, delay, n_delays):
    return np.linalg.eigvalsh(reference_matrix(track, delay, n_delays))[::-1]


def walks(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape).cumsum(-1))


def by_layer(x, delay, n_delays, lengths=None):
    return planum.TDECEigenspectrum(delay, n_delays)(x, lengths)


def by_portable_path(x, delay, n_delays, lengths=None):
    delays = Delays(delay, n_delays)
    return portable.eigenspectrum(*delays.check(x, lengths), delays)


def by_cuda(x, delay, n_delays, lengths=None):
    return by_layer(x.cuda(), delay, n_delays, lengths).cpu()


every_path = pytest.mark.parametrize(
    "spectrum", [by_layer, by_portable_path, pytest.param(by_cuda, marks=pytest.mark.cuda)]
)


@every_path
@pytest.mark.parametrize(
    ("channels", "time", "delay"), [(6, 500, 7), (6, 150, 7), (17, 140, 3), (17, 1700, 3)]
)
def test_eigenvalues_match_numpy_at_the_papers_sizes(spectrum, channels, time, delay):
    x = walks(2, channels, time)
    expected = [reference_spectrum(track, delay, 15) for track in x.numpy()]
    np.testing.assert_allclose(spectrum(x, delay, 15), expected, rtol=0, atol=1e-9)


@every_path
@given(
    st.integers(1, 5), st.integers(1, 4), st.integers(1, 6), st.integers(1, 3), st.integers(0, 99)
)
def test_ragged_pooled_tracks_match_numpy_whatever_the_padding(
    spectrum, channels, delay, n_delays, windows, seed
):
    span = delay * (n_delays - 1)
    lengths = span + np.array([2, 3, span + 2, max(span, 2), max(span + 1, 2), 60])
    x = walks(len(lengths), windows, channels, span + 60, seed=seed)
    for track, length in zip(x, lengths, strict=True):
        track[..., length:] = torch.nan
    tracks = [track[..., :length] for track, length in zip(x.numpy(), lengths, strict=True)]
    np.testing.assert_allclose(
        spectrum(x, delay, n_delays, lengths),
        [reference_spectrum(track, delay, n_delays) for track in tracks],
        rtol=0,
        atol=1e-9,
    )
    np.testing.assert_allclose(
        planum.TDECCorrelation(delay, n_delays)(x, lengths),
        [reference_matrix(track, delay, n_delays) for track in tracks],
        rtol=0,
        atol=1e-12,
    )


@given(
    st.integers(1, 7),
    st.lists(st.integers(1, 9), min_size=1, max_size=4),
    st.integers(1, 6),
    st.integers(1, 3),
    st.sampled_from([2, 9, 30, 75, 1100]),
)
def test_several_delays_at_once_match_numpy(channels, delays, n_delays, windows, spare):
    x = walks(2, windows, channels, max(delays) * (n_delays - 1) + spare, seed=spare)
    expected = [[reference_spectrum(track, d, n_delays) for d in delays] for track in x.numpy()]
    np.testing.assert_allclose(eigenspectra(x, delays, n_delays), expected, rtol=0, atol=1e-9)


@every_path
@pytest.mark.parametrize("time", [30, 45, 52, 30000])
def test_offsets_scales_and_spikes_at_the_edge_cost_no_accuracy(spectrum, time):
    x = walks(1, 4, time)
    x[0, 0] += 1e9
    x[0, 1] *= 1e-12
    x[0, 1, 25] = 1
    x[0, 2, 0] = 1e9
    x[0, 3, -1] = -1e9
    expected = reference_spectrum(x[0].numpy(), 5, 6)
    np.testing.assert_allclose(spectrum(x, 5, 6)[0], expected, rtol=0, atol=1e-9)


@every_path
@pytest.mark.parametrize("time", [16, 24, 200])
def test_constant_copies_give_eigenvalues_of_one_and_no_gradient(spectrum, time):
    x = walks(2, 4, time)
    x[0, 0] = 0.3
    x[0, 1, 2:] = 0.7
    x[1] = 0.1
    values = spectrum(x.requires_grad_(), 3, 5)
    (values * torch.linspace(2, 1, 20)).sum().backward()
    expected = [reference_spectrum(x[0].detach().numpy(), 3, 5), np.ones(20)]
    for result in (values.detach(), spectrum(x.detach(), 3, 5)):
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-9)
    assert x.grad.isfinite().all()
    assert x.grad[0, 2].any() and not x.grad[0, 0].any() and not x.grad[1].any()


@every_path
def test_duplicate_and_periodic_channels_give_finite_values_and_gradients(spectrum):
    wave = torch.sin(torch.arange(400, dtype=torch.float64) * torch.pi / 7)
    x = torch.stack([wave, wave, -2 * wave])[None].requires_grad_()
    values = spectrum(x, 7, 15)
    (values + 1e-6).log().sum().backward()
    for result in (values.detach(), spectrum(x.detach(), 7, 15)):
        np.testing.assert_allclose(result[0], [45] + [0] * 44, atol=1e-9)
        assert result.min() >= 0
    assert x.grad.isfinite().all()


@every_path
@pytest.mark.parametrize("windows", [1, 2])
def test_gradcheck_passes_on_short_and_long_tracks(spectrum, windows):
    x = walks(4, windows, 2, 24).requires_grad_()
    lengths = torch.tensor([24, 19, 17, 12])
    assert torch.autograd.gradcheck(lambda x: spectrum(x, 3, 4, lengths), x, fast_mode=True)


@every_path
def test_gradient_matches_dense_autograd(spectrum):
    x = walks(3, 2, 5, 300).requires_grad_()
    weights = walks(3, 75, seed=1)
    copies = x.unfold(-1, 300 - 14 * 3, 3).flatten(2, 3)
    copies = (copies - copies.mean(-1, keepdim=True)).transpose(1, 2).flatten(2)
    dense = torch.stack([torch.linalg.eigvalsh(torch.corrcoef(c)).flip(0) for c in copies])
    torch.testing.assert_close(
        torch.autograd.grad(spectrum(x, 3, 15), x, weights),
        torch.autograd.grad(dense, x, weights),
        rtol=0,
        atol=1e-9,
    )


def repeated_eigenvalues(kind):
    x, time = walks(8, 6, 400), torch.arange(400.0, dtype=torch.float64)
    if kind == "too few frames":
        return x[..., :120]
    if kind == "lone spikes":
        x[:, :3] = torch.eye(400)[[150, 200, 250]]
    if kind == "sine and cosine":
        x[:, 0], x[:, 1] = (time * 2 * torch.pi / 151).sin(), (time * 2 * torch.pi / 151).cos()
    if kind == "smooth":
        x = x.cumsum(-1).cumsum(-1).cumsum(-1)
    return x


@every_path
@pytest.mark.parametrize("kind", ["too few frames", "lone spikes", "sine and cosine", "smooth"])
def test_repeated_eigenvalues_give_the_gradient_of_the_log_determinant(spectrum, kind):
    x, ridge = repeated_eigenvalues(kind).requires_grad_(), 1e-3 * torch.eye(90).double()
    copies = x.unfold(-1, x.shape[-1] - 14 * 7, 7).flatten(1, 2)
    determinants = sum((torch.corrcoef(track) + ridge).logdet() for track in copies)
    (expected,) = torch.autograd.grad(determinants, x)
    (found,) = torch.autograd.grad((spectrum(x, 7, 15) + ridge[0, 0]).log().sum(), x)
    assert (found - expected).norm() < 1e-6 * expected.norm()


def test_a_spectrum_depends_on_neither_the_batch_nor_the_threads():
    x, before = walks(19, 3, 200), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        together = by_layer(x, 3, 15)
    finally:
        torch.set_num_threads(before)
    assert torch.equal(together, torch.cat([by_layer(track[None], 3, 15) for track in x]))


def test_correlation_passes_gradcheck():
    layer, x = planum.TDECCorrelation(2, 3), walks(2, 2, 12).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: layer(x, [12, 7]), x, fast_mode=True)


def test_float32_keeps_the_smallest_eigenvalues_even_under_autocast():
    x = walks(1, 6, 600).cumsum(-1).float()
    with torch.autocast("cpu"):
        values = by_layer(x, 7, 15)
    assert values.dtype == torch.float32
    expected = reference_spectrum(x[0].numpy(), 7, 15)
    np.testing.assert_allclose(values[0], expected, rtol=1e-7, atol=1e-12)


@every_path
def test_an_empty_batch_gives_no_rows(spectrum):
    assert spectrum(torch.zeros(0, 2, 50), 2, 3).shape == (0, 6)


@every_path
@pytest.mark.parametrize(
    ("shape", "lengths", "message"),
    [
        ((2, 6, 99), None, "99 frames.*at least 100"),
        ((2, 6, 500), [500, 40], "Track 1 has 40 frames"),
        ((2, 6, 500), [500, 501], "none above 500"),
        ((2, 6, 500), [500], "each of the 2 tracks"),
        ((2, 6, 500), [500, 250.5], "whole number"),
        ((6, 500), None, r"\(batch, channel, time\)"),
        ((2, 500, 6), None, "7500 rows.*time last"),
    ],
)
def test_unusable_tracks_are_refused(spectrum, shape, lengths, message):
    with pytest.raises(PlanumError, match=message):
        spectrum(torch.zeros(shape), 7, 15, lengths)


@every_path
@pytest.mark.parametrize("time", [10, 50])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_gap_is_refused_and_its_track_named(spectrum, time, value):
    x = walks(3, 2, time)
    x[2, 1, 4] = value
    with pytest.raises(PlanumError, match="Track 2 holds NaN"):
        spectrum(x, 2, 4)


@pytest.mark.parametrize(("delay", "n_delays"), [(0, 15), (7, 0), (0.07, 15)])
def test_delays_must_be_positive_whole_numbers(delay, n_delays):
    with pytest.raises(PlanumError, match="whole number"):
        planum.TDECEigenspectrum(delay, n_delays)


def test_a_band_averages_its_ranks_ends_included():
    spectra = torch.arange(11.0).square().expand(2, 3, 11)
    means = planum.BandMeans([(0, 0.2), (0.7, 1), (0.41, 0.43)])(spectra)
    torch.testing.assert_close(means, torch.tensor([5 / 3, 294 / 4, 16]).expand(2, 3, 3))


@pytest.mark.parametrize("bands", [[], [0, 1], [(0.5, 0.2)], [(0, 90)]])
def test_bands_must_be_ranges_of_normalised_rank(bands):
    with pytest.raises(PlanumError, match="between 0 and 1"):
        planum.BandMeans(bands)
