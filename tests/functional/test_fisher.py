import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from planum.functional.fisher import Mixture, fisher_vectors, fit_mixture


def clusters(n_frames, n_features=5, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(4, n_features))
    return centres[rng.integers(4, size=n_frames)] + rng.normal(0, 0.5, (n_frames, n_features))


def sklearn_mixture(frames, n_components):
    weights, means, variances = fit_mixture(frames, n_components, max_steps=0)
    return GaussianMixture(
        n_components,
        covariance_type="diag",
        reg_covar=1e-3,
        weights_init=weights,
        means_init=means,
        precisions_init=1 / variances,
    ).fit(frames)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
def test_the_mixture_is_scikit_learns_from_the_same_start(dtype, tolerance):
    frames = clusters(3000)
    reference = sklearn_mixture(frames, 4)
    expected = reference.weights_, reference.means_, reference.covariances_
    for ours, theirs in zip(fit_mixture(frames.astype(dtype), 4), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


def test_planted_components_are_found():
    rng = np.random.default_rng(1)
    centres = np.array([[-3.0, 1], [-1, -1], [1, 1], [3, -1]])
    frames = centres[rng.integers(4, size=8000)] + rng.normal(0, 0.3, (8000, 2))
    mixture = fit_mixture(frames, 4)
    np.testing.assert_allclose(mixture.means, centres, atol=0.03)
    np.testing.assert_allclose(mixture.variances, 0.09, atol=0.01)


@given(st.integers(0, 99), st.integers(2, 5), st.lists(st.integers(1, 50), min_size=1, max_size=4))
def test_fisher_vectors_are_scikit_images_but_for_its_conventions(seed, n_components, lengths):
    frames = clusters(300, seed=seed)
    gmm = sklearn_mixture(frames, n_components)
    mixture = Mixture(gmm.weights_, gmm.means_, gmm.covariances_)
    utterances = [frames[length : 2 * length] for length in lengths]
    # It leads with a term per weight, and flips the sign of the variances' half.
    expected = np.stack([fisher_vector(each, gmm)[n_components:] for each in utterances])
    expected *= np.repeat([1, -1], 5 * n_components)
    np.testing.assert_allclose(fisher_vectors(utterances, mixture, False), expected, atol=1e-9)
    improved = np.sign(expected) * np.sqrt(np.abs(expected) / np.abs(expected).sum(1)[:, None])
    np.testing.assert_allclose(fisher_vectors(utterances, mixture), improved, atol=1e-5)


def test_frames_that_never_vary_give_finite_vectors():
    mixture = fit_mixture(np.zeros((100, 3), np.float32), 4)
    assert np.isfinite(fisher_vectors([np.zeros((2, 3)), np.full((2, 3), 50.0)], mixture)).all()
