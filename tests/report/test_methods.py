from dataclasses import replace
from functools import partial
from importlib import metadata

import nibabel
import numpy as np
import pytest

from planum.core.inputs import Inputs, VolumeLayout
from planum.encoders.spectrum import Bands
from planum.evaluation.experiment import Experiment
from planum.heads.fusion import SecondHead
from planum.heads.kernel import Logistic
from planum.report.explanations import write_saliency
from planum.report.methods import methods_section
from planum.studies.interviews import Interviews
from planum.views.features import TrackFeatures
from planum.views.voice import TractVariables


def methods(result, views=None, **settings):
    views = views or {"tv": TractVariables()}
    experiment = Experiment(**{"data": Interviews(), "views": views, **settings})
    blocks = methods_section(replace(result, settings=experiment.settings)).blocks
    references = next(block for block in blocks if getattr(block, "kind", "") == "references")
    return " ".join(block for block in blocks if isinstance(block, str)), references.items


OWN_BANDS = TrackFeatures(encoders=[partial(Bands, bands=[(0.1, 0.2)], log=True)])


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"data": Interviews(window_s=2)}, "windows of 2 s"),
        ({"data": Interviews(whole_turns=True)}, "turns longer than 5 s"),
        ({"head": Logistic(C=3.0)}, "logistic regression (C = 3.0)"),
        ({"leaky_scaling": True}, "held-out ones included"),
        ({"regress_out": ["age"]}, "age was regressed out"),
        ({"fusion": SecondHead(out_of_fold=False)}, "fitted to training scores"),
        ({"views": {"tv": TractVariables(features=OWN_BANDS)}}, "ranks 0.1\N{EN DASH}0.2"),
    ],
)
def test_the_methods_follow_the_settings(make_result, settings, phrase):
    result = make_result()
    assert phrase in methods(result, **settings)[0]
    assert phrase not in methods(result)[0]


def test_the_methods_cite_only_what_was_used_in_order_and_give_versions(make_result):
    text, references = methods(make_result())
    assert [entry.partition(",")[0] for entry in references] == [
        "Sivaraman",
        "Siriwardena",
        "Wolpert",
    ]
    assert text.index("[1]") < text.index("[2]") < text.index("stacking [3]")
    assert f"numpy {metadata.version('numpy')}" in text


def test_a_saliency_map_is_written_on_the_inputs_grid(make_result, tmp_path):
    mask, affine = np.zeros((4, 5, 6), dtype=bool), np.diag([-3.0, 3, 3, 1])
    mask[1, 2, 3:5] = True
    inputs = Inputs([], VolumeLayout(shape=(-1, 2), mask=mask, affine=affine))
    maps = {"cnn/temporal": {"voxels": np.array([1.0, 7.0])}}
    result = replace(make_result(), inputs={"cnn/temporal": inputs}, explanations=maps)
    write_saliency(result, tmp_path)
    image = nibabel.load(tmp_path / "figures" / "saliency-cnn-temporal.nii.gz")
    assert image.get_fdata()[1, 2, 4] == 7 and image.get_fdata().sum() == 8
    assert np.array_equal(image.affine, affine)
    assert b"simulated" in image.header["descrip"].item()
