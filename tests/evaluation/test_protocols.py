import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.toy_studies import people, runs
from planum.core.errors import PlanumError
from planum.core.study import Study
from planum.evaluation.protocols import LeaveOneOut, LeaveOneSampleOut, Protocol
from planum.stats.resampling import Resampling

designs = st.sampled_from(["between", "visits", "mixed", "rating"])


def permutations(study, n=30):
    folds = Protocol().folds(study)
    replicates = Resampling.of(study, folds).replicates(n, 0, seed=0)
    return replicates.labels[replicates.permutations]


@given(design=designs, n_subjects=st.integers(8, 45), seed=st.integers(0, 99))
def test_no_subject_is_on_both_sides_of_any_split(design, n_subjects, seed):
    study = Study(table=people(design, n_subjects, 0, seed))
    folds, subjects = Protocol().folds(study, seed), study.column("subject")
    assert len(folds) == (n_subjects if n_subjects <= 20 else 10)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(study)))
    inner = folds[0].inner
    assert len(inner) == 5
    assert sorted(np.concatenate([fold.test for fold in inner])) == list(folds[0].train)
    for fold in (*folds, *inner):
        assert not set(subjects[fold.train]) & set(subjects[fold.test])


def with_column(table, **column):
    return Study(table=table, covariates=table.assign(**column))


def test_a_whole_site_is_held_out_and_inner_folds_keep_subjects_whole():
    table = people("visits", 30, 0, 0)
    site = table["subject"].str[1:].astype(float) % 3
    folds = Protocol(hold_out="Site").folds(with_column(table, site=site))
    assert [set(site[fold.test]) for fold in folds] == [{0}, {1}, {2}]
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(table.index)
        assert (fold.grouping.name, fold.inner[0].grouping.name) == ("sites", "subjects")


@given(seed=st.integers(0, 99), n_values=st.integers(2, 6), moved=st.sampled_from([0.02, 1]))
def test_holding_out_a_column_never_trains_on_a_tested_subject(seed, n_values, moved):
    table, rng = people("between", 36, 0, seed), np.random.default_rng(seed)
    text = table["subject"].str[1:].astype(int) // 2 % n_values
    text = text.mask(rng.random(len(table)) < moved, rng.integers(n_values, size=len(table)))
    folds = Protocol(hold_out="text").folds(with_column(table, text=text))
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(table.index)
    for fold in folds:
        for column in (text, table["subject"]):
            assert not set(column[fold.train]) & set(column[fold.test])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"clinic": 1}, "has no such column"),
        ({"site": 1}, "is 1 in every row"),
        ({"site": lambda t: t["label"].where(t["subject"] != "s003")}, "empty for s003"),
        ({"site": lambda t: t["label"] + "x"}, "tests ax has no sample in class 'A'"),
    ],
)
def test_a_column_that_cannot_be_held_out_is_refused(column, message):
    with pytest.raises(PlanumError, match=message):
        Protocol(hold_out="site").folds(with_column(people("between", 8, 0, 0), **column))


def test_folds_are_stratified():
    study = Study(table=people("between", 40, 0, 0))
    for fold in Protocol().folds(study):
        assert study.table.iloc[fold.test].groupby("label")["subject"].nunique().tolist() == [2, 2]


def test_leave_one_out_ignores_the_size_of_the_study():
    assert len(LeaveOneOut().folds(Study(table=people("between", 25, 0, 0)))) == 25


def test_a_rating_that_only_one_person_departs_from_is_refused():
    names = list("abcdefgh")
    table = {
        "id": names,
        "subject": names,
        "item": names,
        "observer": "",
        "label": [18.0] * 7 + [30],
    }
    with pytest.raises(PlanumError, match="Apart from h, everyone is rated 18"):
        Protocol().folds(Study(table=pd.DataFrame(table)))


