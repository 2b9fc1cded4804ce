import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning.loggers import CSVLogger

from benchmarks.toy_studies import train
from planum.core.errors import PlanumError
from planum.core.inputs import Layout
from planum.training.network import Network, Recipe
from planum.training.trainers import Trainers

LAYOUT = Layout(shape=(20,))


class Linear(Network):
    """Notes the group, kept in the last feature, of each example that it trains on."""

    def __init__(self, n_outputs, **settings):
        torch.manual_seed(0)
        super().__init__(LAYOUT, n_outputs, Recipe(learning_rate=0.05, **settings))
        self.layer = torch.nn.Linear(19, n_outputs)
        self.seen = []

    def forward(self, examples):
        if self.training:
            self.seen += examples[:, -1].int().tolist()
        return self.layer(examples[:, :-1])


def rows(n_groups=12, n_classes=3, effect=0.0):
    groups = np.repeat(np.arange(n_groups), 5)
    x = np.random.default_rng(0).normal(size=(len(groups), 20))
    x[:, -1] = groups
    labels = groups % n_classes if n_classes else 50 + 10 * x[:, 0]
    if n_classes:
        x[np.arange(len(x)), labels] += effect
    return x, labels, groups


def test_early_stopping_sets_aside_whole_groups_of_each_class_and_keeps_the_best_epoch(tmp_path):
    (x, labels, groups), network = rows(), Linear(3, patience=3, epochs=99)
    train(network, x, labels, groups, trainers=Trainers(logger=CSVLogger(tmp_path)))
    aside = ~np.isin(groups, network.seen)
    assert sorted(labels[aside]) == [0] * 5 + [1] * 5 + [2] * 5
    curves = pd.read_csv(next(tmp_path.rglob("metrics.csv")))
    losses = curves["val_loss"].dropna().tolist()
    assert len(losses) == np.argmin(losses) + 1 + 3 < 99
    assert len(losses) == curves["train_loss"].count()
    assert len(network.seen) == 45 * len(losses)
    outputs, targets = torch.tensor(network.embed(x[aside])), torch.tensor(labels[aside])
    assert float(torch.nn.functional.cross_entropy(outputs, targets)) == pytest.approx(min(losses))


@pytest.mark.parametrize(("n_groups", "patience"), [(12, None), (6, 3)])
def test_every_group_trains_without_patience_or_groups_to_spare(n_groups, patience):
    x, labels, groups = rows(n_groups, effect=6)
    network = train(Linear(3, patience=patience, epochs=15), x, labels, groups)
    assert len(network.seen) == 15 * len(x)
    assert (network.embed(x).argmax(1) == labels).all()


@pytest.mark.parametrize(
    ("balanced", "expected"), [(False, [1 / 6, 4 / 6, 1 / 6]), (True, [1 / 3] * 3)]
)
def test_without_evidence_a_network_learns_the_weighted_share_of_each_class(balanced, expected):
    x, labels = np.zeros((60, 20)), np.repeat([0, 1, 2], [10, 40, 10])
    network = train(Linear(3, patience=None, epochs=80), x, labels, balanced=balanced)
    shares = torch.tensor(network.embed(x[:1])).softmax(1)[0]
    np.testing.assert_allclose(shares, expected, atol=0.02)


def test_regression_predicts_the_target_in_standard_units():
    x, labels, groups = rows(n_classes=0)
    network = train(Linear(1, epochs=80, patience=20), x, labels, groups)
    expected = (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()
    np.testing.assert_allclose(network.embed(x)[:, 0], expected, atol=0.15)


@pytest.mark.parametrize("setting", [{"epochs": 0}, {"batch_size": 2.5}, {"validation_share": 1}])
def test_impossible_recipes_are_refused(setting):
    with pytest.raises(PlanumError, match=next(iter(setting))):
        Recipe(**setting)
