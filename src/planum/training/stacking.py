"""Stacking as a post-fit Lightning callback."""

from typing import cast

from pytorch_lightning import Callback, LightningModule, Trainer

from planum.heads.stacker import Stacked, Stacker
from planum.training.fold import FoldModule


class StackingCallback(Callback):
    """Once the encoders are fitted: embeds, fits the heads and fusers, and scores the test rows.

    Attributes
    ----------
    stacked
        The scores and the fitted parts, after ``fit``.
    """

    stacked: Stacked

    def __init__(self, stacker: Stacker) -> None:
        self.stacker = stacker

    # on_train_end would not fire at zero epochs.
    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        fold = cast(FoldModule, pl_module)
        self.stacked = self.stacker.fit(fold.embeddings(), fold.part.train, fold.part.test)
