import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from planum.functional.geometry import distance_to_path, tract_variables, upper_hull
from planum.functional.glottis import glottal_variables


def test_the_variables_follow_their_definitions():
    at = {
        "UL": [[3, 4], [0, 4], [0, 4]],
        "LL": [[0, 0], [1, 4], [np.nan, np.nan]],
        "TT": [[-10, -1], [-12, -3], [-17, 0]],
        "TB": [[-30, -5], [-30, -6], [-53, 1]],
        "V": [[-60, 0], [-60, -2], [-60, 1]],
    }
    sensors = {name: np.array(points, float) for name, points in at.items()}
    (found,) = tract_variables([sensors], palate=np.array([[-50.0, 5], [0, 5]]))
    expected = {
        "LA": [5, 1, np.nan],
        "LP": [-0.5, 0.5, np.nan],
        "TTCD": [6, 8, 5],
        "TTCL": [-2, 0, 5],
        "TBCD": [10, 11, 5],
        "TBCL": [0, 0, 23],
        "VEL": [0, 2, -1],
    }
    assert list(found) == list(expected)
    np.testing.assert_allclose(list(found.values()), list(expected.values()))


@given(st.integers(0, 1000))
def test_the_upper_hull_is_the_top_of_qhulls(seed):
    points = np.random.default_rng(seed).integers(-9, 9, (60, 2)).astype(float)
    hull = ConvexHull(points)
    top = np.unique(hull.simplices[hull.equations[:, 1] > 1e-9])
    assert upper_hull(points).tolist() == sorted(points[top].tolist())


def test_the_distance_is_that_to_the_nearest_point_along_the_path():
    rng = np.random.default_rng(0)
    path, points = rng.normal(size=(5, 2)), rng.normal(size=(30, 2))
    dense = np.linspace(path[:-1], path[1:], 5000).reshape(-1, 2)
    expected = np.linalg.norm(points[:, None] - dense, axis=2).min(1)
    np.testing.assert_allclose(distance_to_path(points, path), expected, atol=1e-3)


def test_glottal_variables_tell_tone_from_hiss_from_silence():
    time = np.arange(8000) / 16_000
    low, high = (np.sin(2 * np.pi * hertz * time) for hertz in (100, 150))
    hiss = np.random.default_rng(0).normal(0, 0.5, 8000)
    found = glottal_variables(np.concatenate([low, low, high, hiss, 0 * hiss]), 16_000)
    np.testing.assert_allclose(found[:2, [50, 175, 225]], [[1, 0, 0], [0, 1, 0]], atol=0.02)
    assert found[2, [50, 125]] == pytest.approx([0, 12 * np.log2(1.5)], abs=0.05)