def test_a_class_with_one_subject_is_refused():
    table = people("between", 6, 0, 0)
    table.loc[table["subject"] == "s002", "label"] = "C"
    with pytest.raises(PlanumError, match=r"tests s002 has no sample in class 'C'"):
        Protocol().folds(Study(table=table))


@pytest.mark.parametrize(
    ("table", "held_out"),
    [
        (runs(3, 0, 0, n_listeners=2), "runs"),
        (runs(1, 0, 0), "blocks"),
        (runs(2, 0, 0, n_listeners=3, stimuli=True), "stimuli"),
    ],
)
def test_no_test_utterance_nor_a_scan_near_it_enters_training(table, held_out):
    folds = Protocol().folds(Study(table=table))
    assert folds[0].grouping.name == held_out
    for fold in (*folds, *folds[0].parts()[0].inner):
        train, test = table.iloc[fold.train], table.iloc[fold.test]
        assert not set(train["id"]) & set(test["id"])
        pairs = train.merge(test, on=["observer", "run"])
        assert ((pairs["onset_s_x"] - pairs["onset_s_y"]).abs() >= 3 + 12).all()


def test_the_papers_protocol_trains_on_the_neighbours():
    fold = LeaveOneSampleOut().folds(Study(table=runs(1, 0, 0)))[5]
    assert fold.test.tolist() == [5]
    assert {4, 6} <= set(fold.train)


@given(design=designs, n_subjects=st.sampled_from([10, 30]), seed=st.integers(0, 99))
def test_permutations_move_whole_recordings_and_keep_their_labels(design, n_subjects, seed):
    study = Study(table=people(design, n_subjects, 0, seed))
    unit = "subject" if study.one_label_per("subject") else "item"
    before = study.table.assign(target=study.labels).groupby(unit)["target"].first()
    labellings = permutations(study, 5)
    assert (labellings != study.labels).any()
    for labels in labellings:
        after = study.table.assign(target=labels).groupby(unit)["target"]
        assert after.nunique().max() == 1
        if design != "rating":
            assert sorted(after.first()) == sorted(before)
            continue
        # People trade their mean ratings, and apart from those, their changes between visits.
        found, expected = (
            each.groupby(each.index.str[:4]).transform("mean") for each in (after.first(), before)
        )
        np.testing.assert_allclose(np.unique(found.round(9)), np.unique(expected.round(9)))
        np.testing.assert_allclose(
            sorted(after.first() - found), sorted(before - expected), atol=1e-9
        )


@pytest.mark.parametrize("stimuli", [True, False])
def test_one_permutation_serves_all_listeners(stimuli):
    table = runs(2, 0, 0, n_listeners=3, stimuli=stimuli)
    event = table["id"].str[-3:]
    for labels in permutations(Study(table=table)):
        assert table.assign(target=labels).groupby(event)["target"].nunique().max() == 1


def test_blocks_of_a_run_are_permuted_whole():
    labellings = permutations(Study(table=runs(1, 0, 0))).reshape(30, 12, 4)
    assert (labellings == labellings[..., :1]).all()
    assert len(np.unique(labellings[..., 0], axis=0)) > 10


def test_stimuli_that_share_blocks_of_one_label_are_never_split():
    table, rng = runs(1, 0, 0, n_listeners=3, block=8), np.random.default_rng(0)
    turn = table.groupby(["observer", "label"])["label"].transform(
        lambda own: rng.permutation(len(own))
    )
    table["id"] = table["item"] = table["label"] + turn.astype(str)
    with pytest.raises(PlanumError, match="share a block of one label"):
        Protocol().folds(Study(table=table))


def test_fast_shuffled_stimuli_get_more_folds_so_that_the_gap_leaves_enough():
    study = Study(table=runs(2, 0, 0, n_listeners=2, n_blocks=60, block=1, stimuli=True))
    folds = Protocol(n_folds=4).folds(study)
    assert len(folds) == 16
    assert np.mean([len(fold.train) for fold in folds]) > len(study) / 2
