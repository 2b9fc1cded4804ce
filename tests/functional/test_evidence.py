import numpy as np
import torch
from scipy.special import logsumexp
from sklearn.linear_model import LinearRegression

from planum.functional.evidence import evidence

RNG = np.random.default_rng(0)
VALUES, WEIGHTS = RNG.normal(size=(30, 4, 5)), RNG.uniform(0.5, 2, 30)


def by_regression(targets, weights, count):
    y = targets[:, None]
    shares = [
        LinearRegression().fit(y, x, weights).score(y, x, weights) for x in VALUES.reshape(30, -1).T
    ]
    return logsumexp(-count / 2 * np.log1p(-np.reshape(shares, (4, 5))), axis=1, b=1 / 5)


def test_evidence_for_a_scale_is_the_mean_likelihood_ratio_of_weighted_regressions():
    scale = np.linspace(0, 1, 30)
    found = evidence(*map(torch.tensor, (VALUES, scale, WEIGHTS)), n_independent=10)
    np.testing.assert_allclose(found, [by_regression(scale, WEIGHTS, 10)], atol=1e-6)


def test_every_two_classes_get_evidence_of_their_own():
    classes = np.arange(30) % 3
    found = evidence(*map(torch.tensor, (VALUES, classes, np.ones(30))), n_independent=12)
    expected = [by_regression(classes, 1.0 * (classes != other), 8) for other in (2, 1, 0)]
    np.testing.assert_allclose(found, expected, atol=1e-6)
