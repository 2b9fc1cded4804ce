import json
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score, mean_absolute_error
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.toy_studies import Columns, experiment, people, runs
from planum.core.errors import PlanumError
from planum.core.systems import Systems
from planum.core.workers import Workers
from planum.encoders.base import Encoder, Flatten
from planum.evaluation.protocols import Protocol
from planum.heads.fusion import HeadFusion, WeightedFusion
from planum.heads.kernel import SVM, Ridge
from planum.stats.statistics import Statistics

NONE = Statistics(permutations=0, bootstraps=0)
FEW = Statistics(permutations=99, bootstraps=40)


def scores(table, system="fused", **settings):
    result = experiment(table, **{"statistics": NONE} | settings).run()
    return result.predictions.samples(system).set_index("id")


class Memoriser(Encoder):
    """Gives each training row its label, and any other row noise, as an overfitted network does."""

    learns_from_labels: ClassVar[bool] = True

    def fit(self, data):
        self.seen = {a[0]: 2.0 * t - 1 for a, t in zip(data.arrays(), data.labels, strict=True)}

    def embed(self, batch):
        return np.array([[self.seen.get(a[0], np.sign(np.sin(1e4 * a[0])))] for a in batch])


class Scramble(Flatten):
    phrase = "noise"

    def embed(self, batch):
        return np.sin(1e4 * super().embed(batch))


def test_one_view_equals_scikit_learns_pipeline_on_the_same_folds():
    table = people("between", 10, 1, 0)
    pipeline = make_pipeline(StandardScaler(), SVC())
    expected = cross_val_predict(
        pipeline, table[["a_0", "a_1"]], table["label"], groups=table["subject"],
        cv=LeaveOneGroupOut(), method="decision_function",
    )  # fmt: skip
    np.testing.assert_allclose(scores(table, "a", balanced=False)["score_B"], expected, atol=0.01)


def test_every_score_derives_from_the_predictions():
    result = experiment(people("visits", 12, 1, 0), statistics=FEW).run()
    for name, system in result.metrics["systems"].items():
        rows = result.predictions.samples(name)
        assert system["sample"]["uar"] == pytest.approx(
            balanced_accuracy_score(rows["label"], rows["predicted"])
        )
        assert system["sample"]["f1"]["B"] == pytest.approx(
            f1_score(rows["label"], rows["predicted"], pos_label="B")
        )
        means = rows.groupby(["subject", "label"])["score_B"].mean().reset_index()
        assert (
            system["subject"]["accuracy"]
            == ((means["score_B"] > 0) == (means["label"] == "B")).mean()
        )
        assert system["interval"][0] < system["sample"]["uar"] < system["interval"][1]


@pytest.mark.parametrize("settings", [{}, {"head": [SVM(), SVM(C=10)]}, {"fusion": HeadFusion()}])
def test_held_out_labels_change_no_prediction(settings):
    table = people("between", 10, 1, 0)
    held = table["subject"] == "s003"
    flipped = table.assign(label=table["label"].mask(held, "A"))
    before, after = (
        scores(t, **settings).loc[table["id"][held], "score_B"] for t in (table, flipped)
    )
    assert before.equals(after)


@pytest.mark.parametrize("leaky", [False, True])
def test_held_out_data_changes_nothing_fitted_unless_scaling_leaks(leaky):
    table = people("between", 10, 1, 0).assign(age=lambda t: t["b_0"] ** 2)
    changed = table.copy()
    changed.loc[0, ["a_0", "b_1", "age"]] = 50.0
    others = table["id"][table["subject"] == "s000"][1:]
    settings = {"leaky_scaling": leaky, "regress_out": ["age"]}
    before, after = (scores(t, **settings).loc[others, "score_B"] for t in (table, changed))
    assert before.equals(after) != leaky


