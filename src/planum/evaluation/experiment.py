"""An experiment: a study, its views, and how they are scored. Every command is a method here."""

import json
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from planum import __version__
from planum.core.covariates import Regressors
from planum.core.errors import PlanumError, Problems, Unavailable
from planum.core.flow import losses
from planum.core.folds import Fold, with_same_class_sizes
from planum.core.predictions import Predictions
from planum.core.result import Result
from planum.core.study import Study
from planum.core.systems import Systems
from planum.evaluation.base import BaseExperiment
from planum.evaluation.centring import centred
from planum.evaluation.extract import feature_tables
from planum.evaluation.familiar import Familiar
from planum.evaluation.loop import FoldLoop, all_data
from planum.evaluation.model import FittedSystem, Model
from planum.evaluation.overlap import TrainingFiles
from planum.evaluation.plan import Plan, data_fingerprint
from planum.evaluation.results import result_of
from planum.heads.estimator import as_heads
from planum.heads.fusion import Fusion, WeightedFusion
from planum.heads.kernel import SVM
from planum.io.atomic import write_text
from planum.io.cells import column_name
from planum.io.tables import write_table
from planum.report.write import write_report
from planum.stats.baselines import baselines
from planum.stats.confounds import alternatives, one_sided_covariates
from planum.stats.resampling import Resampling
from planum.stats.statistics import Statistics
from planum.storage.outputs import check_free, claim
from planum.storage.parts import check_storable
from planum.studies.source import Source
from planum.training.datamodule import StudyDataModule
from planum.training.stacker import FoldResult, Stacker
from planum.training.stacking import StackingCallback
from planum.training.system import ViewSystem
from planum.views.base import View

log = logging.getLogger(__name__)

