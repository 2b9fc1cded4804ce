"""scikit-learn's estimators as heads, against scikit-learn's own cross-validation."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from benchmarks.toy_studies import Columns, experiment, people, table_of
from planum.core.errors import PlanumError
from planum.core.targets import Classes
from planum.evaluation.protocols import Protocol
from planum.heads.estimator import EstimatorHead
from planum.heads.kernel import Logistic
from planum.stats.statistics import Statistics

NONE = Statistics(permutations=0, bootstraps=0)
TWO = Classes(("A", "B"))


def both(table, estimator, method):
    """planum's held-out rows, and scikit-learn's predictions on the same folds."""
    settings = {"views": {"a": Columns()}, "protocol": Protocol(n_folds=3), "statistics": NONE}
    run = experiment(table, head=estimator, balanced=False, **settings)
    folds = [(fold.train, fold.test) for fold in run.plan().folds]
    pipeline, x = make_pipeline(StandardScaler(), estimator), table[["a_0", "a_1"]].to_numpy()
    expected = cross_val_predict(pipeline, x, table["label"], cv=folds, method=method)
    return run.run().predictions.samples("a"), expected


def with_classes(n_classes):
    table = people("between", 12, 0, 0)
    code = table["subject"].str[1:].astype(int) % n_classes
    return table.assign(label=np.array(list("ABC"))[code], a_0=table["a_0"] + 2 * code)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(10, bootstrap=False, random_state=3),
        LogisticRegression(),
        make_pipeline(PCA(1), LogisticRegression()),
        KNeighborsClassifier(3),
        make_pipeline(PCA(1), LinearDiscriminantAnalysis()),
    ],
    ids=["forest", "logistic", "pipeline", "no weights", "pipeline with no weights"],
)
def test_a_classifiers_scores_are_its_cross_validated_probabilities(estimator, n_classes):
    rows, expected = both(with_classes(n_classes), estimator, "predict_proba")
    np.testing.assert_allclose(rows.filter(like="score_"), 2 * expected - 1, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_without_probabilities_the_scores_are_the_decision_function(n_classes):
    rows, expected = both(with_classes(n_classes), LinearSVC(), "decision_function")
    expected = np.column_stack([-expected, expected]) if n_classes == 2 else expected
    np.testing.assert_allclose(rows.filter(like="score_"), expected, atol=1e-4)


@pytest.mark.parametrize(
    "estimator", [BayesianRidge(), RandomForestRegressor(10, bootstrap=False, random_state=3)]
)
def test_a_regressor_predicts_a_rating_as_scikit_learn_does(estimator):
    rows, expected = both(people("rating", 12, 1.5, 0), estimator, "predict")
    np.testing.assert_allclose(rows["predicted"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), make_pipeline(LogisticRegression()), LinearDiscriminantAnalysis()],
    ids=["weights", "pipeline", "no weights"],
)
def test_a_rows_weight_counts_as_so_many_copies_of_it(estimator):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    x, copies = rng.normal(size=(40, 3)) + labels[:, None], rng.integers(4, size=40)
    head = EstimatorHead(estimator=estimator, standardise=False)
    scores = head.solve(x, labels[None], copies[None].astype(float), TWO).scores(x)[0]
    expected = estimator.fit(x.repeat(copies, axis=0), labels.repeat(copies)).predict_proba(x)
    np.testing.assert_allclose(scores, 2 * expected - 1, atol=1e-3)


def test_an_unseeded_forest_follows_the_runs_seed():
    run = experiment(
        with_classes(2),
        views={"a": Columns()},
        head=RandomForestClassifier(5),
        protocol=Protocol(n_folds=12),
        statistics=replace(NONE, refit=True),  # The same training sets under any seed.
    )
    first, again, other = (replace(run, seed=seed).run().predictions.table for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("head", "views"),
    [
        (SVC(C=0.5, gamma=10), "a"),
        (SVC(C=1e-3, class_weight="balanced"), "a"),
        (DummyClassifier(), "ab"),
        (Logistic(C=1e-30), "a"),
    ],
    ids=["bias set by rounding", "classes weighed twice", "fused priors", "sign left by rounding"],
)
def test_a_nearly_constant_head_does_not_give_away_the_held_out_class(head, views):
    subjects = np.arange(24) // 2
    a, b = np.random.default_rng(12).normal(size=(2, 24, 20))
    table = table_of(np.array(["A", "B"])[subjects // 6], subjects, a=a, b=b)
    settings = {"views": {name: Columns() for name in views}, "protocol": Protocol(n_inner=2)}
    statistics = Statistics(permutations=199, bootstraps=0, refit=False)
    metrics = experiment(table, head=head, statistics=statistics, **settings).run().metrics
    assert metrics["verdict"] == "none"
    assert 0.2 < metrics["systems"][metrics["main"]]["subject"]["auc"] < 0.8


def test_a_head_that_predicts_the_median_rating_has_no_effect():
    ratings = np.r_[np.linspace(-1.5, -0.1, 10), np.linspace(-0.045, 1.5, 10)]
    table = table_of(ratings, np.arange(20), a=np.random.default_rng(0).normal(size=(20, 2)))
    run = experiment(table, views={"a": Columns()}, head=DummyRegressor(strategy="median"))
    assert run.run().metrics["verdict"] == "none"


@pytest.mark.parametrize("refit", [None, True])
def test_an_estimator_is_refitted_to_permutations_only_on_request(refit):
    run = experiment(
        people("between", 12, 5, 0),
        head=LinearDiscriminantAnalysis(),
        protocol=Protocol(n_folds=2, n_inner=2),
        statistics=Statistics(permutations=19, bootstraps=0, refit=refit),
    )
    fused = run.run().metrics["systems"]["fused"]
    assert fused["test"]["refitted"] == bool(refit)
    assert fused["p_value"] <= 0.1


@pytest.mark.parametrize(
    ("design", "head", "message"),
    [
        ("between", BayesianRidge(), r"BayesianRidge\(\), and this target needs a classifier"),
        ("rating", LogisticRegression(), "this target needs a regressor"),
        ("between", PCA(), r"PCA\(\)\. Use one of planum's, or a scikit-learn estimator"),
        ("between", LogisticRegression(C=-1), "cannot be fitted: The 'C' parameter"),
    ],
)
def test_an_estimator_that_cannot_serve_gets_a_plain_message(design, head, message):
    with pytest.raises(PlanumError, match=message):
        experiment(people(design, 8, 0, 0), head=head, statistics=NONE).run()
