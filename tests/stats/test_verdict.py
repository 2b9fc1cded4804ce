import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import r2_score, recall_score, roc_auc_score

from benchmarks import calibration, verdicts
from benchmarks.toy_studies import Columns, experiment, people, table_of
from planum.core.predictions import Predictions
from planum.core.targets import Classes
from planum.evaluation.protocols import Protocol
from planum.heads.kernel import Ridge
from planum.report.summary import summarise
from planum.stats.conditional import Units
from planum.stats.confounds import alternatives
from planum.stats.metrics import score_systems
from planum.stats.resampling import Resampling
from planum.stats.room import room_doubt
from planum.stats.statistics import Statistics

FEW = Statistics(permutations=39, bootstraps=20)


def run(table, **settings):
    result = experiment(table, **{"views": {"a": Columns()}, "statistics": FEW} | settings).run()
    json.dumps(result.metrics, allow_nan=False)
    return result


def designed(name, seed=0):
    return verdicts.study(*verdicts.DESIGNS[name], seed)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("false: room 100/0 measured at 98%, 40", "reverberation"),
        ("false: room 100/0 measured at 77%, 40", "room or microphone"),
        ("false: site 100/0, 40", "site"),
        ("false: site 80/20, 40", "site"),
        ("false: age, 40", "age"),
        ("false: visit, 20", "visit"),
        ("false: rating by diagnosis, 40", "diagnosis"),
    ],
)
def test_groups_that_differ_only_in_a_confound_are_called_confounded(name, cause):
    metrics = run(designed(name), protocol=Protocol(n_folds=5)).metrics
    assert metrics["verdict"] == "confounded"
    assert cause in metrics["summary"][0]


@pytest.mark.parametrize(
    "name",
    [
        "true: beside an 80/20 site, 40",
        "true: beside an audible 80/20 site, 40",
        "true: beside a 50/50 room, 40",
        "true: rating beyond diagnosis, 40",
    ],
)
def test_a_true_effect_survives_confounds(name):
    assert run(designed(name)).metrics["verdict"] == "effect"


@pytest.mark.parametrize(("gap", "expected"), [(0, "confounded"), (4, "effect")])
def test_a_class_with_a_site_of_its_own_is_set_aside_and_the_others_decide(gap, expected):
    subjects = np.arange(60) // 2
    classes = subjects % 3
    features = np.column_stack([6 * (classes == 0), gap * (classes == 1)])
    features = features + np.random.default_rng(0).normal(size=features.shape)
    table = table_of(np.array(["HC", "MDD", "SZ"])[classes], subjects, a=features)
    metrics = run(table.assign(site=classes == 0), protocol=Protocol(n_folds=5)).metrics
    assert (metrics["verdict"], metrics["checks"][0]["set_aside"]) == (expected, ["HC"])


def test_there_is_no_verdict_without_a_p_value_and_none_without_an_effect():
    table = people("between", 12, 0, 0)
    assert run(table).metrics["verdict"] == "none"
    assert run(table, statistics=Statistics(permutations=0)).metrics["verdict"] is None


def test_behaviour_and_other_columns_are_named_and_do_not_change_the_verdict():
    table = people("between", 20, 4, 0)
    ill = table["label"] == "B"
    table = table.assign(measured_speech_s=60.0 - 30 * ill, ward=np.where(ill, "east", "west"))
    metrics = run(table).metrics
    assert metrics["verdict"] == "effect"
    kinds = {check["given"][0]: check["kind"] for check in metrics["checks"]}
    assert kinds == {"speech_s": "rival", "ward": "column"}
    assert "track the label: ward" in " ".join(metrics["summary"])
    assert run(table, covariates=["ward"]).metrics["verdict"] == "confounded"


def test_a_model_of_clip_length_alone_is_not_said_to_add_to_it():
    rng, ill = np.random.default_rng(0), np.arange(60) % 2
    duration_s = np.where(ill, 3.0, 6.0) + rng.normal(size=60)
    features = 4.0 * ill[:, None] + rng.normal(size=(60, 2))  # They tell short clips from long.
    table = table_of(np.array(["HC", "SZ"])[ill], np.arange(60), a=features)
    table["measured_duration_s"] = duration_s
    headline, *rest = run(table).metrics["summary"]
    assert headline.startswith("Verdict: effect")
    assert "may have learned no more than duration" in headline
    assert "cannot tell whether the model adds" in " ".join(rest)
    assert run(table, covariates=["duration_s"]).metrics["verdict"] == "confounded"


