"""A methods section, written from the settings that the run resolved."""

import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from typing import Any

from planum import __version__
from planum.core.inputs import TrackLayout
from planum.core.result import Result
from planum.report.board import flatten
from planum.report.features import bands_of, encoders_of
from planum.report.page import Block, Points, Section, Table
from planum.report.wording import band, count, listing

Spec = Mapping[str, Any]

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
#: By class name. A class that is not here, such as a user's own, goes by its name.
_PHRASES = {
    "TractVariables": "vocal tract variables [@inversion]",
    "ActionUnits": "facial action units from OpenFace [@openface]",
    "VoiceAndFace": "the voice and facial action units from OpenFace [@openface], on one clock",
    "Mfcc": "mel-frequency cepstral coefficients",
    "Formants": "formant frequencies",
    "Table": "a table of tracks",
    "FisherView": "Fisher vectors [@fisher] of MFCCs, pitch and intensity [@lobes]",
    "SpeechEncoderView": "the layer means of a pretrained speech encoder",
    "OpenSmileView": "openSMILE features [@opensmile]",
    "Bands": "the mean eigenvalue in ranges of rank",
    "LogSpectrum": "the logarithm of each eigenvalue",
    "SpectrumMLP": "a multilayer perceptron on the log spectrum",
    "MatrixCNN": "a convolutional network on the matrices",
    "LagCNN": "a dilated convolutional network on the correlations",
    "ChannelAttention": "attention over channels, learned through the eigenspectrum",
    "SVM": "a support vector machine",
    "Logistic": "logistic regression",
    "Ridge": "ridge regression",
    "Stack": "non-negative stacking [@stacking]",
    "Mean": "an equal mean",
    "cnn": "a 3-D convolutional network [@lobes]",
    "pca": "principal components [@minka], pooled over frames",
    "linear": "a linear support vector machine on the voxels",
}
_UNSAID = ("standardise", "max_rows", "gamma_factor", "out_of_fold", "precision", "output")
_LIBRARIES = ("torch", "pytorch-lightning", "numpy", "scipy", "scikit-learn", "numba", "pandas")
_BRAIN_LIBRARIES = ("nibabel", "nilearn", "monai")


def methods_section(result: Result) -> Section:
    cited: dict[str, int] = {}

    def cite(match: re.Match[str]) -> str:
        return f"[{cited.setdefault(match[1], len(cited) + 1)}]"

    parts = (_data(result), _views(result), _models(result), _evaluation(result))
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
    return f"The analysis used planum {__version__}, with {listing([python, *found])}."


def _data(result: Result) -> Iterator[str]:
    study, data = result.study, result.settings.get("data", {})
    samples = study.table.drop_duplicates("id")
    people = count(
        study.table["subject"].nunique(), "listener" if any(study.observers) else "subject"
    )
    target = (
        f"from {samples['label'].min():g} to {samples['label'].max():g}"
        if not study.classes
        else ""
    )
    sizes = [f"{name} ({(samples['label'] == name).sum():,})" for name in study.classes]
    kind = "simulated study" if study.simulated else "study"
    yield f"The {kind} had {count(len(samples), 'sample')} from {people}."
    yield (
        f"The classes were {listing(sizes)}."
        if study.classes
        else f"The target was {data.get('target', 'a rating')}, {target}."
    )
    if data.get("query"):
        yield f"Recordings were selected by: {data['query']}."
    if data.get("whole_turns"):
        yield f"Each of the subject's turns longer than {data['window_s']:g} s was one sample."
    elif "windows_per_sample" in data:
        yield (
            f"The subject's speech was cut into windows of {data['window_s']:g} s. Each window was "
            f"centred, and a sample pooled {data['windows_per_sample']} of them."
        )
    if study.is_time_series and "hrf_delay_s" in data:
        drifts = f"drifts slower than {data['high_pass_s']:g} s" if data["high_pass_s"] else "trend"
        yield (
            f"Each run was cleaned of its {drifts} and any confounds, z-scored, and interpolated "
            f"to {data['frame_s']:g} s. Events were shifted by a haemodynamic delay of "
            f"{data['hrf_delay_s']:g} s."
        )


