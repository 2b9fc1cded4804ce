from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from planum.core.errors import PlanumError
from planum.core.targets import Classes, target_of
from planum.core.vote import vote
from planum.heads.fusion import EqualFusion, WeightedFusion
from planum.heads.kernel import SVM, Logistic, Ridge, svm_grid
from planum.heads.penalised import logistic, penalised

TWO, THREE, FOUR = (Classes(tuple("ABCD"[:n])) for n in (2, 3, 4))


def problem(seed, n_rows=60, n_features=4, n_classes=2):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    x = 5 + 3 * (
        rng.normal(size=(n_rows + 20, n_features)) + 0.7 * np.resize(y, n_rows + 20)[:, None]
    )
    scaler = StandardScaler().fit(x[:n_rows])
    weights = rng.uniform(0.2, 2, n_rows)
    return x[:n_rows], y, weights, x[n_rows:], scaler.transform


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (SVM(), SVC(gamma="auto", tol=1e-6)),
        (SVM(C=10, gamma=0.05), SVC(C=10, gamma=0.05, tol=1e-6)),
        (SVM(kernel="linear"), SVC(kernel="linear", tol=1e-6)),
        (Logistic(C=0.5), LogisticRegression(C=0.5, tol=1e-10, max_iter=1000)),
    ],
)
@given(
    seed=st.integers(0, 999),
    n_features=st.sampled_from([3, 100]),
    n_classes=st.sampled_from([2, 3]),
)
def test_classifiers_match_scikit_learn_one_versus_all(ours, theirs, seed, n_features, n_classes):
    x, y, weights, new, scale = problem(seed, n_features=n_features, n_classes=n_classes)
    ours = clone(ours).set_params(one_versus_all=True)
    scores = ours.fit(x, y, weights).decision_function(new).reshape(len(new), -1)
    expected = (
        clone(theirs).fit(scale(x), y == n_classes - 1, weights).decision_function(scale(new))
    )
    np.testing.assert_allclose(scores[:, -1], expected, atol=0.02)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@given(seed=st.integers(0, 999), n_classes=st.integers(3, 5))
def test_several_classes_are_scored_from_the_pairs_of_scikit_learn(kernel, seed, n_classes):
    x, y, weights, new, scale = problem(seed, n_classes=n_classes)
    theirs = SVC(kernel=kernel, gamma="auto", tol=1e-6, decision_function_shape="ovo")
    margins = theirs.fit(scale(x), y, weights).decision_function(scale(new))
    loss = np.zeros((len(new), n_classes))
    for pair, margin in zip(combinations(range(n_classes), 2), margins.T, strict=True):
        loss[:, pair] += np.maximum(0, 1 - np.outer(margin, [1, -1])) ** 2
    scores = SVM(kernel=kernel).fit(x, y, weights).decision_function(new)
    np.testing.assert_allclose(scores, 1 - np.sqrt(loss), atol=0.03)


@pytest.mark.parametrize("head", [SVM(kernel="linear"), Logistic(), Ridge()])
def test_a_class_between_two_others_is_found_by_a_head_and_by_the_fusion(head):
    labels = np.arange(900) % 3
    x = np.random.default_rng(0).normal(size=(900, 2)) + 1.2 * labels[:, None]
    expected = (SVC(kernel="linear").fit(x, labels).predict(x)[1::3] == 1).mean()
    views = [head.fit(own[:, None], labels).decision_function(own[:, None]) for own in x.T]
    views = np.stack(views, axis=1)[None]
    fused = WeightedFusion().fit(views, labels[None], np.ones((1, 900)), THREE, 900).scores(views)
    for scores in (head.fit(x, labels).decision_function(x), fused[0]):
        assert (scores[1::3].argmax(axis=1) == 1).mean() > expected - 0.03


@pytest.mark.parametrize("n_features", [3, 100])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(Ridge(alpha=7), ReferenceRidge(alpha=7)), (SVM(), SVR(epsilon=0, gamma="auto"))],
)
def test_regressors_match_scikit_learn(ours, theirs, n_features):
    x, _, weights, new, scale = problem(0, n_features=n_features)
    y = 40 + x[:, 0] + np.random.default_rng(1).normal(size=len(x))
    theirs.fit(scale(x), (y - y.mean()) / y.std(), weights)
    expected = theirs.predict(scale(new)) * y.std() + y.mean()
    np.testing.assert_allclose(ours.fit(x, y, weights).predict(new), expected, atol=0.02)


