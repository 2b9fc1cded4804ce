"""`lobes` on real fMRI, beside Nilearn's Decoder on the same folds.

Arguments choose among the studies, and "centred" and "speed"; the default is all.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.data import DATA
from benchmarks.timing import print_table
from planum.core.design import blocks_of
from planum.core.result import Result
from planum.core.systems import Systems
from planum.core.workers import Workers
from planum.evaluation.experiment import Experiment
from planum.evaluation.protocols import Protocol
from planum.heads.kernel import SVM
from planum.io.workspace import Workspace
from planum.stats.statistics import Statistics
from planum.studies.listeners import Listeners
from planum.studies.listeners.frames import region_inputs
from planum.views.brain import BrainView

ATLAS = DATA / "aal" / "aal.nii.gz"
PROTOCOL = Protocol(n_folds=5, n_inner=3)
LINEAR = ("ridge", "parcels", "linear")
STUDIES = {
    "woo2014": {"atlas": ATLAS},
    "emotion_maps": {"atlas": ATLAS},
    "auditory": {"atlas": ATLAS},
    "localizer": {"atlas": ATLAS},
    "haxby": {"regions": ["brain"], "hrf_delay_s": 0},
}
NO_STATISTICS = Statistics(permutations=0, bootstraps=0)


def source(name: str, **changes: object) -> Listeners:
    return Listeners(**{"manifest": DATA / name / "manifest.csv", **STUDIES[name], **changes})


def lobes(
    data: Listeners,
    methods: Sequence[str] = ("cnn", *LINEAR),
    protocol: Protocol = PROTOCOL,
    statistics: Statistics = NO_STATISTICS,
    cache_dir: str | None = None,
) -> Result:
    """``experiment=lobes``, on one core."""
    return Experiment(
        data=data,
        views={"brain": BrainView(methods=methods)},
        head=SVM(kernel="linear"),
        protocol=protocol,
        systems=Systems(fuse={"fused": [f"{method}/*" for method in LINEAR]}),
        statistics=statistics,
        workers=Workers(jobs=1),
        cache_dir=cache_dir,
    ).run()


def decoder(data: Listeners, result: Result, region: str = "") -> tuple[pd.DataFrame, float]:
    """Whether Nilearn gets each row right, and its CPU seconds.

    It has its defaults and 6 mm smoothing, within a region or else all together. An event is the
    mean of its frames, from a run that is cleaned as a whole, as Nilearn's maskers clean it.

    The Decoder standardises the images that it predicts among themselves, which centres a small
    fold on its own people. For ``decoder_uncentred``, the training images are passed with them.
    """
    from nilearn.decoding import Decoder

    study = replace(result.study, source=replace(data, regions=["brain"], atlas=None), regions={})
    inputs = region_inputs(study, Workspace.at(workers=Workers(jobs=1)), {})["brain"]
    layout, labels = inputs.layout, study.column("label")
    volumes = np.zeros((*layout.mask.shape, len(study)), np.float32)
    volumes[layout.mask] = np.transpose([f.mean(axis=0) for f in inputs.read(range(len(study)))])
    masks = [own.layout.mask for name, own in result.inputs.items() if name.endswith(region)]
    mask = np.any(masks, axis=0) & layout.mask
    mask_image = nibabel.Nifti1Image(mask.astype(np.int8), layout.affine)
    right, seconds = pd.DataFrame(0.0, study.table.index, ["decoder", "decoder_uncentred"]), 0.0
    every = nibabel.Nifti1Image(volumes, layout.affine)
    for fold in PROTOCOL.folds(study):
        n_inner = min(10, pd.Series(labels[fold.train]).value_counts().min())
        model = Decoder(mask=mask_image, smoothing_fwhm=6, cv=int(n_inner))
        train, test = (
            nibabel.Nifti1Image(volumes[..., rows], layout.affine)
            for rows in (fold.train, fold.test)
        )
        with warnings.catch_warnings(action="ignore"):
            start = time.process_time()
            predicted = model.fit(train, labels[fold.train].astype(str)).predict(test)
            seconds += time.process_time() - start
            both = np.column_stack([predicted, model.predict(every)[fold.test]])
        right.iloc[fold.test] = (both == labels[fold.test, None]).astype(float)
    return right, seconds


def hits(result: Result) -> pd.DataFrame:
    """``(row, system)``: whether it was right. A method alone is the mean over its regions."""
    table = result.predictions.table.drop_duplicates(["system", "id"])
    table = table.assign(right=(table["label"] == table["predicted"]).astype(float))
    right = table.pivot(index="id", columns="system", values="right").loc[result.study.table["id"]]
    right = right.drop(columns=right.filter(like="confound/")).reset_index(drop=True)
    methods = right.T.groupby(lambda system: system.partition("/")[0]).mean().T
    return methods.join(right.filter(like="/"))


def lead(result: Result, gains: pd.Series) -> str:
    """In points, with a t interval over people, runs or blocks. The classes are of equal size."""
    study = result.study
    units = study.codes("subject", "run") if study.is_time_series else study.codes("subject")
    units = units if units.max() else blocks_of(study)
    totals = gains.groupby(units).agg(["sum", "size"])
    spread = stats.sem(totals["sum"] - gains.mean() * totals["size"]) / totals["size"].mean()
    mean, half = 100 * gains.mean(), 100 * spread * stats.t.ppf(0.975, len(totals) - 1)
    return f"{mean:+.1f} ({mean - half:+.1f} to {mean + half:+.1f})"


def compare(name: str) -> None:
    result, seconds = timed(name, ("cnn", *LINEAR))
    decoded, decoder_s = decoder(source(name), result)
    right = hits(result).join(decoded)
    print(
        f"{name}, in CPU seconds: the linear systems {timed(name, LINEAR)[1]:.1f}, with the CNN "
        f"{seconds:.1f}, and the Decoder {decoder_s:.1f}"
    )
    print_table(
        right.mean().rename("uar").rename_axis("system").reset_index().to_dict("records"), 3
    )
    print("cnn minus ridge:", lead(result, right["cnn"] - right["ridge"]))
    print("fused minus the Decoder:", lead(result, right["fused"] - right["decoder"]), flush=True)


def centred() -> None:
    print("emotion_maps, centred")
    print(hits(lobes(source("emotion_maps", centre=True))).mean().round(3).to_string(), flush=True)


def timed(name: str, methods: Sequence[str]) -> tuple[Result, float]:
    """With its CPU seconds, from the files and an empty cache."""
    with tempfile.TemporaryDirectory() as cache_dir:
        start = time.process_time()
        return lobes(source(name), methods, cache_dir=cache_dir), time.process_time() - start


def speed() -> None:
    """Like for like, on the two studies where one Decoder is quick: it is fitted to each lobe."""
    rows = []
    lobes(source("auditory"), LINEAR)  # Imports and compiled code are then loaded.
    for name in ("auditory", "localizer"):
        result, seconds = timed(name, LINEAR)
        each_s = sum(decoder(source(name), result, own)[1] for own in result.study.regions)
        rows.append({"study": name, "linear_systems_s": seconds, "decoder_by_region_s": each_s})
    print_table(rows, digits=1)


if __name__ == "__main__":
    for part in sys.argv[1:] or (*STUDIES, "centred", "speed"):
        compare(part) if part in STUDIES else {"centred": centred, "speed": speed}[part]()