_SAME_CLASS_SIZES = (
    "Each class is cut at random to one size in all training sets, since this head could tell the "
    "held-out class from which one is short. With statistics.refit=true they stay whole."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment(BaseExperiment):
    """A cross-validated study, without Hydra.

    Parameters
    ----------
    data
        The study's recordings and labels: `Interviews`, `Utterances` or `Listeners`.
    views
        The ways to describe a sample, by name. One that cannot run on this study is an error.
    optional_views
        The names of the views that are instead left out, with a note, if they cannot run.
    head
        The classifier or regressor for each view that has none of its own: one of planum's, or
        a scikit-learn estimator. From a list, inner folds choose.
    datamodule, stacking
        Make the `StudyDataModule` of each fit, and the `StackingCallback` of each fold.
    covariates
        Manifest columns that are confounds. By default those with a usual name, such as age, sex,
        site or medication.
    regress_out
        Manifest columns to remove from the features, by regression within each training set.
    balanced, leaky_scaling
        See `planum.training.stacker.Stacker`. Only a replication changes them.
    shortcuts
        Sentences for the report on where a replication is unsound.
    fusion
        How the views' scores are combined.
    systems
        Which views are fused, and which system is the main one.
    protocol
        How the study is split into folds.
    statistics
        How many permutations and bootstraps give the p-values and intervals.
    name
        The report's title.
    seed
        Decides the folds, the permutations and the start of every network.
    trainers
        The device, and any other arguments for the Lightning Trainer of each network.
    workers
        How many processes share the work, on this machine or on a cluster.
    cache_dir
        Where features are kept between runs. The default is the user's cache folder.
    """

    data: Source
    views: Mapping[str, View]
    optional_views: Collection[str] = ()
    head: Any = field(default_factory=SVM)
    datamodule: Callable[..., StudyDataModule] = StudyDataModule
    stacking: Callable[[Stacker], StackingCallback] = StackingCallback
    fusion: Fusion = field(default_factory=WeightedFusion)
    statistics: Statistics = field(default_factory=Statistics)
    systems: Systems = field(default_factory=Systems)
    covariates: Sequence[str] | None = None
    regress_out: Sequence[str] = ()
    balanced: bool = True
    leaky_scaling: bool = False
    shortcuts: Sequence[str] = ()

    @property
    def _target_column(self) -> str:
        return column_name(self.data.target or "label")

    def run(self, output_dir: str | Path | None = None) -> Result:
        """Cross-validate, and return the predictions and their metrics.

        Parameters
        ----------
        output_dir
            The folder for the report, the tables and the model. A run that was stopped resumes
            there. With None, the result is only returned.
        """
        if output_dir is None:
            return self._evaluate(self.plan(), None)
        check_free(output_dir, settings=self.settings)
        check_storable(
            [getattr(head, "estimator", None) for head in as_heads(self.head)], "The head"
        )
        plan = self.plan()
        data = data_fingerprint(plan.study, plan.stacker.systems)
        with claim(output_dir, settings=self.settings, data=data, version=__version__) as folder:
            return self._evaluate(plan, folder)

    def check(self) -> list[str]:
        """Read every file to its end, and train nothing.

        Returns sentences on the study and the work ahead, or raises one error with all problems.
        """
        plan = self.plan(thorough=True)
        return [*losses(plan.qc), *plan.notes, plan.outline, "The features are now in the cache."]

    def extract(self, output_dir: str | Path) -> list[Path]:
        """Write the label-free features as tables with a row per sample, and return their paths.

        Parameters
        ----------
        output_dir
            Gets ``features/*.csv`` and ``qc.csv``.
        """
        views = {name: view.for_tables() for name, view in self.views.items()}
        plain = replace(self, data=replace(self.data, target=None), views=views)
        study = plain.data.study(self.workspace)
        systems = self._prepared(study, plain._systems(study, Problems())[0])
        data, paths = data_fingerprint(study, systems), []
        with claim(output_dir, extraction=self.settings, data=data) as folder:
            for name, system in systems.items():
                for title, table in feature_tables(study, name, system):
                    paths.append(folder / "features" / f"{title}.csv")
                    write_table(table, paths[-1])
            write_table(study.qc_table(s.inputs for s in systems.values()), folder / "qc.csv")
        return paths

    def plan(self, *, thorough: bool = False) -> Plan:
        """Read the study, compute its label-free features, and lay out the folds.

        Parameters
        ----------
        thorough
            Read every file to its end, and collect all problems before raising, as `check` does.
        """
        study = self.data.study(self.workspace, thorough=thorough)
        problems = Problems()
        with problems.at("protocol"):
            folds = self.protocol.folds(study, self.seed)
        with problems.at("regress_out"):
            if "subject" in _columns(self.regress_out):
                raise PlanumError(
                    "subject cannot be regressed out, because a held-out person is in no training "
                    "set. data.centre=true subtracts each person's own mean."
                )
            regressors = Regressors.of(study.covariates, _columns(self.regress_out))
            covariates = regressors.complete_matrix(study.covariates, study.column("subject"))
        with problems.at("covariates"):
            named = None if self.covariates is None else _columns(self.covariates)
            others = alternatives(study, named, self._target_column, _columns(self.regress_out))
        if not thorough:
            problems.raise_any()
        systems, left_out = self._systems(study, problems)
        left_out += one_sided_covariates(study, named, self._target_column)
        self.systems.check([*self.views, *systems])
        fusions = self.systems.fusions(systems, getattr(study, "tasks", ()))
        resampling = Resampling.of(study, folds)
        quick = all(head.quick for system in systems.values() for head in system.heads)
        if not quick and not self.statistics.refit and resampling.overlooks_class_sizes(folds):
            folds = with_same_class_sizes(folds, resampling.units)
            left_out.append(_SAME_CLASS_SIZES)
        stacker = Stacker(
            study=study,
            systems=self._prepared(study, systems | baselines(resampling, others), folds),
            replicates=resampling.replicates(0, 0, self.seed),
            fusion=self.fusion.seeded(self.seed),
            fusions=fusions,
            covariates=covariates,
            balanced=self.balanced,
            leaky_scaling=self.leaky_scaling,
            refit_slow_heads=bool(self.statistics.refit),
        )
        return Plan(
            study=study,
            folds=folds,
            main=self.systems.headline([*fusions, *systems]),
            stacker=stacker,
            resampling=resampling,
            others=others,
            regressed_out=regressors,
            left_out=left_out,
        )

    def _evaluate(self, plan: Plan, folder: Path | None) -> Result:
        log.info("\n".join([*plan.notes, plan.outline]))
        permutations, bootstraps, refit = self.statistics.counts(plan.workload.replicate_s)
        replicates = plan.resampling.replicates(permutations, bootstraps, self.seed)
        loop = FoldLoop(
            stacker=replace(plan.stacker, replicates=replicates) if refit else plan.stacker,
            main=plan.main,
            datamodule=self.datamodule,
            stacking=self.stacking,
            trainers=self.trainers,
            seed=self.seed,
            folder=folder,
        )
        final, n_parts = all_data(plan.folds[0]) if folder else [], len(plan.parts)
        results = loop.run([*plan.parts, *final], self.workers)
        result = result_of(plan, results[:n_parts], replicates, self.views, self.settings)
        if folder:
            write_table(result.predictions.table, folder / "predictions.csv")
            write_table(result.qc, folder / "qc.csv")
            self._model(plan, results, result.predictions).save(folder / "model")
            write_report(result, folder)
            write_text(folder / "metrics.json", json.dumps(result.metrics, indent=1))
        return result

    def _model(self, plan: Plan, results: Sequence[FoldResult], held_out: Predictions) -> Model:
        """From each observer's fit to all the data, which follow the folds among ``results``."""
        folds, final = results[: len(plan.parts)], results[len(plan.parts) :]
        members = plan.stacker.only(plan.main).systems
        fitted = [FittedSystem.of(result, members, plan.main) for result in final]
        layouts = {name: system.inputs.layout for name, system in members.items()}
        return Model(
            source=cast(Source, plan.study.source or self.data),
            views={system.view: self.views[system.view] for system in members.values()},
            layouts=layouts,
            main=plan.main,
            target=plan.study.target,
            target_column=self._target_column,
            observers=dict(zip(plan.study.observers, fitted, strict=True)),
            regressed_out=plan.regressed_out,
            simulated=plan.study.simulated,
            covariates=None if self.covariates is None else _columns(self.covariates),
            calibrations=held_out.calibrate([plan.main, *members]),
            familiar=Familiar.of(plan.study, folds, members),
            training_files=TrainingFiles.of(plan.study, layouts.values(), self.workspace.cache),
        )

    def _systems(self, study: Study, problems: Problems) -> tuple[dict[str, ViewSystem], list[str]]:
        """The views' systems, each with its heads; and a sentence on each view that is left out."""
        systems: dict[str, ViewSystem] = {}
        left_out, heads = [], as_heads(self.head)
        for name, view in self.views.items():
            with problems.at(f"views.{name}"):
                try:
                    own = view.systems(name, study, self.workspace)
                    if not any(system.inputs.present.any() for system in own.values()):
                        raise Unavailable("no sample has it.")
                except Unavailable as error:
                    if name not in self.optional_views:
                        raise PlanumError(f"the {name} view cannot run: {error}") from error
                    left_out.append(f"The {name} view is left out: {error}")
                else:
                    shared = dict.fromkeys(system.inputs for system in own.values())
                    inputs = {each: centred(each, study, self.data) for each in shared}
                    for n, s in own.items():
                        seeded = [head.seeded(self.seed) for head in s.heads or heads]
                        systems[n] = replace(s, inputs=inputs[s.inputs], heads=seeded)
        problems.raise_any()
        if not systems:
            raise PlanumError(" ".join(["None of this experiment's views can run.", *left_out]))
        return systems, left_out

    def _prepared(
        self, study: Study, systems: Mapping[str, ViewSystem], folds: Sequence[Fold] = ()
    ) -> dict[str, ViewSystem]:
        parts = [part for fold in folds for part in fold.parts()]
        n_outputs, device = study.target.n_outputs, self.workspace.device
        prepared, alike, problems = {}, dict[tuple, ViewSystem](), Problems()
        for name, system in systems.items():
            key = system.feature_key
            with problems.at(f"The {name} view"):
                if key not in alike:
                    alike[key] = system.prepared(n_outputs, device, parts)
                prepared[name] = replace(alike[key], heads=system.heads, view=system.view)
        problems.raise_any()
        return prepared


def _columns(names: Sequence[str]) -> list[str]:
    """Column names as the manifest's reader spells them."""
    return [column_name(name) for name in ([names] if isinstance(names, str) else names)]
