import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import planum


def test_ragged_tracks_give_numpys_eigenvalues_under_their_names():
    tracks = [np.random.default_rng(time).normal(size=(2, time)) for time in (40, 90)]
    table = planum.TDECTransformer(3, 2).set_output(transform="pandas").fit_transform(tracks)
    expected = [np.linalg.eigvalsh(np.corrcoef(x[:, :-3], x[:, 3:]))[::-1] for x in tracks]
    np.testing.assert_allclose(table, expected, atol=1e-12)
    assert list(table) == [f"eigenvalue_{rank}" for rank in (1, 2, 3, 4)]


def test_a_grid_search_finds_the_delay_that_tells_the_classes_apart():
    tracks, labels = np.random.default_rng(0).normal(size=(24, 2, 400)), np.arange(24) % 2
    tracks[::2] = lfilter([1, 0, 0, 0, 0, 1], 1, tracks[::2])
    features = planum.TDECTransformer(n_delays=3, bands=[(0, 0.2), (0.8, 1)], log=True)
    pipeline = make_pipeline(features, LogisticRegression())
    search = GridSearchCV(pipeline, {"tdectransformer__delay": [1, 5]}, cv=3).fit(tracks, labels)
    assert search.best_params_ == {"tdectransformer__delay": 5}
    assert search.best_score_ == 1


def test_other_channels_than_were_fitted_are_refused():
    transformer = planum.TDECTransformer(1, 2).fit(np.zeros((2, 3, 20)))
    with pytest.raises(ValueError, match="4 channels, but fit saw 3"):
        transformer.transform(np.zeros((2, 4, 20)))
    with pytest.raises(ValueError, match="differing only in time"):
        transformer.transform([np.zeros((3, 20)), np.zeros((4, 20))])