@pytest.mark.parametrize(
    ("name", "is_warned"),
    [("true: beside a named 80/20 room, 40", True), ("true: beside an 80/20 site, 40", False)],
)
def test_an_effect_beside_uneven_recording_conditions_comes_with_a_caution(name, is_warned):
    metrics = run(designed(name), protocol=Protocol(n_folds=5)).metrics
    assert metrics["verdict"] == "effect"
    assert ("Take care" in metrics["summary"][0]) == is_warned


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({}, "confounded"),
        ({"room": "booth"}, "confounded"),
        ({"room": "booth", "mic": ["headset"] * 78 + [""] * 2}, "confounded"),
        ({"room": "booth", "mic": "Unknown"}, "confounded"),
        ({"room": lambda table: table["subject"], "mic": "headset"}, "confounded"),
        ({"room": "booth", "mic": "headset"}, "effect"),
    ],
)
def test_softer_patients_may_be_a_room_until_room_and_microphone_are_named(columns, expected):
    metrics = run(designed("true: softer patients, 40", 1).assign(**columns)).metrics
    assert metrics["verdict"] == expected
    assert ("a room and a microphone column" in " ".join(metrics["summary"])) == (
        expected == "confounded"
    )


def test_a_room_that_is_regressed_out_counts_as_named():
    table = designed("true: beside a named 80/20 room, 40")
    plan = experiment(table, views={"a": Columns()}, covariates=[], regress_out=["room"]).plan()
    assert not any(other.hints_at_room for other in plan.others)


@pytest.mark.parametrize(
    ("lost", "expected"),
    [
        (lambda table: {"measured_noise_db": table["label"] == "B"}, "confounded"),
        (lambda table: {"measured_noise_db": table.index // 4 % 2 == 0}, "effect"),
        (lambda t: dict.fromkeys(t.filter(like="measured_"), t["label"] == "B"), "effect"),
    ],
    ids=["one group's pauses are gated", "some of each group's", "one group has no audio"],
)
def test_a_condition_that_only_one_group_lacks_confounds_the_result(lost, expected):
    table = verdicts.study(verdicts.true_effect, 40, 0)
    for name, rows in lost(table).items():
        table.loc[rows, name] = np.nan
    metrics = run(table, covariates=[], protocol=Protocol(n_folds=5)).metrics
    assert metrics["verdict"] == expected
    assert ("background noise could" in metrics["summary"][0]) == (expected == "confounded")
    assert ("may still be a true effect" in " ".join(metrics["summary"])) == (expected != "effect")


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("false: age, missing for one group, 40", "age"),
        ("false: age, missing for 80% of one group, 40", "age"),
        ("false: site, missing for one group, 40", "site"),
    ],
)
def test_a_covariate_whose_gaps_give_the_label_away_confounds_the_result(name, column):
    table = designed(name)
    metrics = run(table, protocol=Protocol(n_folds=5)).metrics
    assert metrics["verdict"] == "confounded"
    assert f"the lack of a value for {column} could account" in metrics["summary"][0]
    assert f"Where {column} is missing" in " ".join(metrics["summary"])
    only_gaps = f"but the lack of a value for {column} could" in metrics["summary"][0]
    assert only_gaps == ("80%" not in name)  # There the known ages differ too.
    assert ("With the gaps filled" in " ".join(metrics["summary"])) == only_gaps
    assert run(table, covariates=[], protocol=Protocol(n_folds=5)).metrics["verdict"] == "effect"


@pytest.mark.parametrize(
    ("whom", "is_listed"), [("20% of each group", False), ("40% of one group", True)]
)
def test_a_true_effect_survives_some_gaps(whom, is_listed):
    metrics = run(designed(f"true: age missing for {whom}, 40")).metrics
    assert metrics["verdict"] == "effect"
    assert (["missing:age"] in [check["given"] for check in metrics["checks"]]) == is_listed
    assert "confound/missing:age" not in metrics["systems"]