def test_the_fuser_is_not_fooled_by_an_encoder_that_memorises():
    table, views = (
        people("between", 20, 3, 0),
        {"a": Columns(), "b": Columns(candidates=(partial(Memoriser),))},
    )
    honest, fooled = (
        experiment(table, views=views, fusion=WeightedFusion(out_of_fold=flag), statistics=FEW)
        .run()
        .metrics["systems"]
        for flag in (True, False)
    )
    assert honest["fused"]["weights"]["b"] < 0.2 < 0.5 < fooled["fused"]["weights"]["b"]
    assert honest["a"]["test"]["refitted"]
    assert not honest["fused"]["test"]["refitted"]


def test_inner_folds_choose_the_encoder_that_works():
    views = {"a": Columns(candidates=(partial(Scramble), partial(Flatten)))}
    metrics = experiment(people("between", 10, 4, 0), views=views, statistics=FEW).run().metrics
    ((choice, count),) = metrics["systems"]["a"]["chosen"].items()
    assert choice.startswith(Flatten.phrase)
    assert (count, metrics["main"]) == (10, "a")


def test_a_sample_that_lacks_one_view_is_scored_from_the_other():
    table = people("between", 12, 3, 0)
    lost = table["subject"] < "s003"
    table.loc[lost, ["b_0", "b_1"]] = np.nan
    metrics = experiment(table, statistics=FEW).run().metrics
    sizes = {name: system["sample"]["n"] for name, system in metrics["systems"].items()}
    assert sizes == {"a": len(table), "b": (~lost).sum(), "fused": len(table)}
    assert metrics["systems"]["fused"]["sample"]["uar"] > 0.8
    assert {row["view"]: row["n"] for row in metrics["contributions"]} == {"a": 12, "b": 9}


def test_listeners_vote_and_a_shared_view_gives_all_the_same_score():
    table = runs(2, 1, 0, n_listeners=3, stimuli=True)
    views = {"a": Columns(shared=True), "b": Columns()}
    result = experiment(table, views=views, statistics=FEW, protocol=Protocol(n_inner=2)).run()
    heard = result.predictions.table.query("observer != ''")
    assert heard.query("system == 'a'").groupby("id")["score_B"].nunique().max() == 1
    majority = (
        heard.query("system == 'fused'").groupby("id")["predicted"].agg(lambda p: p.mode()[0])
    )
    assert result.predictions.samples("fused")["predicted"].tolist() == majority.tolist()
    assert result.metrics["systems"]["fused"]["p_value"] == 0.01


def test_a_shared_view_learns_from_no_stimulus_that_its_fold_or_inner_fold_tests():
    table = runs(2, 1, 0, n_listeners=3, stimuli=True)
    views = {"a": Columns(shared=True), "b": Columns()}
    plan = experiment(table, views=views, protocol=Protocol(n_inner=2)).plan()
    splits = plan.splits("a")
    assert any(split.outer for split in splits)
    for split in splits:
        learned, tested = (table["id"][rows] for rows in split.rows(plan.systems["a"].inputs))
        assert learned.is_unique
        assert set(learned) >= set(table["id"][split.train])
        assert set(tested) == set(table["id"][split.test])
        assert not set(learned) & {*tested, *table["id"][split.whole.test]}


def test_the_fusion_is_not_fooled_by_a_shared_view_that_memorises():
    table = runs(2, 2, 0, n_listeners=2, stimuli=True)
    views = {"a": Columns(shared=True, candidates=(Memoriser,)), "b": Columns()}
    run = experiment(table, views=views, statistics=NONE, protocol=Protocol(n_inner=2))
    assert run.run().metrics["systems"]["fused"]["weights"]["a"] < 0.3