@pytest.mark.parametrize("head", [SVM(), Logistic(), Ridge()])
def test_fitting_many_labellings_equals_fitting_each(head):
    x, y, weights, new, _ = problem(2, n_classes=3)
    labellings = np.stack([y, y[::-1], np.roll(y, 1)])
    together = head.solve(x, labellings, np.tile(weights, (3, 1)), THREE).scores(new)
    for labels, scores in zip(labellings, together, strict=True):
        np.testing.assert_allclose(
            scores, head.fit(x, labels, weights).decision_function(new), atol=1e-4
        )


@pytest.mark.parametrize("head", [SVM(), SVM(kernel="linear"), Logistic(), Ridge()])
def test_a_class_absent_from_training_is_never_predicted(head):
    x, y, weights, new, _ = problem(3)
    scores = head.solve(x, y[None], weights[None], THREE).scores(new)
    assert np.isfinite(scores).all()
    assert (scores.argmax(axis=-1) < 2).all()


def test_a_head_works_in_scikit_learns_own_tools():
    x, y, *_ = problem(4, n_features=20)
    assert cross_val_score(SVM(), x, np.array(["HC", "SZ"])[y], scoring="accuracy").mean() > 0.8


def test_a_negative_setting_is_refused():
    with pytest.raises(PlanumError, match=r"head\.C is -1"):
        SVM(C=-1)


def test_weights_are_equal_per_class_and_per_subject_within_a_class():
    subjects, labels = np.array([0, 0, 0, 1, 2, 2]), np.array([[0, 0, 0, 0, 1, 1]])
    weights = TWO.weights(labels, np.ones_like(labels), subjects)
    np.testing.assert_allclose(weights, [[0.5, 0.5, 0.5, 1.5, 1.5, 1.5]])


def view_scores(seed, strengths, n=200):
    labels = np.arange(n) % 2
    margins = (2 * labels[:, None] - 1) * strengths + np.random.default_rng(seed).normal(
        size=(n, len(strengths))
    )
    return np.stack([-margins, margins], axis=-1)[None], labels[None], np.ones((1, n))


@given(seed=st.integers(0, 999))
def test_unshrunk_stacking_is_non_negative_least_squares(seed):
    scores, labels, weights = view_scores(seed, np.array([1.0, 0.4, -0.6]))
    margins = scores[0, :, :, 1]
    expected = nnls(margins - margins.mean(axis=0), 2.0 * labels[0] - 1)[0]
    fuser = WeightedFusion(shrinkage=0).fit(scores, labels, weights, TWO, 200)
    np.testing.assert_allclose(fuser.weights[0], expected / expected.sum(), atol=0.005)


def test_a_row_with_one_view_is_scored_from_it_and_a_lean_tells_nothing():
    scores, labels, weights = view_scores(0, np.array([1.0, 1.0]))
    scores[0, ::3, 1] = np.nan
    leaning = scores + np.array([[0, 0], [-5, 5]])
    fused, fused_leaning = (
        EqualFusion().fit(s, labels, weights, TWO, 200).scores(s) for s in (scores, leaning)
    )
    np.testing.assert_allclose(fused[0, ::3], (scores - scores.mean(axis=1))[0, ::3, 0], atol=1e-9)
    np.testing.assert_allclose(fused, fused_leaning, atol=1e-9)


def test_the_majority_wins_and_a_tie_goes_to_the_highest_mean_score():
    scores = np.array([[[1, 0, 0], [1, 0, 0], [0, 9, 0], [1, 0, 0.9], [0, 1.2, 1.1], [np.nan] * 3]])
    _, decisions = vote(scores, np.array([0, 0, 0, 1, 1, 2]), 3)
    np.testing.assert_array_equal(decisions, [[0, 1, np.nan]])


