import numpy as np
import pandas as pd
import pytest

from planum.core.covariates import Regressors, is_usual_covariate
from planum.core.errors import PlanumError


@pytest.mark.parametrize("name", ["gender", "site_id", "recording_year", "age_years", "Centre"])
def test_a_covariate_is_found_under_its_usual_names(name):
    assert is_usual_covariate(name)


@pytest.mark.parametrize("name", ["stage", "age_at_onset", "years", "phone_rate", "id"])
def test_a_name_that_only_resembles_a_covariates_is_not_one(name):
    assert not is_usual_covariate(name)


def test_coded_sites_are_categories_and_ages_are_not():
    table = pd.DataFrame({"site": [3.0, 1.0, np.nan], "age": [30.0, 40.0, 50.0]})
    matrix = Regressors.of(table, ["site", "age"]).matrix(table)
    np.testing.assert_array_equal(matrix, [[0, 1, 30], [1, 0, 40], [np.nan, np.nan, 50]])


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("site", [101, 205, 307], True),
        ("recording_centre", range(20), True),
        ("wing", range(1, 9), True),
        ("handedness", ["left", "right"], True),
        ("age", [6, 7, 8], False),
        ("mic_distance_cm", [10, 30], False),
        ("education", range(8, 20), False),
        ("tremor", [0.5, 1, 1.5], False),
        ("siblings", range(12), False),
    ],
)
def test_codes_are_told_from_quantities(column, values, expected):
    people = pd.DataFrame({"subject": range(40), column: np.resize(list(values), 40)})
    assert bool(Regressors.of(pd.concat([people] * 5), [column]).levels[column]) is expected


def test_a_site_is_the_same_whether_it_was_read_as_text_or_as_a_number():
    regressors = Regressors.of(pd.DataFrame({"site": ["01", "2", "3A"]}), ["site"])
    found = regressors.complete_matrix(pd.DataFrame({"site": [1.0, 2.0]}), np.array(["a", "b"]))
    assert found.tolist() == [[1, 0, 0], [0, 1, 0]]


def test_a_new_site_is_adjusted_as_the_mean_and_a_new_sex_is_refused(caplog):
    trained, people = pd.DataFrame({"site": [1, 2], "sex": ["F", "M"]}), np.array(["p1"])
    regressors = Regressors.of(trained, ["site", "sex"])
    found = regressors.complete_matrix(pd.DataFrame({"site": [7], "sex": ["m"]}), people)
    assert found.tolist() == [[0, 0, 0, 1]]
    assert "7 is new to the model" in caplog.text
    for site, sex in ((1, "male"), (np.nan, "M")):
        with pytest.raises(PlanumError, match="subject p1 has"):
            regressors.complete_matrix(pd.DataFrame({"site": [site], "sex": [sex]}), people)
