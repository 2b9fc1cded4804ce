"""How often a Fisher vector model flags new people as unlike its training recordings.

Each model learns from three quarters of a corpus's people. It then scores the rest, which it
should not flag, and sustained vowels, which it should.
"""

import logging
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.data import DATA
from benchmarks.timing import print_table
from planum import Experiment, Model
from planum.core.predictions import UNLIKE
from planum.evaluation.protocols import Protocol
from planum.stats.statistics import Statistics
from planum.studies.utterances import Utterances
from planum.views.fisher import FisherView


def flagged(corpus, folder):
    manifest = DATA / corpus / "manifest.csv"
    rest = pd.read_csv(manifest).sort_values(["label", "subject"])["subject"].unique()[::4].tolist()
    Experiment(
        data=Utterances(manifest=manifest, query=f"subject not in {rest}"),
        views={"fisher": FisherView()},
        protocol=Protocol(n_folds=4),
        statistics=Statistics(permutations=0, bootstraps=0),
    ).run(folder / "run")
    model = Model.load(folder / "run" / "model")
    for name, query in ((corpus, f"subject in {rest}"), ("als", None)):
        found = model.predict(DATA / name / "manifest.csv", folder / name, data={"query": query})
        row = {"trained on": corpus, "given": name}
        for unit in ("samples", "subjects"):
            reasons = getattr(found, unit)("fisher")[UNLIKE]
            row[unit] = f"{(reasons != '').sum()} of {len(reasons)}"
        yield row


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        corpora = sys.argv[1:] or ["svd", "torgo"]
        print_table([row for name in corpora for row in flagged(name, Path(scratch, name))])
