"""A run laid out: everything that is known before the first fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from planum.core.covariates import Coding
from planum.core.folds import Fold
from planum.core.inputs import Stored
from planum.core.spec import fingerprint
from planum.core.study import Study
from planum.evaluation.loop import jobs_of
from planum.evaluation.protocols import kept_share
from planum.evaluation.qc import qc_table
from planum.evaluation.resampling import Resampling
from planum.evaluation.workload import Workload
from planum.heads.stacker import Stacker
from planum.training.fold import ReadyBranch
from planum.views.base import Branch


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """``branches`` has the views' and then the baselines'; ``owners`` names each one's view."""

    study: Study
    folds: Sequence[Fold]
    branches: Mapping[str, ReadyBranch]
    owners: Mapping[str, str]
    main: str
    stacker: Stacker
    resampling: Resampling
    regressed_out: Coding

    @property
    def views(self) -> dict[str, Branch]:
        return {name: self.branches[name].branch for name in self.owners}

    @cached_property
    def qc(self) -> pd.DataFrame:
        return qc_table(self.study, self.views)

    @cached_property
    def workload(self) -> Workload:
        return Workload.of(self.branches, self.stacker, jobs_of(self.folds, refit=False))

    @property
    def notes(self) -> list[str]:
        notes = [*self.study.notes, f"Views used: {', '.join(self.owners)}."]
        if (share := kept_share(self.folds)) < 0.8:
            notes.append(
                f"The gap around held-out scans leaves {share:.0%} of the rest to train on."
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
        return (
            f"{self.study.table['id'].nunique():,} samples from {people:,} subjects, in "
            f"{len(self.folds)} folds of {self.folds[0].grouping.name}: {work.network_fits:,} fits "
            f"of networks and {work.head_fits:,} of heads, before permutations."
        )

    def fingerprint(self) -> str:
        return data_fingerprint(self.study, {n: b.branch for n, b in self.branches.items()})


def data_fingerprint(study: Study, branches: Mapping[str, Branch]) -> str:
    """Changes with the labels, the covariates or any signal, but not with where the cache lies."""
    signals = {
        name: [(i.path.name, i.member) if isinstance(i, Stored) else i for i in branch.inputs.items]
        for name, branch in branches.items()
    }
    labels = study.table[["id", "subject", "observer", "item", "label"]]
    return fingerprint(labels.to_csv(), study.covariates.to_csv(), signals)
