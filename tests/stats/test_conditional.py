import numpy as np
import pytest
from scipy import stats

from planum.stats.conditional import Units, curve


def units(labels, clusters=None):
    rows = np.arange(len(labels))
    return Units(rows, labels.reshape(len(rows), -1), rows if clusters is None else clusters)


def residual(values, given):
    return values - np.polyval(np.polyfit(given, values, 1), given)


@pytest.mark.parametrize("seed", range(5))
def test_the_partial_r_is_that_of_the_residuals_and_its_p_is_no_smaller_than_students(seed):
    age, noise, other = np.random.default_rng(seed).normal(size=(3, 50))
    labels, scores = age + noise, age + noise / 2 + other
    found = units(labels).partial(scores[:, None], [age[:, None]])
    r = np.corrcoef(residual(labels, age), residual(scores, age))[0, 1]
    assert found.r == pytest.approx(r)
    assert stats.t.sf(r * np.sqrt(47 / (1 - r**2)), 47) * 0.999 <= found.p_value < 0.1


def test_two_classes_give_the_t_test_of_their_scores():
    scores = np.tile([-1.0, 1.0], 10) + np.repeat([0, 1.0], 10)
    signs = np.repeat([-1.0, 1.0], 10)
    found = units(np.column_stack([-signs, signs])).partial(np.column_stack([-scores, scores]))
    expected = stats.ttest_ind(scores[10:], scores[:10], alternative="greater")
    assert found.p_value == pytest.approx(expected.pvalue)


def test_a_category_is_linked_to_a_rating_by_the_analysis_of_variance():
    sites = np.arange(30) % 3
    ratings = sites / 2 + np.random.default_rng(0).normal(size=30)
    expected = stats.f_oneway(*(ratings[sites == site] for site in range(3)))
    assert units(ratings).association(np.eye(3)[sites]).p_value == pytest.approx(expected.pvalue)


def test_a_link_given_another_term_is_the_t_test_of_the_partial_correlation():
    age, noise, other = np.random.default_rng(0).normal(size=(3, 30))
    labels, level = age + noise, age + noise / 3 + other
    r = np.corrcoef(residual(labels, age), residual(level, age))[0, 1]
    found = units(labels).association(level[:, None], [age[:, None]])
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(r) * np.sqrt(27 / (1 - r**2)), 27))


def test_nothing_is_left_to_test_where_the_confound_gives_the_label():
    labels = np.arange(20.0) % 2
    scores = labels + np.random.default_rng(0).normal(size=20)
    assert units(labels).partial(scores[:, None], [labels[:, None]]) is None
    assert units(labels).association(labels[:, None]).share == pytest.approx(1)


def test_repeated_visits_and_unequal_spread_give_few_false_positives():
    rng, people = np.random.default_rng(0), np.arange(120) // 4
    spread, p_values = np.where(people % 3, 1, 5), []
    for _ in range(300):
        labels, scores = spread * (rng.normal(size=(2, 30))[:, people] + rng.normal(size=(2, 120)))
        p_values.append(units(labels, people).partial(scores[:, None]).p_value)
    assert np.mean(np.array(p_values) < 0.05) < 0.09


def test_a_score_that_saturates_with_age_is_put_down_to_age():
    rng, labels, p_values = np.random.default_rng(0), np.arange(200.0) % 2, []
    for _ in range(100):
        age = 2 * labels - 1 + rng.normal(size=200)
        scores = np.tanh(2 * age) + 0.2 * rng.normal(size=200)
        p_values.append(units(labels).partial(scores[:, None], [curve(age)]).p_value)
    assert np.mean(np.array(p_values) < 0.05) < 0.1
