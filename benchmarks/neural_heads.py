"""The neural heads with their shipped settings: on planted effects, null studies and EmoDB.

python -m benchmarks.neural_heads {pair,pair_bands,channels,null} [--seeds 3] [--jobs 2]
python -m benchmarks.neural_heads emodb [--manifest MANIFEST]
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_dir

from benchmarks import null_studies, planted
from benchmarks.data import DATA
from benchmarks.timing import print_table
from planum.cli.settings import build
from planum.core.resources import shipped
from planum.core.workers import Workers
from planum.report.explanations import pair_table

HEADS = ["mlp", "matrix_cnn", "lag_cnn", "attention", "mixing"]
PAIRS, CARRIERS = [(0, 2), (3, 5)], [2, 7, 11]
QUICK = ["statistics.permutations=0", "statistics.bootstraps=0"]


def configured(manifest, cache, experiment, *overrides):
    """The experiment that ``planum train`` would run, on one core."""
    places = [f"data.manifest='{manifest}'", f"cache_dir='{cache}'", "workers.jobs=1"]
    with initialize_config_dir(str(shipped("conf")), version_base="1.3"):
        chosen = [f"experiment={experiment}", f"name={experiment}", *places, *overrides]
        return build(compose("config", chosen), "job")


def run(*settings):
    return configured(*settings).run()


def uar(result, system=None):
    return result.metrics["systems"][system or result.metrics["main"]]["sample"]["uar"]


def names_a_planted_pair(result, view):
    layout = result.inputs[view].layout
    top = pair_table(result.explanations[view]["pairs"], layout).iloc[0]
    return (layout.channels.index(top["first"]), layout.channels.index(top["second"])) in PAIRS


def pair_study(folder, case, seed):
    """One view has the effect. In the other, the same pair is coupled in both classes."""
    column, n_subjects = case
    generators = dict.fromkeys(["tract", "face"], partial(planted.coupled_pair, pairs=[(1, 4)] * 2))
    generators[column] = partial(planted.coupled_pair, pairs=PAIRS)
    return planted.write_study(folder, seed, n_subjects, **generators)


def pair_bands(folder, case, seed):
    """The bands alone are cheap, and it takes many studies to show that a score is chance."""
    return {"sz_fusion": uar(run(pair_study(folder, case, seed), folder, "sz_fusion", *QUICK))}


def pair(folder, case, seed):
    manifest = pair_study(folder, case, seed)
    bands, cnn = (run(manifest, folder, name, *QUICK) for name in ("sz_fusion", "sz_cnn"))
    named = names_a_planted_pair(cnn, {"tract": "tv", "face": "fau"}[case[0]])
    return {"sz_fusion": uar(bands), "sz_cnn": uar(cnn), "pair named": named}


def channels(folder, case, seed):
    effect, n_subjects = case
    face = partial(planted.few_channels, carriers=CARRIERS, effect=effect)
    manifest = planted.write_study(folder, seed, n_subjects, face=face)
    bands, learned = (
        run(manifest, folder, name, *QUICK) for name in ("sz_fusion", "sz_end_to_end")
    )
    first = np.argsort(learned.explanations["fau"]["attention"])[-3:]
    found = len(set(first) & set(CARRIERS))
    return {"sz_fusion": uar(bands), "sz_end_to_end": uar(learned), "of the top 3": found}


def null(folder, case, seed):
    """Each view alone, which needs no inner folds. Fusing scores at chance cannot beat chance."""
    manifest, scores = null_studies.write_study(folder, case[0], seed, case[1] // 2), {}
    for head in HEADS:
        alone = [f"features={head}", "systems.fuse={}", "systems.main=[fau]", "protocol.n_folds=3"]
        result = run(manifest, folder, "sz_fusion", *alone, *QUICK)
        scores |= {f"{head}, {view}": uar(result, view) for view in ("tv", "fau")}
    return scores


CASES = {
    pair: [("tract", 12), ("face", 12), ("face", 24)],
    pair_bands: [("face", 12)],
    channels: [("coupling", 16), ("speed", 16), ("lag", 16)],
    null: [("turn_length", 12), ("frame_rate", 12)],
}


def trial(job):
    measure, case, seed = job
    with tempfile.TemporaryDirectory() as folder:
        return {"study": "{}, {} subjects".format(*case), **measure(Path(folder), case, seed)}


def emodb(manifest, cache):
    """Sadness against anger, a speaker held out at a time. Every system gets the same folds."""
    study = ["data.query=\"label in ['sadness','anger']\"", "data.window_s=2"]
    study += ["data.windows_per_sample=3", "statistics.refit=false"]
    study += ["protocol.n_inner=3"]
    experiments = {
        name: configured(manifest, cache, "sz_fusion", *study, f"features={name}")
        for name in ["bands", "log_spectrum", "multiscale", *HEADS]
    }
    views = {name: experiment.views["tv"] for name, experiment in experiments.items()}
    systems = replace(experiments["bands"], views=views).run().metrics["systems"]
    rows = {name: systems[name] for name in views} | {"all eight, stacked": systems["fused"]}
    tuned = run(manifest, cache, "sz_fusion", *study[:-1], "features=tuned", "head=tuned")
    for name, system in (rows | {"tuned": tuned.metrics["systems"]["tv"]}).items():
        (low, high), sample = system["interval"], system["sample"]
        yield {"system": name, "n": sample["n"], "UAR": sample["uar"], "from": low, "to": high}


def main():
    measures = {measure.__name__: measure for measure in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*measures, "emodb"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--manifest", type=Path, default=DATA / "emodb" / "manifest.csv")
    options = parser.parse_args()
    if options.part == "emodb":
        with tempfile.TemporaryDirectory() as cache:
            print_table(emodb(options.manifest.resolve(), cache), digits=3)
        return
    measure = measures[options.part]
    jobs = [(measure, case, seed) for case in CASES[measure] for seed in range(options.seeds)]
    rows = pd.DataFrame(Workers(options.jobs).map(trial, jobs, "Studies", processes=True))
    table = rows.set_index("study").astype(float).groupby("study", sort=False)
    print(f"UAR over {options.seeds} simulated studies of each kind")
    print(table.agg(["mean", "sem", "min"]).stack(0).round(2).to_string())


if __name__ == "__main__":
    main()
