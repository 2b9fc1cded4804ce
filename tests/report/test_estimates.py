from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import auc, roc_auc_score

from benchmarks.bands import coverage
from planum.core.inputs import Inputs
from planum.core.study import Study
from planum.report.contrasts import Contrast, group_means
from planum.report.errors import roc_curves
from planum.report.explanations import pair_table
from planum.report.reliability import icc, reliability
from planum.report.spectra import spectrum_table
from planum.report.wording import anatomical, control_first

# Six targets rated by four judges: Shrout and Fleiss (1979), Table 2.
RATINGS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
)


def separate(a, b):
    return Contrast(np.vstack([a, b * np.nan]), np.vstack([a * np.nan, b]))


def test_separate_groups_get_welchs_t_and_shared_subjects_the_paired_t():
    a, b = np.random.default_rng(0).normal(size=(2, 9, 4))
    welch, paired = separate(3 * a[:6], b), Contrast(a, b)
    expected = stats.ttest_ind(3 * a[:6], b, equal_var=False).statistic
    np.testing.assert_allclose(welch.difference / welch.standard_error, expected)
    expected = stats.ttest_rel(a, b).statistic
    np.testing.assert_allclose(paired.difference / paired.standard_error, expected)


@pytest.mark.parametrize("paired", [False, True])
def test_the_band_is_the_quantile_of_the_largest_t_over_all_sign_flips(paired):
    n = 11 if paired else 6
    a, b = np.random.default_rng(1).normal(size=(2, n, 8))
    residuals = a - a.mean(0), b - b.mean(0)
    signs = np.array(list(product([-1, 1], repeat=n if paired else 2 * n)))[..., None]
    flipped = signs[:, :n] * residuals[0], signs[:, -n:] * residuals[1]
    t = (stats.ttest_rel if paired else stats.ttest_ind)(*flipped, axis=1).statistic
    contrast = Contrast(a, b) if paired else separate(a, b)
    critical = contrast.half_band() / contrast.standard_error
    np.testing.assert_allclose(critical, np.quantile(np.abs(t).max(axis=1), 0.95), rtol=0.05)


@pytest.mark.parametrize(
    "design", ["6 against 6, spreads 3:1", "10 paired", "8 against 8, 4 in both"]
)
def test_the_band_holds_the_whole_true_curve_in_about_95_percent_of_studies(design):
    assert 0.91 <= coverage(design, "smooth", 300) <= 0.985


def test_four_subjects_get_no_band():
    a, b = np.random.default_rng(0).normal(size=(2, 4, 3))
    assert np.isnan(Contrast(a, b).half_band()).all()


def test_hedges_g_follows_from_students_t_and_its_interval_from_the_noncentral_t():
    a, b = np.random.default_rng(2).normal(size=(2, 30, 1))
    t, unit = stats.ttest_ind(a + 1, b).statistic[0], np.sqrt(2 / 30)
    g, low, high = (value[0] for value in separate(a + 1, b).effect_size())
    assert g == pytest.approx(t * unit * (1 - 3 / 231))
    assert stats.nct.cdf(t, 58, np.array([high, low]) / unit) == pytest.approx(
        [0.025, 0.975], abs=0.01
    )


