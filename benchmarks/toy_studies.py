"""Simulated studies whose features are drawn directly, to exercise everything after the views."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from planum import Experiment, StudyDataModule
from planum.core.folds import Fold, Grouping, Splitter
from planum.core.inputs import Inputs, Layout
from planum.core.study import Study
from planum.core.workers import Workers
from planum.encoders.base import Flatten
from planum.evaluation.loop import FoldLoop
from planum.studies.source import Source
from planum.training.network import Network
from planum.training.trainers import Trainers
from planum.views.base import View


@dataclass(frozen=True, kw_only=True)
class Table(Source):
    """A study from a table in memory. Its ``a_*`` and ``b_*`` columns are two views' features.

    Those named ``measured_*`` stand for what planum measures in a recording.
    """

    rows: str

    def load(self, workspace, *, thorough=False):
        table = pd.read_pickle(self.manifest) if self.manifest else _TABLES[self.rows]
        own = ["id", "subject", "observer", "item", "label", "visit", "run", "onset_s", "offset_s"]
        qc = table[["id", "subject"]].assign(status="used", samples=1, reason="")
        measured = table.filter(regex="^measured_")
        features = table.filter(regex=r"^[a-z]+_\d+$")
        return Study(
            table=table.filter(own).join(features),
            covariates=table.drop(columns=[*measured, *features]),
            confounds=measured.rename(columns=lambda name: name.removeprefix("measured_")),
            qc=qc,
            simulated=True,
        )


@dataclass(frozen=True, kw_only=True)
class Columns(View):
    """The columns that start with the view's name, for some ``candidates`` among encoders."""

    candidates: tuple = (Flatten,)
    shared: bool = False

    def inputs(self, name, study, workspace, trained=None):
        values = study.table.filter(regex=f"^{name}_").to_numpy(float)
        items = [row if len(row) and np.isfinite(row).all() else None for row in values]
        return Inputs(items, Layout(shape=values.shape[1:]), shared=self.shared)

    def encoders(self):
        return self.candidates


_TABLES = {}


def experiment(table, **settings):
    key = str(pd.util.hash_pandas_object(table).sum())
    _TABLES[key] = table.reset_index(drop=True)
    defaults = {"views": {"a": Columns(), "b": Columns()}, "workers": Workers(1)}
    return Experiment(data=Table(rows=key), **defaults | settings)


def fold_loop(run, stacker):
    """An experiment's loop around another stacker, to fit single folds with."""
    return FoldLoop(
        stacker=stacker,
        main="fused",
        datamodule=run.datamodule,
        stacking=run.stacking,
        trainers=run.trainers,
        seed=run.seed,
    )


def all_rows(inputs, labels, subjects=None):
    """A fold that trains on every row. Float labels are a rating, and others are classes."""
    ids = np.arange(len(inputs.items))
    subjects = ids if subjects is None else subjects
    columns = {"id": ids, "subject": subjects, "observer": "", "item": ids, "label": labels}
    study = Study(table=pd.DataFrame(columns))
    splitter = Splitter(study, [Grouping("subjects", study.codes("subject"))], 5, None, 0)
    return Fold(ids, ids[:0], splitter)


def train(encoder, arrays, labels, subjects=None, *, trainers=None, balanced=False):
    """Fit one encoder to some arrays, as the fold loop would, and return it in eval mode."""
    inputs = Inputs(list(arrays), encoder.layout)
    fold = all_rows(inputs, labels, subjects)
    if not isinstance(encoder, Network):
        encoder.fit(StudyDataModule("toy", inputs, fold, balanced=balanced))
        return encoder.eval()
    recipe = encoder.recipe
    data = StudyDataModule(
        "toy",
        inputs,
        fold,
        balanced=balanced,
        examples=encoder.examples,
        batch_size=recipe.batch_size,
        validation_share=recipe.validation_share if recipe.patience else 0,
    )
    (trainers or Trainers()).make(recipe.epochs).fit(encoder, datamodule=data)
    return encoder.eval()


