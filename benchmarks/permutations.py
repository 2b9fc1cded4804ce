"""1,000 permutations beside scikit-learn's ``permutation_test_score``, on simulated studies.

Both sides standardise and fit an RBF SVM on the same folds, and use every core.
"""

import time

from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.toy_studies import Columns, experiment, people
from planum.core.workers import Workers
from planum.stats.statistics import Statistics


def main():
    print("subjects  samples  planum (s)  scikit-learn (s)  ratio  accuracies")
    for n_subjects, n_samples in ((12, 8), (40, 10)):
        table = people("between", n_subjects, 1, 0, n_samples)
        statistics = Statistics(permutations=1000, bootstraps=0)
        run = experiment(
            table, views={"a": Columns()}, balanced=False, statistics=statistics, workers=Workers()
        )
        folds = [(fold.train, fold.test) for fold in run.plan().folds]
        x, y = table[["a_0", "a_1"]].to_numpy(), (table["label"] == "B").to_numpy()
        pipeline = make_pipeline(StandardScaler(), SVC())
        permutation_test_score(pipeline, x, y, cv=folds, n_permutations=4, n_jobs=-1)
        experiment(table, statistics=Statistics(permutations=1, bootstraps=0)).run()

        start = time.perf_counter()
        ours = run.run().metrics["systems"]["a"]["sample"]["fold_mean_accuracy"]
        middle = time.perf_counter()
        theirs = permutation_test_score(pipeline, x, y, cv=folds, n_permutations=1000, n_jobs=-1)[0]
        ours_s, theirs_s = middle - start, time.perf_counter() - middle
        print(
            f"{n_subjects:8} {len(table):8} {ours_s:11.2f} {theirs_s:17.2f} "
            f"{theirs_s / ours_s:5.1f}x  {ours:.3f} and {theirs:.3f}"
        )


if __name__ == "__main__":
    main()
