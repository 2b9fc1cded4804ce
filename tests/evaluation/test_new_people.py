import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, brier_score_loss, roc_auc_score

from benchmarks.toy_studies import experiment, people
from planum import Model
from planum.core.calibration import Calibration
from planum.core.errors import PlanumError
from planum.stats.calibration import calibration_slope
from planum.stats.statistics import Statistics


@pytest.fixture(scope="module", autouse=True)
def undrawn():
    """Drawing takes most of a report's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("planum.report.page.save", lambda *_, **__: b"")
        patch.setattr("planum.report.write.write_board", lambda *_: None)
        yield


def trained(table, folder, **settings):
    experiment(table, statistics=Statistics(permutations=0, bootstraps=0), **settings).run(folder)
    return Model.load(folder / "model")


@pytest.fixture(scope="module")
def model(undrawn, tmp_path_factory):
    return trained(people("between", 40, 1.5, 0), tmp_path_factory.mktemp("run"))


def predict(model, table, folder, **settings):
    table.assign(original_label=table["label"]).to_pickle(folder / "new.pkl")
    model.predict(folder / "new.pkl", folder / "out", **settings)
    subjects = pd.read_csv(folder / "out" / "subjects.csv").query("system == 'fused'")
    path = folder / "out" / "metrics.json"
    return subjects, json.loads(path.read_text()) if path.exists() else None


def test_calibration_finds_the_true_log_odds_and_its_slope_finds_overconfidence():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=4000)
    truth = expit(3 * margins - 1)
    labels, scores = (rng.random(4000) < truth).astype(int), np.c_[-margins, margins]
    found = Calibration.fit(scores, labels).probabilities(scores)
    np.testing.assert_allclose(found, np.c_[1 - truth, truth], atol=0.03)
    too_sure = expit(6 * margins)
    slope = calibration_slope(np.c_[1 - too_sure, too_sure], labels)
    assert slope == pytest.approx(0.5, abs=0.04)


def test_backward_scores_give_the_prevalence_and_perfect_ones_leave_some_doubt():
    labels = np.array([0, 0, 0, 1] * 5)
    scores = np.eye(2)[labels]
    backward = Calibration.fit(-scores, labels).probabilities(scores)
    np.testing.assert_allclose(backward[:, 1], 0.25, atol=1e-3)
    assert 0.9 < Calibration.fit(scores, labels).probabilities(scores).max() < 0.998


def test_labelled_people_get_metrics_probabilities_and_a_report(model, tmp_path):
    new = people("between", 80, 1.5, 1)
    subjects, metrics = predict(model, new.assign(label=new["label"].str.lower()), tmp_path)
    found, is_b = metrics["systems"]["fused"]["subject"], subjects["label"] == "b"
    assert found["auc"] == pytest.approx(roc_auc_score(is_b, subjects["probability_B"]))
    assert found["uar"] == pytest.approx(balanced_accuracy_score(is_b, subjects.predicted == "B"))
    brier = brier_score_loss(is_b, subjects["probability_B"])
    assert metrics["calibration"]["brier"] == pytest.approx(brier, abs=1e-5)
    assert (metrics["verdict"], brier < 0.15) == ("effect", True)
    assert "original_label" not in json.dumps(metrics)
    assert subjects["unlike_training"].notna().mean() < 0.04
    assert "assume 50% A and 50% B" in (tmp_path / "out" / "report.html").read_text()


def test_another_prevalence_moves_the_odds_by_bayes_rule(model, tmp_path):
    people("between", 6, 1.5, 1).to_pickle(path := tmp_path / "new.pkl")
    even, rare = (model.predict(path, prevalence=p).subjects("fused") for p in (None, {"B": 0.1}))
    odds = [each["probability_B"] / each["probability_A"] for each in (even, rare)]
    np.testing.assert_allclose(odds[0] / odds[1], 9)
    for wrong in ({"C": 0.1}, {"B": 10.0}, {"A": 0.2, "B": 0.2}, 0.1):
        with pytest.raises(PlanumError, match="prevalence is"):
            model.predict(path, prevalence=wrong)


@pytest.mark.parametrize("others", ["", "C"])
def test_one_known_class_gets_its_recall_and_no_verdict(model, tmp_path, others):
    new = people("between", 10, 1.5, 1).replace({"label": {"B": others}})
    subjects, metrics = predict(model, new, tmp_path)
    recall = (subjects.query("label == 'A'")["predicted"] == "A").mean()
    assert metrics["systems"]["fused"]["subject"]["recall"] == {"A": recall}
    assert (len(subjects), metrics["verdict"]) == (10, None)
    assert ("whose label is C" in metrics["summary"][-1]) == bool(others)


def test_unlabelled_people_with_unusual_features_are_flagged(model, tmp_path, caplog):
    new = people("between", 10, 1.5, 1).assign(label="")
    new.loc[new["subject"] == "s003", "b_0"] += 12
    subjects, metrics = predict(model, new, tmp_path)
    flags = subjects.set_index("subject")["unlike_training"].dropna().to_dict()
    assert (flags, metrics) == ({"s003": "unusual b features"}, None)
    assert "Unlike the training recordings" in caplog.text


def test_a_column_that_was_regressed_out_is_a_confound_among_new_people(tmp_path):
    table = people("between", 16, 3, 0)
    table["dose"] = table["subject"].str[1:].astype(int) // 2 + 0.5
    model = trained(table, tmp_path / "run", regress_out=["dose"])
    new = people("between", 20, 3, 1)
    _, metrics = predict(model, new.assign(dose=3.5 + (new["label"] == "B")), tmp_path)
    assert metrics["verdict"] == "confounded"
    assert "dose" in metrics["summary"][0]


def test_the_covariates_of_the_training_run_are_confounds_among_new_people(tmp_path):
    table = people("between", 16, 3, 0).assign(ward="east", iq=100.0)
    model = trained(table, tmp_path / "run", covariates=["ward", "iq"])
    new = people("between", 20, 3, 1)
    _, metrics = predict(model, new.assign(ward=new["label"] + " wing"), tmp_path)
    assert "but ward could account for it" in metrics["summary"][0]
    assert "checked for iq, which this manifest lacks" in metrics["summary"][-1]


def test_a_rating_is_validated_at_one_of_the_sites_that_were_regressed_out(tmp_path):
    table = people("rating", 24, 1.5, 0)
    table["site"] = np.array(["1", "2", "3a"])[table["subject"].str[1:].astype(int) % 3]
    model = trained(table, tmp_path / "run", regress_out=["site"])
    _, metrics = predict(model, people("rating", 20, 1.5, 1).assign(site=1.0), tmp_path)
    rows = pd.read_csv(tmp_path / "out" / "predictions.csv").query("system == 'fused'")
    r = metrics["systems"]["fused"]["sample"]["r"]
    assert r == pytest.approx(rows["label"].corr(rows["predicted"]), abs=1e-5)
    assert r > 0.7