def test_a_constant_feature_has_no_effect_size_and_no_reliability():
    same = np.full((6, 1), 0.1)
    assert np.isnan(separate(same, same).effect_size()).all()
    assert np.isnan(icc(same, np.arange(6) // 2)).all()


def test_a_subject_with_many_samples_counts_once():
    table = pd.DataFrame({"subject": list("aaabcc"), "label": ["MDD"] * 4 + ["control"] * 2})
    means = group_means(Study(table=table), np.array([[1], [2], [3], [10], [5], [np.nan]]))
    assert {name: np.nanmean(v) for name, v in means.items()} == {"control": 5, "MDD": 6}
    assert next(iter(means)) == "control"


@pytest.mark.parametrize(
    ("ratings", "n_low"), [([1, 2, 3, 4], 2), ([0, 0, 0, 5], 3), ([0, 5, 5, 5], 1)]
)
def test_ratings_split_at_their_median_into_two_groups_even_with_ties(ratings, n_low):
    table = pd.DataFrame({"subject": list("abcd"), "label": np.array(ratings, dtype=float)})
    low, high = group_means(Study(table=table), np.ones((4, 1))).values()
    assert (np.nansum(low), np.nansum(high)) == (n_low, 4 - n_low)


def test_the_difference_plot_subtracts_means_of_subject_means(make_result):
    result = make_result(classes=("SZ", "healthy", "MDD"), n_subjects=18)
    items = [None if row % 5 == 0 else item for row, item in enumerate(result.inputs["tv"].items)]
    curves = spectrum_table(result.study, Inputs(items, result.inputs["tv"].layout), 0)
    top = result.study.table.assign(top=[np.nan if i is None else i[0, 0] for i in items])
    expected = top.groupby(["label", "subject"])["top"].mean().groupby("label").mean()
    found = curves[curves["rank"] == 1].set_index("group")["difference"].dropna()
    assert found.to_dict() == pytest.approx(
        (expected - expected["healthy"]).drop("healthy").to_dict()
    )


def test_icc_matches_the_published_example():
    values, units = RATINGS.reshape(-1, 1), np.repeat(np.arange(6), 4)
    assert icc(values, units)[:, 0] == pytest.approx([0.17, -0.13, 0.72], abs=0.005)
    assert icc(values, units, of_mean=True)[:, 0] == pytest.approx([0.44, -0.88, 0.91], abs=0.005)


def test_reliability_recovers_planted_variances_from_unequal_visits():
    rng = np.random.default_rng(0)
    subject, visit, _ = np.indices((1500, 3, 4)).reshape(3, -1)
    values = rng.normal(size=1500)[subject] + rng.normal(size=(1500, 3))[subject, visit]
    values += 2 * rng.normal(size=len(values))
    values[(visit == 2) & (subject % 2 == 0)] = np.nan
    study = Study(table=pd.DataFrame({"subject": subject, "visit": visit, "label": "HC"}))
    found = {kind: value[0, 0] for kind, _, value in reliability(study, values[:, None])}
    # A visit's mean has variance 1 from the person, 1 from the visit and 4 / 4 from noise.
    assert found == pytest.approx({"split-half": 2 / 3, "between visits": 1 / 3}, abs=0.04)


def test_one_sample_per_subject_gives_no_reliability():
    study = Study(table=pd.DataFrame({"subject": list("abcdef"), "label": list("xyxyxy")}))
    assert not list(reliability(study, np.arange(6.0)[:, None]))


def test_the_roc_is_for_the_class_that_is_not_the_control(make_result):
    result = make_result(classes=("ASD", "control"))
    rows = result.predictions.samples("fused")
    expected = roc_auc_score(rows["label"] == "ASD", rows["score_ASD"])
    assert auc(*roc_curves(result)["fused"]) == pytest.approx(expected)


def test_the_top_pair_is_named_with_its_order_and_its_lag(make_result):
    layout = replace(make_result().inputs["tv"].layout, channels=("AU06_r", "LA", "x"), rate_hz=25)
    pairs = np.zeros((3, 3, 5))
    pairs[1, 0, 3], pairs[0, 1, 1], pairs[2, 2, 1], pairs[0, 2, 2] = 5, 1, 4, -9
    top = pair_table(pairs, layout).iloc[0]
    assert (top.first_name, top.second_name) == ("lip aperture", "cheek raiser")
    assert (top.lag_ms, top.share) == pytest.approx((120, 0.6))


def test_names_are_read_plainly():
    assert anatomical("gaze_x") == "gaze_x"
    assert control_first(["AD", "Healthy controls"])[0] == "Healthy controls"
    assert control_first(["anger", "contempt", "sadness"])[0] == "anger"
