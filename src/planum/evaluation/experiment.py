"""An experiment: a study, its views, and how they are scored. Every command is a method here."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from planum import __version__
from planum.core.covariates import Coding
from planum.core.errors import PlanumError, Problems
from planum.core.result import Result
from planum.core.study import Study
from planum.core.systems import Systems
from planum.evaluation.base import BaseExperiment
from planum.evaluation.confounds import baselines
from planum.evaluation.extract import feature_tables
from planum.evaluation.loop import FoldLoop, jobs_of
from planum.evaluation.metrics import metrics_of
from planum.evaluation.model import Model
from planum.evaluation.plan import Plan, data_fingerprint
from planum.evaluation.pooling import Pooled
from planum.evaluation.qc import qc_table
from planum.evaluation.resampling import Resampling
from planum.evaluation.runs import check_free, claim
from planum.evaluation.statistics import Statistics
from planum.heads.base import Head
from planum.heads.fusion import Fusion, Stack
from planum.heads.kernel import SVM
from planum.heads.stacker import Stacker
from planum.io.atomic import write_text
from planum.io.cells import column_name
from planum.io.tables import write_table
from planum.report.write import write_report
from planum.studies.source import Source
from planum.training.fold import ReadyBranch
from planum.views.base import Branch, View

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment(BaseExperiment):
    """A cross-validated study, without Hydra.

    Parameters
    ----------
    data
        The study.
    views
        By name. Those whose files the study has are used.
    head
        For each view that brings none of its own. From several, inner folds choose.
    covariates
        Manifest columns that each get a confound baseline. By default, whichever of age, sex,
        site and medication exist.
    regress_out
        Manifest columns to remove from the features, by regression within each training set.
    balanced, leaky_scaling
        See `planum.heads.stacker.Stacker`. Only a replication changes them.
    shortcuts
        Sentences for the report on where a replication is unsound.
    """

    data: Source
    views: Mapping[str, View]
    head: Head | Sequence[Head] = field(default_factory=SVM)
    fusion: Fusion = field(default_factory=Stack)
    statistics: Statistics = field(default_factory=Statistics)
    systems: Systems = field(default_factory=Systems)
    covariates: Sequence[str] | None = None
    regress_out: Sequence[str] = ()
    balanced: bool = True
    leaky_scaling: bool = False
    shortcuts: Sequence[str] = ()

    @property
    def _target(self) -> str:
        return column_name(self.data.target or "label")

    def run(self, output_dir: str | Path | None = None) -> Result:
        """Cross-validate. With ``output_dir``, write every output there, resuming if need be."""
        if output_dir is None:
            return self._evaluate(self.plan(), None)
        check_free(output_dir, settings=self.settings)
        plan = self.plan()
        data = plan.fingerprint()
        with claim(output_dir, settings=self.settings, data=data, version=__version__) as folder:
            return self._evaluate(plan, folder)

    def check(self) -> list[str]:
        """Read every file to its end, and train nothing.

        Returns sentences on the study and the work ahead, or raises one error with all problems.
        """
        plan = self.plan(thorough=True)
        troubled = plan.qc[plan.qc["status"] != "used"]
        exclusions = [f"{row.id} is {row.status}: {row.reason}" for row in troubled.itertuples()]
        return [*exclusions, *plan.notes, plan.outline, "The features are now in the cache."]

    def extract(self, output_dir: str | Path) -> list[Path]:
        """Write the label-free features as CSV tables with a row per sample, and ``qc.csv``."""
        study = replace(self.data, target=None).load(self.workspace)
        plain = replace(self, views={name: view.for_tables() for name, view in self.views.items()})
        branches = {n: b for own in plain._branches(study).values() for n, b in own.items()}
        data, paths = data_fingerprint(study, branches), []
        with claim(output_dir, extraction=self.settings, data=data) as folder:
            for name, ready in self._ready(study, branches).items():
                for title, table in feature_tables(study, name, ready):
                    paths.append(folder / "features" / f"{title}.csv")
                    write_table(table, paths[-1])
            write_table(qc_table(study, branches), folder / "qc.csv")
        return paths

    def plan(self, *, thorough: bool = False) -> Plan:
        """Read the study, compute its label-free features, and lay out the folds."""
        study = self.data.load(self.workspace, thorough=thorough)
        problems = Problems()
        with problems.at("protocol"):
            folds = self.protocol.folds(study, self.seed)
        with problems.at("regress_out"):
            coding = Coding.of(study.covariates, _columns(self.regress_out))
            covariates = coding.complete_matrix(study.covariates, study.column("subject"))
        with problems.at("covariates"):
            named = None if self.covariates is None else _columns(self.covariates)
            confounds = baselines(study, named, self._target)
        if not thorough:
            problems.raise_any()
        owned = self._branches(study, problems)
        views = {name: branch for own in owned.values() for name, branch in own.items()}
        self.systems.check([*self.views, *views])
        fusions = self.systems.fusions(views)
        resampling = Resampling.of(study, folds)
        stacker = Stacker(
            study=study,
            replicates=resampling.replicates(0, 0, self.seed),
            fusion=self.fusion,
            fusions=fusions,
            covariates=covariates,
            adjusted=list(views),
            balanced=self.balanced,
            leaky_scaling=self.leaky_scaling,
        )
        return Plan(
            study=study,
            folds=folds,
            branches=self._ready(study, views | confounds),
            owners={name: view for view, own in owned.items() for name in own},
            main=self.systems.headline([*fusions, *views]),
            stacker=stacker,
            resampling=resampling,
            regressed_out=coding,
        )

    def _evaluate(self, plan: Plan, folder: Path | None) -> Result:
        log.info("\n".join([*plan.notes, plan.outline]))
        permutations, bootstraps, refit = self.statistics.counts(plan.workload.replicate_s)
        replicates = plan.resampling.replicates(permutations, bootstraps, self.seed)
        loop = FoldLoop(
            branches=plan.branches,
            stacker=replace(plan.stacker, replicates=replicates) if refit else plan.stacker,
            main=plan.main,
            trainers=self.trainers,
            seed=self.seed,
            folder=folder,
        )
        jobs = jobs_of(plan.folds, refit=folder is not None)
        pooled = Pooled(plan, jobs, loop.run(jobs, self.workers))
        result = Result(
            study=plan.study,
            predictions=pooled.predictions,
            metrics=metrics_of(pooled, replicates, self.name, self.shortcuts),
            qc=plan.qc,
            settings=self.settings,
            inputs={name: branch.inputs for name, branch in plan.views.items()},
            features={n: f for n in plan.views if (f := plan.branches[n].fixed[0]) is not None},
            explanations=pooled.explanations,
        )
        if folder:
            write_table(result.predictions.table, folder / "predictions.csv")
            write_table(result.qc, folder / "qc.csv")
            self._model(plan, pooled).save(folder / "model")
            write_report(result, folder)
            write_text(folder / "metrics.json", json.dumps(result.metrics, indent=1))
        return result

    def _model(self, plan: Plan, pooled: Pooled) -> Model:
        members = plan.stacker.fusions.get(plan.main, [plan.main])
        source = cast(Source, plan.study.source or self.data)
        return Model(
            source=replace(source, manifest=None, target=None, query=None, columns={}),
            views={plan.owners[name]: self.views[plan.owners[name]] for name in members},
            layouts={name: plan.views[name].inputs.layout for name in members},
            main=plan.main,
            target=self._target,
            classes=plan.study.classes,
            observers=pooled.fitted,
            regressed_out=plan.regressed_out,
            simulated=plan.study.simulated,
        )

    def _branches(
        self, study: Study, problems: Problems | None = None
    ) -> dict[str, dict[str, Branch]]:
        """Each view's branches that have data, with the experiment's heads where they lack any."""
        problems, owned = problems or Problems(), {}
        heads = [self.head] if isinstance(self.head, Head) else self.head
        for name, view in self.views.items():
            with problems.at(f"views.{name}"):
                owned[name] = {
                    system: replace(branch, heads=branch.heads or heads)
                    for system, branch in view.branches(name, study, self.workspace).items()
                    if branch.inputs.present.any()
                }
        problems.raise_any()
        if not any(owned.values()):
            raise PlanumError(
                f"No sample has any of this experiment's views ({', '.join(self.views)}). "
                "Check the manifest's file columns, or choose another experiment."
            )
        return owned

    def _ready(self, study: Study, branches: Mapping[str, Branch]) -> dict[str, ReadyBranch]:
        n_outputs, device = len(study.classes) or 1, self.trainers.accelerator
        return {
            name: ReadyBranch.of(branch, n_outputs, device) for name, branch in branches.items()
        }


def _columns(names: Sequence[str]) -> list[str]:
    """Column names as the manifest's reader spells them."""
    return [column_name(name) for name in ([names] if isinstance(names, str) else names)]