def test_each_view_is_trusted_only_on_the_contrast_that_it_knows():
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    arousal, valence = np.array([1, 1, -1, -1]), np.array([1, -1, 1, -1])
    views = [
        np.outer(known[labels], known) + np.outer(3 * rng.normal(size=400), guessed)
        for known, guessed in ((arousal, valence), (valence, arousal))
    ]
    scores, targets = np.stack(views, axis=1)[None], labels[None]
    stacked, averaged = (
        (
            f.fit(scores, targets, np.ones((1, 400)), FOUR, 400).scores(scores).argmax(-1)
            == targets
        ).mean()
        for f in (WeightedFusion(), EqualFusion())
    )
    assert averaged < 0.5
    assert stacked > 0.99


def test_a_grid_of_svms_can_be_one_versus_all():
    grid = svm_grid([0.1, 1.0], "linear", one_versus_all=True)
    assert [(head.C, head.one_versus_all) for head in grid] == [(0.1, True), (1.0, True)]


@pytest.mark.parametrize("head", [SVM(gamma=0.005), SVM(C=0.01), SVM(kernel="linear", C=0.001)])
def test_an_svm_that_learns_nothing_does_not_tell_which_class_was_held_out(head):
    rng, subjects, right = np.random.default_rng(0), np.repeat(np.arange(12), 2), []
    y = subjects % 2
    for _ in range(20):
        x = rng.normal(size=(24, 2))
        for subject in range(12):
            kept = subjects != subject
            weights = TWO.weights(y[None, kept], np.ones((1, 22)), subjects[kept])[0]
            right += list(head.fit(x[kept], y[kept], weights).predict(x[~kept]) == y[~kept])
    assert 0.35 < np.mean(right) < 0.6


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_svm_that_is_finished_in_rounds_matches_scikit_learn(kernel):
    rng = np.random.default_rng(0)
    y = np.arange(1300) % 2
    x, new = rng.normal(size=(1300, 20)) + 0.1 * y[:, None], rng.normal(size=(50, 20))
    ours = SVM(kernel=kernel, C=3, standardise=False).fit(x, y)
    theirs = SVC(kernel=kernel, C=3, gamma="auto").fit(x, y)
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(new), atol=0.01
    )


@pytest.mark.parametrize("n_features", [3, 40, 200])
@pytest.mark.parametrize("alpha", [1e-3, 50.0])
def test_a_ridge_of_many_bootstraps_matches_scikit_learn_on_each(n_features, alpha):
    rng = np.random.default_rng(n_features)
    x, y = rng.normal(size=(70, n_features)), rng.normal(size=(30, 60))
    weights = rng.poisson(1, y.shape).astype(float)
    fitted = Ridge(alpha=alpha, standardise=False).solve(x[:60], y, weights, target_of(y[0]))
    for scores, own, weight in zip(fitted.scores(x[60:]), y, weights, strict=True):
        theirs = ReferenceRidge(alpha).fit(x[:60], own, weight)
        np.testing.assert_allclose(scores[:, 0], theirs.predict(x[60:]), atol=1e-4)


def test_a_linear_svm_is_known_to_be_slower_on_features_that_are_centred_per_person():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 4, 500)) / np.arange(1, 501) @ rng.normal(size=(500, 500))
    labels = np.array([rng.permutation(160) % 2 for _ in range(3)])
    head, target = SVM(kernel="linear"), target_of(labels[0])
    centred = x - x.mean(axis=1, keepdims=True)
    white, hard = (
        head.hardness(each.reshape(160, -1), labels, target)
        for each in (rng.normal(size=x.shape), centred)
    )
    assert white < 0.5 and hard > 5


@pytest.mark.parametrize("n_features", [3, 20, 100])
def test_logistic_problems_that_are_solved_together_each_match_scikit_learn(n_features):
    rng = np.random.default_rng(0)
    x, wanted = rng.normal(size=(50, n_features)), rng.choice([-1.0, 1.0], (6, 50))
    weights = rng.poisson(1, wanted.shape).astype(float)
    coef, bias, support = penalised(logistic, x, wanted, weights, 0.1)
    scores = (coef if support is None else coef @ support) @ x.T + bias[:, None]
    for own, y, weight in zip(scores, wanted, weights, strict=True):
        theirs = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-10).fit(x, y, weight)
        np.testing.assert_allclose(own, theirs.decision_function(x), atol=1e-5)
