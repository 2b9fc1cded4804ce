"""A methods section, written from what the run fitted."""

import platform
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import metadata

from planum import __version__
from planum.core.inputs import TrackLayout, VolumeLayout
from planum.core.result import Result
from planum.core.spec import flatten
from planum.report.page import Block, Points, Section, Table
from planum.report.wording import UNNAMED_ROOM, count, joined

_REFERENCES = {
    "coordination": "Siriwardena, Y. M., Kitchen, C., Kelly, D. L. and Espy-Wilson, C. (2021). "
    "Inverted vocal tract variables and facial action units to quantify neuromotor coordination "
    "in schizophrenia.",
    "lobes": "Wu, Y.-T., Chen, H.-Y., Liao, Y.-H., Kuo, L.-W. and Lee, C.-C. (2017). Modeling "
    "perceivers neural-responses using lobe-dependent convolutional neural network to improve "
    "speech emotion recognition. Interspeech, 3261-3265.",
    "inversion": "Sivaraman, G., Mitra, V., Nam, H., Tiede, M. K. and Espy-Wilson, C. Y. (2016). "
    "Vocal tract length normalization for speaker independent acoustic-to-articulatory speech "
    "inversion. Interspeech, 455-459.",
    "openface": "Baltrusaitis, T., Zadeh, A., Lim, Y. C. and Morency, L. (2018). OpenFace 2.0: "
    "facial behavior analysis toolkit.",
    "stacking": "Wolpert, D. H. (1992). Stacked generalization. Neural Networks. "
    "doi:10.1016/S0893-6080(05)80023-1.",
    "fisher": "Perronnin, F. and Dance, C. (2007). Fisher kernels on visual vocabularies for "
    "image categorization. CVPR, 1-8.",
    "opensmile": "Eyben, F., Wöllmer, M. and Schuller, B. (2010). openSMILE: the Munich versatile "
    "and fast open-source audio feature extractor. ACM Multimedia, 1459-1462.",
    "minka": "Minka, T. P. (2000). Automatic choice of dimensionality for PCA. NIPS 13, 598-604.",
}
_ORIGINS = {"face files": "facial action units from OpenFace [@openface]"}
_LIBRARIES = ("torch", "pytorch-lightning", "numpy", "scipy", "scikit-learn", "numba", "pandas")
_BRAIN_LIBRARIES = ("nibabel", "nilearn", "monai")


def methods_section(result: Result) -> Section:
    cited: dict[str, int] = {}

    def cite(match: re.Match[str]) -> str:
        return f"[{cited.setdefault(match[1], len(cited) + 1)}]"

    parts = (_data(result), *_views(result), _models(result), _evaluation(result))
    paragraphs = [re.sub(rf"\[@({'|'.join(_REFERENCES)})]", cite, " ".join(p)) for p in parts]
    rows = [[name, str(value)] for name, value in flatten(result.settings)]
    blocks: list[Block] = [
        *filter(None, paragraphs),
        Points("Chosen for this study", result.metrics.get("notes", ())),
        Points("References", [_REFERENCES[name] for name in cited], "references"),
        Table("Every setting", ["Setting", "Value"], rows, n_labels=2, folded=True),
    ]
    return Section("Methods", blocks)


def versions(libraries: Sequence[str] = _LIBRARIES) -> str:
    """A sentence that names the software."""
    found = [f"{name} {metadata.version(name)}" for name in libraries]
    python = f"Python {platform.python_version()}"
    return f"The analysis used planum {__version__}, with {joined([python, *found])}."


def _data(result: Result) -> Iterator[str]:
    study, data = result.study, result.settings.get("data", {})
    samples = study.table.drop_duplicates("id")
    people = count(
        study.table["subject"].nunique(), "listener" if study.has_listeners else "subject"
    )
    kind = "simulated study" if study.simulated else "study"
    yield f"The {kind} had {count(len(samples), 'sample')} from {people}."
    labels = samples["label"]
    if sizes := [f"{name} ({(labels == name).sum():,})" for name in study.target.classes]:
        yield f"The classes were {joined(sizes)}."
    else:
        yield f"The target was {data.get('target')}, from {labels.min():g} to {labels.max():g}."
    if data.get("query"):
        yield f"Recordings were selected by: {data['query']}."
    yield from getattr(study.source, "sampling", ())
    if "bold" in study.table and "hrf_delay_s" in data:
        drifts = f"drifts slower than {data['high_pass_s']:g} s" if data["high_pass_s"] else "trend"
        yield (
            f"Each run was cleaned of its {drifts} and any confounds, z-scored, and interpolated "
            f"to {data['frame_s']:g} s. Events were shifted by a haemodynamic delay of "
            f"{data['hrf_delay_s']:g} s."
        )
        if data["clean_by_fold"] and study.is_time_series:
            yield "Where a fold divided a run, its training scans were cleaned and scaled alone."
    if data.get("centre"):
        yield "Each person's own mean over their samples was subtracted, without labels."


