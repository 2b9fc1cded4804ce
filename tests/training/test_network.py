import numpy as np
import pytest
import torch
from pytorch_lightning.loggers import Logger

from planum.core.errors import PlanumError
from planum.core.inputs import Inputs, Layout
from planum.encoders.base import TrainingSet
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

    def augment(self, examples):
        self.seen += examples[:, -1].int().tolist()
        return examples

    def forward(self, examples):
        return self.layer(examples[:, :-1])


class Curves(Logger):
    name = version = ""

    def __init__(self):
        self.rows = []

    def log_metrics(self, metrics, step=None):
        self.rows.append(metrics)

    def log_hyperparams(self, params):
        pass


def rows(n_groups=12, n_classes=3, effect=0.0, weights=None):
    groups = np.repeat(np.arange(n_groups), 5)
    x = np.random.default_rng(0).normal(size=(len(groups), 20))
    x[:, -1] = groups
    targets = groups % n_classes if n_classes else 50 + 10 * x[:, 0]
    if n_classes:
        x[np.arange(len(x)), targets] += effect
    weights = np.ones(len(x)) if weights is None else weights(targets)
    classes = tuple("abc"[:n_classes])
    return x, TrainingSet(Inputs(list(x), LAYOUT), targets, weights, groups.astype(str), classes)


def test_early_stopping_sets_aside_whole_groups_of_each_class_and_keeps_the_best_epoch():
    (x, training), network, curves = rows(), Linear(3, patience=3, epochs=99), Curves()
    network.fit(training, Trainers(logger=curves))
    aside = ~np.isin(x[:, -1], network.seen)
    assert sorted(training.targets[aside]) == [0] * 5 + [1] * 5 + [2] * 5
    losses = [row["loss/validation"] for row in curves.rows if "loss/validation" in row]
    assert len(losses) == np.argmin(losses) + 1 + 3 < 99
    assert len(network.seen) == 45 * len(losses)
    outputs, targets = torch.tensor(network.embed(x[aside])), torch.tensor(training.targets[aside])
    assert float(torch.nn.functional.cross_entropy(outputs, targets)) == pytest.approx(min(losses))


@pytest.mark.parametrize(("n_groups", "patience"), [(12, None), (6, 3)])
def test_every_group_trains_without_patience_or_groups_to_spare(n_groups, patience):
    (x, training), network = rows(n_groups, effect=6), Linear(3, patience=patience, epochs=15)
    network.fit(training, Trainers())
    assert len(network.seen) == 15 * len(x)
    assert (network.embed(x).argmax(1) == training.targets).all()


def test_without_evidence_a_network_learns_the_weighted_share_of_each_class():
    x, training = rows(weights=lambda targets: np.array([0.5, 2, 0.5])[targets])
    x[:] = 0
    network = Linear(3, patience=None, epochs=80)
    network.fit(training, Trainers())
    shares = torch.tensor(network.embed(x[:1])).softmax(1)[0]
    np.testing.assert_allclose(shares, [1 / 6, 4 / 6, 1 / 6], atol=0.02)


def test_regression_predicts_the_target_in_standard_units():
    (x, training), network = rows(n_classes=0), Linear(1, epochs=80, patience=20)
    network.fit(training, Trainers())
    expected = (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()
    np.testing.assert_allclose(network.embed(x)[:, 0], expected, atol=0.15)


@pytest.mark.parametrize("setting", [{"epochs": 0}, {"batch_size": 2.5}, {"validation_share": 1}])
def test_impossible_recipes_are_refused(setting):
    with pytest.raises(PlanumError, match=next(iter(setting))):
        Recipe(**setting)
