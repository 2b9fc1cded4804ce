from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.toy_studies import Columns, experiment, fold_loop, people
from planum.core.replicates import Replicates
from planum.core.targets import Classes
from planum.stats.statistics import ResampledScore, Statistics, holm


def test_the_p_value_equals_refitting_scikit_learn_on_each_permutation():
    table = people("between", 8, 0.8, 3)
    run = experiment(
        table,
        views={"a": Columns()},
        balanced=False,
        statistics=Statistics(permutations=19, bootstraps=0),
    )
    uars = []
    for labels in run.plan().resampling.replicates(19, 0, run.seed).labels:
        pipeline, x = make_pipeline(StandardScaler(), SVC()), table[["a_0", "a_1"]].to_numpy()
        predicted = cross_val_predict(
            pipeline, x, labels, groups=table["subject"], cv=LeaveOneGroupOut()
        )
        uars.append(balanced_accuracy_score(labels, predicted))
    assert run.run().metrics["systems"]["a"]["p_value"] == np.mean(np.array(uars) >= uars[0])


def test_a_permutation_refits_the_fuser_too():
    table = people("between", 8, 0, 0)
    run = experiment(table, statistics=Statistics(permutations=0, bootstraps=0))
    plan = run.plan()
    replicates = plan.resampling.replicates(3, 0, 0)
    stacker = replace(plan.stacker, replicates=replicates)
    fold, loop = plan.parts[0], fold_loop(run, stacker)
    alone = Replicates(replicates.labels[2:3], replicates.counts[2:3])
    expected = (
        replace(loop, stacker=replace(stacker, replicates=alone)).fit(fold).scores["fused"][0]
    )
    np.testing.assert_allclose(
        loop.fit(fold).scores["fused"][2], expected, atol=1e-3
    )  # The solver's.


def decisions(right, n, refitted):
    labels = np.arange(n) % 2
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), 4000)
    replicates = Replicates(np.tile(labels, (4001, 1)), np.vstack([np.ones(n), counts]))
    predicted = np.where(np.arange(n) < right, labels, 1 - labels).astype(float)
    return ResampledScore(
        np.tile(predicted, (4001 if refitted else 1, 1)),
        replicates,
        Classes(("A", "B")),
        np.arange(n),
        1,
    )


@pytest.mark.parametrize(("right", "n"), [(140, 200), (200, 200), (100, 200)])
def test_without_training_variance_the_interval_is_wilsons(right, n):
    expected = binomtest(right, n).proportion_ci(method="wilson")
    np.testing.assert_allclose(decisions(right, n, True).interval(), expected, atol=0.005)


@pytest.mark.parametrize(("right", "worth"), [(50, 80), (100, 100), (150, 117), (200, 200)])
def test_fixed_predictions_count_as_fewer_subjects_the_worse_they_score(right, worth):
    fewer, whole = (
        np.ptp(binomtest(round(right * n / 200), n).proportion_ci(method="wilson"))
        for n in (worth, 200)
    )
    fixed, refitted = (np.ptp(decisions(right, 200, own).interval()) for own in (False, True))
    assert fixed / refitted == pytest.approx(fewer / whole, rel=0.015)


def test_a_paired_difference_has_the_binomial_error_of_the_discordant_rows():
    contest = decisions(160, 200, True).against(decisions(140, 200, True))
    half = 1.97 * np.sqrt(0.1 * 0.9 / 200)
    np.testing.assert_allclose(contest["interval"], [0.1 - half, 0.1 + half], atol=0.003)


def test_holm_steps_down():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.5]), [0.09, 0.04, 0.09, 0.5])


def test_a_costly_study_gets_fewer_refits_and_then_the_cheaper_test():
    assert Statistics().counts(0.001) == (1000, 200, True)
    assert Statistics().counts(0.1) == (199, 50, True)
    assert Statistics().counts(10) == (1000, 200, False)
    assert Statistics(permutations=500).counts(10) == (500, 50, True)


@pytest.mark.parametrize("refit", [True, False])
def test_null_studies_are_seldom_significant(refit):
    statistics = Statistics(permutations=39, bootstraps=20, refit=refit)
    systems = [
        experiment(people("between", 8, 0, seed), views={"a": Columns()}, statistics=statistics)
        .run()
        .metrics["systems"]["a"]
        for seed in range(15)
    ]
    assert sum(system["p_value"] < 0.05 for system in systems) <= 2
    assert sum(system["interval"][0] <= 0.5 <= system["interval"][1] for system in systems) >= 13