@pytest.mark.parametrize(("gap", "expected"), [(0, "confounded"), (4, "effect")])
def test_a_class_that_lacks_a_covariate_is_set_aside_and_the_others_decide(gap, expected):
    subjects = np.arange(60) // 2
    classes = subjects % 3
    features = np.column_stack([6 * (classes == 0), gap * (classes == 1)])
    features = features + np.random.default_rng(0).normal(size=features.shape)
    table = table_of(np.array(["HC", "MDD", "SZ"])[classes], subjects, a=features)
    table["medication"] = np.where(classes == 0, np.nan, subjects // 3)
    metrics = run(table, protocol=Protocol(n_folds=5)).metrics
    (check,) = (check for check in metrics["checks"] if check["given"] == ["missing:medication"])
    assert (metrics["verdict"], check["set_aside"]) == (expected, ["HC"])


def test_a_covariate_that_one_class_lacks_is_said_to_be_unchecked():
    table = people("between", 12, 0, 0)
    table = table.assign(site=np.where(table["label"] == "B", "York", ""), sex="F", age=np.nan)
    (note,) = (note for note in experiment(table).plan().notes if "is empty" in note)
    assert note.startswith("The site column is empty for everyone in A,")


@pytest.mark.parametrize(("shift", "expected"), [(0.3, False), (1.0, True)])
def test_in_a_large_study_a_link_can_be_too_faint_for_a_room_to_explain_the_result(shift, expected):
    rng, rows = np.random.default_rng(0), np.arange(2000)
    labels = Classes(("A", "B")).ideal_scores(rows % 2)
    units, noise = Units(rows, labels, rows, ("A", "B")), rng.normal(size=(2000, 1))
    conditions = shift * (rows % 2)[:, None] + rng.normal(size=(2000, 1))
    assert units.association(conditions).p_value < 1e-6
    assert bool(room_doubt(units, labels + noise * [-1, 1], conditions, [])) == expected


@pytest.mark.parametrize(("same_room", "is_doubted"), [(0.6, True), (0.5, False)])
def test_scores_that_hear_a_room_are_doubted_unless_the_groups_share_it_alike(
    same_room, is_doubted
):
    rng, rows = np.random.default_rng(3), np.arange(400)
    labels, far = Classes(("A", "B")).ideal_scores(rows % 2), verdicts.uneven(400, same_room)
    units = Units(rows, labels, rows, ("A", "B"))
    # Both groups get the same noise, so that the label's link is only what the rooms give it.
    conditions = (0.6 * far + rng.normal(size=200).repeat(2))[:, None]
    scores = far + 0.1 * rng.normal(size=400) + (0 if is_doubted else rows % 2)
    scores = scores[:, None] * [-1, 1]
    assert units.association(conditions).share < 0.1 * units.partial(scores).r ** 2
    assert bool(room_doubt(units, scores, conditions, [])) == is_doubted


def test_a_class_with_a_faint_room_of_its_own_is_set_aside_and_the_others_decide():
    true = run(designed("true: beside the room of one class in three, 60")).metrics
    assert (true["verdict"], true["checks"][-1]["set_aside"]) == ("effect", ["A"])
    assert "The result for A cannot be told from a difference in room" in " ".join(true["summary"])
    assert run(designed("false: room of one class in three, 60")).metrics["verdict"] == "confounded"


def test_ages_with_a_stray_word_and_dates_are_still_quantities():
    table = people("between", 12, 0, 0)
    number = table["subject"].str[1:].astype(int)
    table["age"] = (20 + number).astype(str).mask(number == 3, "unknown")
    table["date"] = [f"2020-{month + 1:02}-15" for month in number]
    found = {other.name: other.values for other in experiment(table).plan().others}
    np.testing.assert_array_equal(found["age"][:, 0], (20.0 + number).mask(number == 3))
    assert np.corrcoef(found["date"][:, 0], number)[0, 1] > 0.999


def test_a_view_adds_to_another_only_if_it_knows_something_new():
    table = people("between", 40, 2, 0).assign(c_0=lambda t: np.sin(1e4 * t["a_0"]))
    views = {name: Columns() for name in "abc"}
    metrics = run(table, views=views, protocol=Protocol(n_folds=4, n_inner=2)).metrics
    adds = {row["view"]: row["p_holm"] < 0.05 for row in metrics["contributions"]}
    assert adds == {"a": True, "b": True, "c": False}


def test_a_view_that_is_no_better_than_chance_adds_nothing():
    table = calibration.beside_noise(40, 1.0, 5037)
    metrics = experiment(table, seed=5037, statistics=FEW, **calibration.FUSED).run().metrics
    (noise,) = (row for row in metrics["contributions"] if row["view"] == "b")
    assert noise["p_value"] < 0.025  # The partial correlation alone is misled here.
    assert noise["p_holm"] == metrics["systems"]["b"]["p_value"] > 0.05


def test_the_measures_view_is_a_rival():
    table = people("between", 20, 3, 0)
    views = {"a": Columns(), "measures": Columns()}
    table["measures_0"] = table["b_0"]
    (check,) = run(table, views=views, protocol=Protocol(n_folds=4, n_inner=2)).metrics["checks"]
    assert (check["given"], check["kind"]) == (["measures"], "rival")


def test_each_persons_scores_equal_scikit_learns():
    table = people("between", 20, 1, 0).replace({"label": {"A": "healthy", "B": "ALS"}})
    result = run(table)
    found, rows = result.metrics["systems"]["a"]["subject"], result.predictions.subjects("a")
    ill, called = rows["label"] == "ALS", rows["predicted"] == "ALS"
    assert found["auc"] == pytest.approx(roc_auc_score(ill, rows["score_ALS"]))
    assert found["sensitivity"] == recall_score(ill, called)
    assert found["specificity"] == recall_score(~ill, ~called)
    wilson = binomtest((ill & called).sum(), ill.sum()).proportion_ci(method="wilson")
    np.testing.assert_allclose(found["sensitivity_interval"], wilson, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_auc_counts_ties_and_weights_as_scikit_learn_does(seed):
    rng, labels = np.random.default_rng(seed), np.arange(30) % 3
    scores, counts = rng.integers(4, size=(30, 3)).astype(float), rng.integers(4, size=30)
    areas = [roc_auc_score(labels == k, scores[:, k], sample_weight=counts) for k in range(3)]
    found = Classes(("a", "b", "c")).auc(scores[None], labels[None], counts[None])
    assert found[0] == pytest.approx(np.mean(areas))


def test_leaving_one_out_does_not_put_a_matched_confound_or_the_mean_below_chance():
    table = people("between", 12, 1, 0)
    number = table["subject"].str[1:].astype(int)
    table["sex"] = np.where(number % 4 < 2, "F", "M")
    assert run(table).metrics["systems"]["confound/sex"]["sample"]["uar"] == 0.5
    rated = table.assign(label=(number // 4 + number % 2).astype(float))
    rated.loc[number == 0, "sex"] = ""
    systems = run(rated, head=Ridge()).metrics["systems"]
    assert [systems[name]["sample"]["r"] for name in ("confound/sex", "baseline/mean")] == [0, 0]


def test_a_rating_is_judged_against_the_mean_by_person_and_by_its_change():
    result = run(people("rating", 30, 4, 0), head=Ridge())
    system, rows = result.metrics["systems"]["a"], result.predictions.samples("a")
    guesses = result.predictions.samples("baseline/mean")["predicted"].to_numpy()
    errors = [((rows["label"] - own) ** 2).sum() for own in (rows["predicted"], guesses)]
    assert system["sample"]["r2"] == pytest.approx(1 - errors[0] / errors[1])
    columns = ["label", "predicted"]
    means = rows.groupby("subject")[columns].mean()
    assert system["subject"]["r"] == pytest.approx(means.corr().iloc[0, 1])
    visits = rows.groupby(["subject", rows["id"].str[:7]])[columns].mean()
    changes = visits - visits.groupby("subject").transform("mean")
    assert system["change"]["r"] == pytest.approx(changes.corr().iloc[0, 1], abs=1e-4)
    assert system["change"]["p_value"] < 0.01


def test_a_rating_known_only_through_diagnosis_has_no_r_within_groups():
    system = run(designed("false: rating by diagnosis, 40"), head=Ridge()).metrics["systems"]["a"]
    assert system["sample"]["r"] > 0.6 > 0.3 > system["within_groups"]["r"]
    assert set(system["within_groups"]["groups"]) == {"HC", "SZ"}


def test_a_subjects_mean_rating_is_permuted_however_many_visits_they_have():
    plan = experiment(people("rating", 6, 1, 0)).plan()
    labels = pd.DataFrame(plan.resampling.replicates(200, 0, 0).labels.T)
    visits = labels.groupby([plan.study.column("subject"), plan.study.column("visit")]).first()
    means = visits.groupby(level=0).mean().round(9)
    assert (means.nunique(axis=1) == 6).all()


@pytest.mark.parametrize("design", ["between", "rating"])
def test_fixed_predictions_for_new_people_are_scored_without_folds(design):
    table = people(design, 30, 3, 0).assign(site=lambda t: t["subject"] < "s015")
    study = experiment(table).plan().study
    value = table["a_0"].to_numpy() / 3
    own = np.column_stack([0.5 - value, value - 0.5]) if design == "between" else value[:, None]
    scores, resampling = {"a": own[None]}, Resampling.of(study)
    predictions = Predictions.of(study, scores, study.target, np.zeros(len(study), int))
    replicates = resampling.replicates(99, 50, 0)
    metrics = score_systems(
        scores, predictions, resampling, replicates, {}, "a", alternatives(study)
    )
    assert metrics["verdict"] == "effect"
    if design == "rating":
        assert metrics["systems"]["a"]["sample"]["r2"] == pytest.approx(
            r2_score(table["label"], value)
        )
    about = {"main": "a", "simulated": True, "metric": study.target.metric, "chance": 0.5}
    assert "On new recordings" in " ".join(summarise(metrics | about))


def test_a_p_value_and_an_interval_that_seem_to_disagree_are_explained():
    metrics = run(people("between", 12, 4, 0)).metrics
    assert "interval still includes" not in " ".join(summarise(metrics))
    metrics["systems"]["a"]["interval"] = [0.45, 1]
    assert "interval still includes chance" in " ".join(summarise(metrics))