def _views(result: Result) -> list[Iterator[str]]:
    """A paragraph on each view."""
    alike: dict[tuple, list[str]] = {}  # Regions that were treated alike share their sentences.
    for name, method in result.methods.items():
        key = (name.partition("/")[0], method.view, tuple(method.choices))
        alike.setdefault(key, []).append(name)
    return [_view(result, names) for names in alike.values()]


def _view(result: Result, names: list[str]) -> Iterator[str]:
    methods, layout = [result.methods[name] for name in names], result.inputs[names[0]].layout
    yield f"The {'systems' if len(names) > 1 else 'system'} {joined(names)} read {methods[0].view}."
    if isinstance(layout, TrackLayout):
        yield from _tracks(layout)
    choices = sum((Counter(method.choices) for method in methods), Counter())
    for index, what in enumerate(("The features were", "They were scored by")):
        counts: Counter[str] = Counter()
        for pair, n_folds in choices.items():
            counts[pair[index]] += n_folds
        if len(counts) == 1:
            yield f"{what} {next(iter(counts))}."
        else:
            options = [f"{option} in {count(n, 'fit')}" for option, n in counts.most_common()]
            yield f"{what}, as inner folds chose, {joined(options)}."


def _tracks(layout: TrackLayout) -> Iterator[str]:
    size = count(len(layout.channels), "channel")
    origins = [_ORIGINS.get(origin, origin) for origin in layout.origins]
    yield f"There were {size} at {layout.rate_hz:.4g} Hz, from {joined(origins)}."
    delays_ms = [str(round(1000 * delay / layout.rate_hz)) for delay in layout.delays_frames]
    if layout.form == "lags":
        reach_ms = 1000 * (layout.shape[-1] - 1) / layout.rate_hz
        yield f"Every pair was correlated at lags of up to {reach_ms:.0f} ms."
    elif layout.form != "windows":
        yield (
            f"Their correlation matrix was taken over {layout.n_delays} delayed copies of each, "
            f"{joined(delays_ms)} ms apart [@coordination]."
        )


def _models(result: Result) -> Iterator[str]:
    settings, metrics = result.settings, result.metrics
    if scaled := [name for name, method in result.methods.items() if method.standardised]:
        which = "" if len(scaled) == len(result.methods) else f" of {joined(scaled)}"
        leaky = settings["leaky_scaling"]
        rows = "all samples, held-out ones included" if leaky else "training samples alone"
        yield f"The features{which} were standardised on {rows}."
    if settings.get("regress_out"):
        yield (
            f"In each training set, {joined(settings['regress_out'])} was regressed out of them, "
            "and out of the scores."
        )
    if settings.get("balanced"):
        yield (
            "Classes were weighted equally, and so were the subjects within a class."
            if result.study.target.classes
            else "Subjects were weighted equally."
        )
    if any(system["role"] == "fusion" for system in metrics["systems"].values()):
        source = "inner folds" if settings["fusion"]["out_of_fold"] else "the training samples"
        yield f"Views were fused by {result.fusion}, fitted to scores from {source}."
    if len(result.study.observers) > 1:
        yield (
            "Each listener had models of their own, and a majority vote decided each sample. A tie "
            "went to the class with the higher mean score."
        )


def _evaluation(result: Result) -> Iterator[str]:
    metrics, protocol = result.metrics, result.metrics["protocol"]
    yield (
        f"Performance was measured in {protocol['folds']} folds, with {protocol['held_out']} held "
        "out, on the pooled held-out predictions."
    )
    if protocol.get("gap_s"):
        yield f"No training scan lay within {protocol['gap_s']:g} s of a test scan."
    test = metrics["systems"][metrics["main"]].get("test", {})
    if test.get("permutations"):
        yield (
            f"The one-sided p-value came from a {test['name']} ({test['permutations']:,} "
            f"permutations of {test['permuted']})."
        )
        if any("p_holm" in system for system in metrics["systems"].values()):
            yield "Each method's p-values were corrected over its regions or tasks, by Holm's rule."
    if test.get("bootstraps"):
        training = "refitting the models" if test["refitted"] else "widened to allow for training"
        yield (
            f"Intervals came from {test['bootstraps']:,} bootstrap samples of {test['resampled']}, "
            f"{training}."
        )
        if metrics.get("comparisons"):
            yield "Systems were compared by paired, two-sided tests, with Holm's correction."
    if metrics.get("checks") or metrics.get("contributions"):
        yield (
            "Confounds, and what each view adds, were tested by the partial correlation of the "
            "held-out scores with the label (one-sided, with a cluster-robust variance)."
        )
    if any(check["given"] == [UNNAMED_ROOM] for check in metrics.get("checks", ())):
        yield (
            "The measured recording conditions were taken to show at least a tenth of any "
            "difference between rooms, which bounded what an unrecorded one could explain."
        )
    yield f"The seed was {result.settings.get('seed', 0)}."
    scanned = any(isinstance(inputs.layout, VolumeLayout) for inputs in result.inputs.values())
    yield versions((*_LIBRARIES, *_BRAIN_LIBRARIES) if scanned else _LIBRARIES)
