import numpy as np
import pytest

from planum.core.inputs import VolumeLayout
from planum.report.brain import region_overlay, saliency_figure, saliency_image

NORMALISED = np.array([[-10.0, 0, 0, 80], [0, 10, 0, -110], [0, 0, 10, -50], [0, 0, 0, 1]])


@pytest.mark.parametrize(("shape", "on_template"), [((17, 20, 14), True), ((17, 20, 1), False)])
def test_saliency_lies_in_the_input_s_space_and_anatomy_only_under_a_whole_brain(
    shape, on_template
):
    mask = np.zeros(shape, bool)
    mask[2:5, 8:11] = True
    layout = VolumeLayout(shape=(-1, mask.sum()), mask=mask, affine=NORMALISED)
    values = np.linspace(1, -2, mask.sum())
    image = saliency_image(values, layout)
    np.testing.assert_array_equal(image.affine, NORMALISED)
    np.testing.assert_allclose(image.get_fdata()[mask], values, atol=1e-6)
    assert "(60, -30, -50) mm" in saliency_figure(values, layout).texts[0].get_text()
    outlines = region_overlay({"temporal": layout}, 1.0 + mask)
    assert len(outlines.axes) == 1 + (3 if on_template else 1)