def people(design, n_subjects, effect, seed, n_samples=4):
    """Subjects differ from each other as much as their samples do, and visits a little.

    ``between``: a label per subject. ``visits``: the same, over one to four visits.
    ``mixed``: a label per recording; some subjects have both, and some only one.
    ``within``: a label per sample, and every subject has both, at a strength of their own.
    ``rating``: a number per visit. ``effect`` is the class difference in each feature.
    """
    rng, rows = np.random.default_rng(seed), []
    if design == "within":
        return _within(rng, n_subjects, effect, n_samples)
    for subject in range(n_subjects):
        trait, tendency = rng.normal(size=4), rng.normal()
        for visit in range(1 if design == "between" else rng.integers(1, 5)):
            value = subject % 2
            if design == "mixed" and subject % 4 < 2 and visit:
                value = rng.integers(2)
            elif design == "rating":
                value = tendency + 0.3 * rng.normal()
            mean = trait + 0.5 * rng.normal(size=4) + effect * value
            for sample in range(rng.integers(max(n_samples - 2, 1), n_samples + 3)):
                item = f"s{subject:03}-v{visit}"
                label = float(value) if design == "rating" else "AB"[value]
                about = [f"{item}-{sample}", f"s{subject:03}", "", item, label, str(visit)]
                rows.append([*about, *mean + rng.normal(size=4)])
    columns = ["id", "subject", "observer", "item", "label", "visit", "a_0", "a_1", "b_0", "b_1"]
    return pd.DataFrame(rows, columns=columns)


def _within(rng, n_subjects, effect, n_samples):
    subjects, turns = np.divmod(np.arange(n_subjects * n_samples), n_samples)
    strengths = effect * (1 + 0.25 * rng.normal(size=(n_subjects, 1)))
    features = 0.5 * rng.normal(size=(n_subjects, 4))[subjects] + rng.normal(size=(len(turns), 4))
    features += strengths[subjects] * (turns % 2 - 0.5)[:, None]
    return table_of(np.array(["A", "B"])[turns % 2], subjects, a=features[:, :2], b=features[:, 2:])


def table_of(labels, subjects, **views):
    """A study with an item per row, from each view's ``(row, feature)`` array."""
    ids = [f"r{row:05}" for row in range(len(labels))]
    columns = {"id": ids, "subject": [f"s{s:03}" for s in subjects], "observer": "", "item": ids}
    features = {f"{view}_{k}": own for view, all_ in views.items() for k, own in enumerate(all_.T)}
    return pd.DataFrame(columns | {"label": labels} | features)


def runs(n_runs, effect, seed, n_listeners=1, n_blocks=12, block=4, stimuli=False, step_s=3.0):
    """Blocks of 3 s events in drifting noise. Listeners may hear shared, shuffled stimuli."""
    rng, tables, n = np.random.default_rng(seed), [], n_blocks * block
    labels = np.concatenate([rng.permutation(n_blocks) % 2 for _ in range(n_runs)]).repeat(block)
    sound = rng.normal(size=(len(labels), 2)) + effect * labels[:, None]
    for listener in range(n_listeners):
        heard = rng.permutation(len(labels)) if stimuli else np.arange(len(labels))
        drift = lfilter([0.6], [1, -0.8], rng.normal(size=(len(labels), 4)), axis=0)
        features = drift + 0.5 * rng.normal(size=drift.shape) + effect * labels[heard, None]
        if stimuli:
            features[:, :2] = sound[heard]
        ids = [f"u{k:03}" if stimuli else f"p{listener}-e{k:03}" for k in heard]
        onsets = step_s * (np.arange(len(labels)) % n)
        table = pd.DataFrame(features, columns=["a_0", "a_1", "b_0", "b_1"]).assign(
            id=ids,
            item=ids,
            subject=f"p{listener}",
            observer=f"p{listener}",
            label=np.array(["A", "B"])[labels[heard]],
            run=(np.arange(len(labels)) // n).astype(str),
            onset_s=onsets,
            offset_s=onsets + 3,
        )
        tables.append(table)
    return pd.concat(tables, ignore_index=True)
