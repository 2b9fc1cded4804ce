import numpy as np
import pytest

from benchmarks.toy_studies import train
from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.encoders import fisher
from planum.encoders.fisher import FisherVector

LAYOUT = Layout(shape=(-1, 45))
RNG = np.random.default_rng(0)
UTTERANCES = [RNG.normal(row % 2, 2, (40 + row, 45)).astype(np.float32) for row in range(10)]


def fitted(classes=("angry", "Neutral"), utterances=UTTERANCES, **settings):
    labels = np.resize(classes or [0.0, 1.0], len(utterances))
    return train(FisherVector(LAYOUT, 2, **settings), utterances, labels)


@pytest.mark.parametrize(
    ("classes", "neutral", "rows"),
    [
        (("angry", "Neutral"), "neutral", slice(1, None, 2)),
        (("calm", "sad"), "calm", slice(0, None, 2)),
        (("calm", "sad"), "neutral", slice(None)),
        (("angry", "neutral"), None, slice(None)),
        ((), "neutral", slice(None)),
    ],
)
def test_neutral_speech_sets_the_scale_or_else_all_speech_does(classes, neutral, rows):
    encoder, frames = fitted(classes, neutral=neutral), np.concatenate(UTTERANCES[rows])
    np.testing.assert_allclose(encoder.centre, frames.mean(0), atol=1e-5)
    np.testing.assert_allclose(encoder.scale, frames.std(0), atol=1e-5)


def test_a_vector_has_360_values_and_ignores_the_rest_of_its_batch():
    encoder = fitted()
    vectors = encoder.embed(UTTERANCES)
    assert vectors.shape == (10, 360)
    np.testing.assert_allclose(encoder.embed(UTTERANCES[3:4])[0], vectors[3], atol=1e-12)


def test_a_second_fit_and_a_restored_encoder_give_the_same_vectors():
    first, restored = fitted(), FisherVector(LAYOUT, 2)
    restored.restore({name: value.numpy() for name, value in first.state_dict().items()})
    for other in (fitted(), restored):
        np.testing.assert_array_equal(other.embed(UTTERANCES), first.embed(UTTERANCES))


def test_a_descriptor_that_never_varies_leaves_the_vectors_finite():
    whispered = [frames * (np.arange(45) != 13) for frames in UTTERANCES]
    assert np.isfinite(fitted(utterances=whispered).embed(UTTERANCES)).all()


def test_past_its_budget_the_mixture_learns_from_every_nth_frame(monkeypatch):
    monkeypatch.setattr(fisher, "_FRAME_BUDGET", 250)
    halved = np.concatenate([frames[::2] for frames in UTTERANCES])
    np.testing.assert_allclose(fitted(neutral=None).centre, halved.mean(0), atol=1e-5)


@pytest.mark.parametrize(("n_components", "message"), [(0, "from 1 to 256"), (200, "too few")])
def test_an_impossible_mixture_is_refused(n_components, message):
    with pytest.raises(PlanumError, match=message):
        fitted(n_components=n_components)