def _views(result: Result) -> Iterator[str]:
    for name, view in result.settings.get("views", {}).items():
        layout = result.inputs[name].layout if name in result.inputs else None
        if isinstance(layout, TrackLayout):
            yield from _track_view(result, name, view, layout)
        elif layout:
            yield f"The {name} view was {_describe(view)}."
        elif systems := [
            s for s in result.inputs if s.partition("/")[0] in view.get("methods", ())
        ]:
            regions = listing(list(dict.fromkeys(system.partition("/")[2] for system in systems)))
            methods = [f"{m}, {_PHRASES.get(m.partition('_')[0], m)}" for m in view["methods"]]
            yield f"In each brain region ({regions}), the systems were: {'; '.join(methods)}."


def _track_view(result: Result, name: str, view: Spec, layout: TrackLayout) -> Iterator[str]:
    size = count(len(layout.channels), "channel")
    yield f"The {name} view had {size} at {layout.rate_hz:.4g} Hz: {_phrase(view)}."
    if inverter := re.search(r"inverter (\w{8})", " ".join(getattr(layout, "origins", ()))):
        yield f"A neural network (fingerprint {inverter[1]}) estimated tract variables from audio."
    delays_ms = [round(1000 * delay / layout.rate_hz) for delay in layout.delays_frames]
    if layout.form == "lags":
        reach_ms = 1000 * (layout.shape[-1] - 1) / layout.rate_hz
        yield f"Every pair was correlated at lags of up to {reach_ms:.0f} ms."
    elif layout.form != "windows":
        yield (
            f"Their correlation matrix was taken over {layout.n_delays} delayed copies of each, "
            f"{listing(list(map(str, delays_ms)))} ms apart [@coordination]."
        )
    encoders = encoders_of(result, name)
    if len(encoders) > 1:
        yield f"Inner folds chose the features among {len(encoders)} candidates."
    elif bands := bands_of(result, name):
        logs = "logarithms of the " * encoders[0].get("log", False)
        ranges = listing([band(ends) for ends in bands])
        yield f"The features were the {logs}mean eigenvalues at the normalised ranks {ranges}."
    elif encoders:
        yield f"The features came from {_describe(encoders[0])}."


def _models(result: Result) -> Iterator[str]:
    settings, metrics = result.settings, result.metrics
    heads = settings["head"] if isinstance(settings["head"], list) else [settings["head"]]
    head = _describe(heads[0])
    if len(heads) > 1:
        head = f"one of {len(heads)} models that inner folds chose among, such as {head}"
    yield f"Each view's features were scored by {head}."
    if heads[0].get("standardise"):
        rows = (
            "all samples, held-out ones included"
            if settings["leaky_scaling"]
            else "training samples alone"
        )
        yield f"Features were standardised on {rows}."
    if settings.get("regress_out"):
        yield f"In each training set, {listing(settings['regress_out'])} was regressed out of them."
    if settings.get("balanced"):
        yield (
            "Classes were weighted equally, and so were the subjects within a class."
            if result.study.classes
            else "Subjects were weighted equally."
        )
    if any(system["role"] == "fusion" for system in metrics["systems"].values()):
        fusion = settings["fusion"]
        fuser = f"{_describe(fusion['head'])} [@stacking]" if "head" in fusion else _phrase(fusion)
        source = "scores from inner folds" if fusion["out_of_fold"] else "training scores"
        yield f"Views were fused by {fuser}, fitted to {source}."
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
    if test.get("bootstraps"):
        training = "refitting the models" if test["refitted"] else "widened to allow for training"
        yield (
            f"Intervals came from {test['bootstraps']:,} bootstrap samples of {test['resampled']}, "
            f"{training}."
        )
        if metrics.get("comparisons"):
            yield "Systems were compared by paired, two-sided tests, with Holm's correction."
    yield f"The seed was {result.settings.get('seed', 0)}."
    scanned = "hrf_delay_s" in result.settings.get("data", {})
    yield versions(_LIBRARIES + _BRAIN_LIBRARIES * scanned)


def _phrase(spec: Spec) -> str:
    name = (spec.get("$class") or spec.get("$partial", "")).rpartition(".")[2]
    return _PHRASES.get(name, name)


def _describe(spec: Spec) -> str:
    """Such as "a support vector machine (kernel = rbf, C = 1.0)"."""
    settings = [
        f"{name} = {value}"
        for name, value in spec.items()
        if type(value) in (str, int, float) and name[0] != "$" and name not in _UNSAID
    ]
    return _phrase(spec) + f" ({', '.join(settings)})" * bool(settings)
