"""A run laid out: everything that is known before the first fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from planum.core.covariates import Regressors
from planum.core.flow import flow_sentences, flow_table, unequal_losses
from planum.core.folds import Fold
from planum.core.inputs import CachedArray
from planum.core.spec import fingerprint
from planum.core.study import Study
from planum.evaluation.protocols import kept_share
from planum.evaluation.workload import Workload
from planum.report.wording import count
from planum.stats.confounds import Alternative
from planum.stats.resampling import Resampling
from planum.training.stacker import Stacker
from planum.training.system import ViewSystem


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """``others`` may predict the label too. ``left_out`` says what is not used, and why."""

    study: Study
    folds: Sequence[Fold]
    main: str
    stacker: Stacker
    resampling: Resampling
    regressed_out: Regressors
    others: Sequence[Alternative] = ()
    left_out: Sequence[str] = ()

    @cached_property
    def systems(self) -> dict[str, ViewSystem]:
        """Those of the views. The stacker has the baselines too."""
        return {name: system for name, system in self.stacker.systems.items() if system.view}

    @cached_property
    def parts(self) -> list[Fold]:
        """What is fitted: each fold, or with listeners each one's part of each fold."""
        return [part for fold in self.folds for part in fold.parts()]

    def splits(self, system: str) -> list[Fold]:
        """Every fold and inner fold to which an encoder of this system must be fitted."""
        return [split for part in self.parts for split in self.stacker.splits(system, part)]

    @cached_property
    def qc(self) -> pd.DataFrame:
        return self.study.qc_table(system.inputs for system in self.systems.values())

    @cached_property
    def workload(self) -> Workload:
        permuted = self.resampling.replicates(3, 0, 0).labels[1:]
        return Workload.of(self.stacker, self.parts, permuted)

    @property
    def notes(self) -> list[str]:
        flow = flow_table(self.study, [system.inputs for system in self.systems.values()])
        notes = [*self.study.notes, *flow_sentences(flow), *unequal_losses(flow), *self.left_out]
        notes.append(f"Views used: {', '.join(self.systems)}.")
        if self.study.is_time_series and (share := kept_share(self.folds)) < 0.8:
            notes.append(
                f"Scans close to a held-out one are not trained on, which leaves {share:.0%} of "
                "the training scans."
            )
        if self.workload.thinned:
            notes.append(
                f"The heads of {', '.join(self.workload.thinned)} learn from at most head.max_rows "
                "samples, drawn evenly from the subjects. Every sample is scored."
            )
        return notes

    @property
    def outline(self) -> str:
        work, people = self.workload, self.study.table["subject"].nunique()
        networks = f" and {work.network_fits:,} of networks" if work.network_fits else ""
        return (
            f"{self.study.table['id'].nunique():,} samples from {count(people, 'subject')}, in "
            f"{len(self.folds)} folds of {self.folds[0].grouping.name}. That takes "
            f"{work.head_fits:,} fits of heads{networks}, before permutations."
        )


def data_fingerprint(study: Study, systems: Mapping[str, ViewSystem]) -> str:
    """Changes with the labels, the covariates or any signal, but not with where the cache lies."""
    signals = {
        name: [(i.path.name, i.member) if isinstance(i, CachedArray) else i for i in s.inputs.items]
        for name, s in systems.items()
    }
    labels = study.table[["id", "subject", "observer", "item", "label"]]
    return fingerprint(labels.to_csv(), study.covariates.to_csv(), signals)
