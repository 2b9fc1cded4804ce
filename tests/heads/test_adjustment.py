import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from benchmarks.validation import CONFOUNDED, confounded_study, new_scores
from planum.heads.adjustment import explained, feature_slopes, score_slopes


def test_scores_lose_what_weighted_least_squares_explains_and_keep_their_mean():
    rng = np.random.default_rng(0)
    covariates = np.c_[np.eye(3)[np.arange(40) % 3], rng.normal(50, 10, 40)]
    scores, weights = rng.normal(size=(2, 40, 2)), rng.uniform(size=(2, 40))
    scores[:, 0] = np.nan
    found = explained(covariates, score_slopes(scores, covariates, weights))
    for own, weight, removed in zip(scores[:, 1:], weights[:, 1:], found[:, 1:], strict=True):
        fitted = LinearRegression().fit(covariates[1:], own, weight).predict(covariates[1:])
        np.testing.assert_allclose(removed, fitted - np.average(own, 0, weight), atol=1e-8)


def test_a_site_is_not_written_into_a_sparse_feature():
    site, noise = np.arange(40.0)[:, None] % 2, np.random.default_rng(0).normal(size=(40, 1))
    slopes = feature_slopes(np.c_[noise + 3 * site, noise * (noise > 1)], site)
    assert slopes[0] == pytest.approx([3, 0], abs=0.5)
    assert slopes[0, 1] == 0


@pytest.mark.parametrize("name", CONFOUNDED)
def test_regressing_out_coded_sites_leaves_only_a_true_effect(name):
    right = []
    for seed in range(4):
        table, labels = confounded_study(name, seed)
        scores = new_scores(table, 60, regress_out=["site"])["fused"]
        right.append(scores.argmax(axis=1) == labels[60:])
    assert np.mean(right) > 0.68 if "true effect" in name else np.mean(right) < 0.6
