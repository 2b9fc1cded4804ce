from dataclasses import replace
from functools import partial
from importlib import metadata

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.null_studies import Group, write_study
from planum.core.workers import Workers
from planum.encoders.spectrum import Bands
from planum.evaluation.experiment import Experiment
from planum.evaluation.protocols import Protocol
from planum.heads.fusion import HeadFusion
from planum.heads.kernel import Logistic
from planum.report.methods import methods_section
from planum.stats.statistics import Statistics
from planum.studies.interviews import Interviews
from planum.views.features import TrackFeatures
from planum.views.tables import ActionUnits
from planum.views.voice import TractVariables


@pytest.fixture(scope="module")
def methods(tmp_path_factory):
    """Runs a small study under some settings, and gives its methods' text and references."""
    folder = tmp_path_factory.mktemp("study")
    manifest = write_study(folder, (Group(speech_s=45), Group(speech_s=45)), 0, per_group=4)
    pd.read_csv(manifest).assign(age=np.arange(30, 38)).to_csv(manifest, index=False)

    def run(data=None, tv=None, **settings):
        result = Experiment(
            data=replace(data or Interviews(), manifest=manifest),
            views={"tv": tv or TractVariables(), "fau": ActionUnits()},
            protocol=Protocol(n_folds=2, n_inner=2),
            statistics=Statistics(permutations=0, bootstraps=0),
            workers=Workers(1),
            cache_dir=folder / "cache",
            **settings,
        ).run()
        blocks = methods_section(result).blocks
        references = next(block for block in blocks if getattr(block, "kind", "") == "references")
        return " ".join(block for block in blocks if isinstance(block, str)), references.items

    return run


OWN_BANDS = TrackFeatures(encoders=[partial(Bands, bands=[(0.1, 0.2)], log=True)])


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"data": Interviews(window_s=2)}, "windows of 2 s"),
        ({"data": Interviews(whole_turns=True)}, "turns longer than 5 s"),
        ({"head": Logistic(C=3.0)}, "logistic regression (C = 3.0)"),
        ({"head": KNeighborsClassifier(3)}, "KNeighborsClassifier(n_neighbors=3)"),
        ({"tv": TractVariables(head=Logistic())}, "scored by logistic regression"),
        ({"leaky_scaling": True}, "held-out ones included"),
        ({"regress_out": ["age"]}, "age was regressed out"),
        ({"fusion": HeadFusion(out_of_fold=False)}, "fitted to scores from the training samples"),
        ({"tv": TractVariables(features=OWN_BANDS)}, "ranks 0.1\N{EN DASH}0.2"),
    ],
)
def test_the_methods_follow_the_settings(methods, settings, phrase):
    assert phrase in methods(**settings)[0]
    assert phrase not in methods()[0]


def test_the_methods_cite_only_what_was_used_in_order_and_give_versions(methods):
    text, references = methods()
    assert [entry.partition(",")[0] for entry in references] == [
        "Sivaraman",
        "Siriwardena",
        "Baltrusaitis",
        "Wolpert",
    ]
    assert text.index("[1]") < text.index("[2]") < text.index("stacking [4]")
    assert f"numpy {metadata.version('numpy')}" in text
