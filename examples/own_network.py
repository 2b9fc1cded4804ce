"""Train a plain LightningModule on the voice, and fuse it with an SVM on the face.

python examples/own_network.py [MANIFEST]
"""

import sys

import pytorch_lightning as pl
import torch

import planum
from planum.evaluation.protocols import Protocol
from planum.studies.interviews import Interviews
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


class SpectrumNet(pl.LightningModule):
    """A linear readout of the log eigenspectrum."""

    def __init__(self, n_inputs, n_classes):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.BatchNorm1d(n_inputs, momentum=None), torch.nn.Linear(n_inputs, n_classes)
        )

    def forward(self, spectra):
        return self.layers(spectra.flatten(1).clamp(min=1e-6).log())

    def loss(self, batch):
        spectra, labels, weights = batch
        losses = torch.nn.functional.cross_entropy(self(spectra), labels, reduction="none")
        return (losses * weights).mean()

    def training_step(self, batch):
        return self.loss(batch)

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


def main(manifest=None, cache_dir=None):
    torch.manual_seed(0)
    plan = planum.Experiment(
        data=Interviews(manifest=manifest, simulated_query="label != 'MDD'"),
        views={"tv": TractVariables(), "fau": ActionUnits()},
        protocol=Protocol(n_folds=3, n_inner=2),
        cache_dir=cache_dir,
    ).plan()
    inputs, target = plan.systems["tv"].inputs, plan.study.target

    stacking = planum.StackingCallback(plan.stacker)
    for fold in plan.splits("tv"):  # Each fold, and its inner folds for the fusion.
        trainer = pl.Trainer(
            max_epochs=10,
            callbacks=[stacking],
            devices=1,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        network = SpectrumNet(inputs.layout.shape[-1], target.n_outputs)
        trainer.fit(network, datamodule=planum.StudyDataModule("tv", inputs, fold))

    predictions = stacking.predictions()
    for system in ("tv", "fau", "fused"):
        scores = target.metrics(predictions.samples(system))
        print(f"{system}: UAR {scores['uar']:.2f} on {scores['n']} held-out samples")
    return predictions


if __name__ == "__main__":
    main(*sys.argv[1:2])