def test_a_planted_confound_is_flagged_and_can_be_regressed_out():
    table = people("between", 30, 0, 0)
    noise = table.groupby("subject")["b_0"].transform("mean")
    table["age"] = 40 + 25 * (table["label"] == "B") + 6 * noise
    table["sex"] = np.where(table["subject"].str[-2:].astype(int) % 4 < 2, "F", "M")
    table["a_0"] += table["age"] / 4
    views = {"a": Columns()}
    metrics = experiment(table, views=views, statistics=FEW).run().metrics
    flagged = {c["against"]: c["as_good"] for c in metrics["confounds"]}
    assert flagged == {"confound/age": True, "confound/sex": False}
    assert "but age could account for it" in metrics["summary"][0]
    adjusted = experiment(table, views=views, statistics=FEW, regress_out=["age"]).run().metrics
    assert (
        adjusted["systems"]["a"]["sample"]["uar"]
        < 0.62
        < 0.8
        < metrics["systems"]["a"]["sample"]["uar"]
    )


def test_an_unknown_covariate_is_refused():
    with pytest.raises(PlanumError, match="no weight column"):
        experiment(people("between", 8, 0, 0), covariates=["weight"]).run()


def test_a_rating_is_recovered_and_beats_the_mean():
    result = experiment(people("rating", 30, 1.5, 0), head=Ridge(), statistics=FEW).run()
    fused, mean = (result.metrics["systems"][name]["sample"] for name in ("fused", "baseline/mean"))
    rows = result.predictions.samples("fused")
    x, y = rows["label"], rows["predicted"]
    assert fused["r"] == pytest.approx(np.corrcoef(x, y)[0, 1])
    assert fused["mae"] == pytest.approx(mean_absolute_error(x, y))
    assert fused["ccc"] == pytest.approx(
        1 - ((x - y) ** 2).mean() / (x.var(ddof=0) + y.var(ddof=0) + (x.mean() - y.mean()) ** 2)
    )
    assert fused["r"] > 0.7
    assert fused["mae"] < 0.7 * mean["mae"]


def test_a_large_training_set_is_thinned_and_the_result_says_so():
    table = people("between", 10, 3, 0, n_samples=20)
    metrics = experiment(table, head=SVM(max_rows=50), statistics=NONE).run().metrics
    assert metrics["systems"]["fused"]["sample"]["n"] == len(table)
    assert "at most head.max_rows" in metrics["notes"][-1]


def test_the_number_of_workers_changes_nothing():
    table = people("mixed", 12, 1, 0)
    one, two = (experiment(table, statistics=FEW, workers=Workers(n)).run() for n in (1, 2))
    pd.testing.assert_frame_equal(one.predictions.table, two.predictions.table)
    assert json.dumps(one.metrics) == json.dumps(two.metrics)


def test_a_star_makes_a_fusion_per_region():
    systems = Systems({"fused/*": ["fisher", "cnn/*"]}, ["fused/temporal", "fused/*"])
    fusions = systems.fusions(["fisher", "cnn/frontal", "cnn/brain", "pca/frontal"])
    assert fusions == {
        "fused/frontal": ("fisher", "cnn/frontal"),
        "fused/brain": ("fisher", "cnn/brain"),
    }
    assert systems.headline(["fisher", *fusions]) == "fused/frontal"
    assert systems.fusions(["cnn/frontal"]) == {}


def test_a_view_that_a_class_lacks_gets_no_score_of_its_own():
    table = people("between", 12, 0, 0)
    table.loc[(table["label"] == "A") & (table["subject"] != "s000"), ["b_0", "b_1"]] = np.nan
    metrics = experiment(table, statistics=FEW).run().metrics
    assert list(metrics["systems"]) == ["a", "fused"]
    assert "b has no score of its own" in metrics["notes"][-1]


def test_a_perfect_result_is_significant_with_few_subjects_per_fold():
    run = experiment(people("between", 10, 20, 0), statistics=FEW, protocol=Protocol(n_folds=5))
    assert run.run().metrics["systems"]["fused"]["p_value"] <= 0.03


def test_a_mistyped_system_is_refused_and_a_fusion_is_the_default_headline():
    table = people("between", 6, 0, 0)
    with pytest.raises(PlanumError, match="systems names c"):
        experiment(table, systems=Systems({"both": ["a", "c"]})).plan()
    assert experiment(table, systems=Systems({"both": ["a", "b"]})).plan().main == "both"
