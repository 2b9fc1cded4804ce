import numpy as np
import pandas as pd
import pytest

from planum.core.covariates import Regressors, is_usual_covariate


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
