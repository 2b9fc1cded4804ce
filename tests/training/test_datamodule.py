import numpy as np
import pytest
import torch

from benchmarks.toy_studies import experiment, people
from planum import PlanumError, StudyDataModule
from planum.evaluation.protocols import Protocol


def numbered(design="visits", n_subjects=24):
    """The first feature of each row is its number."""
    table = people(design, n_subjects, 0, 0)
    return table.assign(a_0=np.arange(len(table), dtype=float))


def datamodule(table, **settings):
    torch.manual_seed(0)
    plan = experiment(table, protocol=Protocol(n_folds=4)).plan()
    return StudyDataModule("a", plan.systems["a"].inputs, plan.folds[0], **settings)


def served(table, loader):
    """The table's rows, in the order served, with the label and the weight that each came with."""
    examples, labels, weights = (torch.cat(part).numpy() for part in zip(*loader, strict=True))
    return table.iloc[examples[:, 0].astype(int)].assign(served=labels, weight=weights)


@pytest.mark.parametrize("design", ["visits", "mixed", "rating"])
def test_each_training_row_is_served_once_and_no_subject_is_in_two_sets(design):
    table = numbered(design)
    data = datamodule(table)
    train, validation = served(table, data.train_dataloader()), served(table, data.val_dataloader())
    assert sorted([*train.index, *validation.index]) == list(data.fold.train)
    subjects = [set(rows["subject"]) for rows in (train, validation, table.iloc[data.fold.test])]
    assert all(subjects) and sum(map(len, subjects)) == len(set.union(*subjects)) == 24


def test_the_validation_share_is_of_each_classs_subjects():
    table = numbered()
    validation = served(table, datamodule(table, validation_share=1 / 3).val_dataloader())
    assert validation.groupby("label")["subject"].nunique().to_dict() == {"A": 3, "B": 3}


@pytest.mark.parametrize(("n_subjects", "share"), [(24, 0), (6, 0.2)])
def test_nothing_is_set_aside_at_share_zero_or_from_a_class_of_two(n_subjects, share):
    table = numbered(n_subjects=n_subjects)
    data = datamodule(table, validation_share=share)
    assert data.val_dataloader() == []
    assert sorted(served(table, data.train_dataloader()).index) == list(data.fold.train)


def test_classes_weigh_alike_and_so_do_the_subjects_of_a_class():
    table = numbered()
    table.loc[table["subject"] < "s008", "label"] = "A"
    rows = served(table, datamodule(table, validation_share=0).train_dataloader())
    n_subjects = rows.groupby("label")["subject"].transform("nunique")
    n_rows = rows.groupby("subject")["id"].transform("size")
    np.testing.assert_allclose(rows["weight"], len(rows) / (2 * n_subjects * n_rows), rtol=1e-6)
    assert (rows["served"] == (rows["label"] == "B")).all()
    plain = served(table, datamodule(table, balanced=False).train_dataloader())
    assert (plain["weight"] == 1).all()


def test_a_rating_is_standardised_on_the_training_rows_alone():
    table = numbered("rating")
    rows = served(table, datamodule(table, validation_share=0).train_dataloader())
    expected = (rows["label"] - rows["label"].mean()) / rows["label"].std(ddof=0)
    np.testing.assert_allclose(rows["served"], expected, atol=1e-6)


def test_a_rows_examples_share_its_weight():
    def one_to_three(array):
        return torch.tensor(array).repeat(1 + int(array[0]) % 3, 1)

    table = numbered()
    data = datamodule(table, validation_share=0, balanced=False, examples=one_to_three)
    rows = served(table, data.train_dataloader())
    totals = rows.groupby("id")["weight"].sum()
    np.testing.assert_allclose(totals, len(rows) / len(totals), rtol=1e-6)


def test_a_row_that_lacks_the_view_is_not_served():
    table = numbered()
    table.loc[::3, "a_1"] = np.nan
    data = datamodule(table, validation_share=0)
    rows = served(table, data.train_dataloader())
    assert sorted(rows.index) == [row for row in data.fold.train if row % 3]


def test_batches_are_nearly_equal_and_shuffled_anew_each_epoch():
    table = numbered()
    loader = datamodule(table, batch_size=16).train_dataloader()
    sizes = [len(labels) for _, labels, _ in loader]
    assert max(sizes) <= 16 and max(sizes) - min(sizes) <= 1
    assert list(served(table, loader).index) != list(served(table, loader).index)


@pytest.mark.parametrize("setting", [{"batch_size": 0}, {"validation_share": 1}])
def test_impossible_settings_are_refused(setting):
    with pytest.raises(PlanumError, match="{} is {}".format(*next(iter(setting.items())))):
        datamodule(numbered(), **setting)
