"""A plain LightningModule under a stock Trainer, with planum's datamodule and callback."""

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningModule, Trainer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch.utils.data import DataLoader

from benchmarks.toy_studies import experiment, people
from planum import PlanumError, StackingCallback, StudyDataModule
from planum.evaluation.protocols import Protocol

TABLE = people("between", 12, 3, 0)


class Plain(LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Dropout(0.2), torch.nn.Linear(8, 2)
        )

    def forward(self, examples):
        return self.layers(examples)

    def training_step(self, batch):
        examples, labels, weights = batch
        losses = torch.nn.functional.cross_entropy(self(examples), labels, reduction="none")
        return (losses * weights).mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.05)


def trainer(stacking):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(max_epochs=3, accelerator="cpu", callbacks=[stacking], **quiet)


def plan_of(table, **settings):
    return experiment(table, protocol=Protocol(n_folds=3, n_inner=2), **settings).plan()


def fitted(plan, splits):
    """The callback after a fit of view a to each split, and each split's module."""
    stacking, modules = StackingCallback(plan.stacker), {}
    for split in splits:
        modules[split] = Plain()
        data = StudyDataModule("a", plan.systems["a"].inputs, split, validation_share=0)
        trainer(stacking).fit(modules[split], datamodule=data)
    return stacking, modules


def test_the_head_is_fitted_to_the_modules_outputs_and_fused_with_the_other_view():
    plan = plan_of(TABLE, balanced=False)
    stacking, modules = fitted(plan, plan.splits("a"))
    predictions, expected = stacking.predictions(), np.zeros(len(TABLE))
    x = torch.tensor(TABLE[["a_0", "a_1"]].to_numpy(np.float32))
    for fold in plan.parts:
        outputs = modules[fold].eval()(x).detach().numpy()
        svm = make_pipeline(StandardScaler(), SVC(tol=1e-6))
        svm.fit(outputs[fold.train], TABLE["label"][fold.train])
        expected[fold.test] = svm.decision_function(outputs[fold.test])
    np.testing.assert_allclose(predictions.samples("a")["score_B"], expected, atol=0.02)
    fused = predictions.samples("fused")
    assert set(predictions.systems) == {"a", "b", "fused"}
    assert len(fused) == len(TABLE) and (fused["predicted"] == fused["label"]).mean() > 0.8


def test_held_out_labels_change_no_prediction_and_training_labels_do():
    def scores(flipped):
        table = TABLE.copy()
        rows = table["subject"] == flipped
        table.loc[rows, "label"] = table["label"][rows].map({"A": "B", "B": "A"})
        plan = experiment(table, protocol=Protocol(n_inner=2)).plan()
        fold = plan.parts[3]
        rows = fitted(plan, [fold, *fold.inner])[0].predictions().table
        assert set(rows["subject"]) == {"s003"}
        return rows.drop(columns="label")

    before = scores(None)
    pd.testing.assert_frame_equal(scores("s003"), before, check_exact=True)
    assert not scores("s004").equals(before)


def test_a_module_that_misses_the_inner_folds_is_not_fused_in_silence():
    plan = plan_of(TABLE)
    stacking, _ = fitted(plan, plan.parts)
    with pytest.raises(PlanumError, match=r"plan\.splits\('a'\)"):
        stacking.predictions()


def test_the_callback_says_when_it_has_no_datamodule_or_no_fit():
    stacking = StackingCallback(plan_of(TABLE).stacker)
    batches = [(torch.zeros(4, 2), torch.arange(4) % 2, torch.ones(4))]
    with pytest.raises(PlanumError, match="datamodule=StudyDataModule"):
        trainer(stacking).fit(Plain(), DataLoader(batches, batch_size=None))
    with pytest.raises(PlanumError, match="no fit yet"):
        stacking.predictions()


def test_a_module_that_was_fitted_to_another_fold_is_refused():
    plan, module = plan_of(TABLE), Plain()
    stacking, inputs = StackingCallback(plan.stacker), plan.systems["a"].inputs
    first, second = (StudyDataModule("a", inputs, fold) for fold in plan.parts[:2])
    trainer(stacking).fit(module, datamodule=first)
    with pytest.raises(PlanumError, match="already fitted to another fold"):
        trainer(stacking).fit(module, datamodule=second)
