import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from planum.core.inputs import Inputs, TrackLayout
from planum.core.predictions import Predictions
from planum.core.result import Method, Result
from planum.core.study import Study
from planum.core.targets import Classes, Rating

CHANNELS = ("LA", "LP", "TTCD", "TTCL", "TBCD", "TBCL")


def _scores(rows, classes):
    truth, guess = rows["label"], rows["predicted"]
    if not classes:
        error = truth - guess
        r = np.corrcoef(truth, guess)[0, 1]
        return {"n": len(rows), "r": r, "ccc": r, "mae": error.abs().mean(), "rmse": error.std()}
    confusion = sk.confusion_matrix(truth, guess, labels=classes)
    hits = confusion.diagonal()
    recall, f1 = hits / confusion.sum(1), 2 * hits / (confusion.sum(0) + confusion.sum(1))
    return {
        "n": len(rows),
        "uar": recall.mean(),
        "accuracy": hits.sum() / len(rows),
        "recall": dict(zip(classes, recall, strict=True)),
        "f1": dict(zip(classes, f1, strict=True)),
        "confusion": confusion.tolist(),
    }


def _result(classes=("HC", "SZ"), n_subjects=12, per_subject=8, views=("tv",), mixed=False):
    """A made-up run. Without classes, the label is a rating."""
    rng = np.random.default_rng(0)
    classes = tuple(sorted(classes))
    person, place = np.divmod(np.arange(n_subjects * per_subject), per_subject)
    code = (place if mixed else person) % (len(classes) or 5)
    names = ["<script>alert(1)</script>", "=1+1", "$x_$", *(f"p{i}" for i in range(n_subjects))]
    table = pd.DataFrame(
        {
            "id": [f"r{row}" for row in range(len(person))],
            "subject": np.array(names)[person],
            "observer": "",
            "visit": (2 * place // per_subject).astype(str),
            "label": np.array(classes)[code] if classes else 20.0 + 10 * code,
        }
    ).assign(item=lambda rows: rows["id"])
    roles = dict.fromkeys(views, "view") | {"fused": "fusion", "confound/age": "confound"}
    frames, systems = [], {}
    for name, role in roles.items():
        rows = table[["subject", "id", "observer", "label"]].assign(system=name, fold=person)
        if classes:
            scores = np.eye(len(classes))[code] + rng.normal(size=(len(code), len(classes)))
            scores -= scores.mean(axis=1, keepdims=True)
            rows["predicted"] = np.array(classes)[scores.argmax(axis=1)]
            rows[[f"score_{label}" for label in classes]] = scores
        else:
            rows["predicted"] = rows["label"] + 10 * rng.normal(size=len(rows))
        frames.append(rows)
        sample = _scores(rows, classes)
        score = sample["uar" if classes else "r"]
        ends = [score - 0.17, score + 0.11]
        systems[name] = {"role": role, "sample": sample, "interval": ends, "p_value": 0.012}
    systems["fused"] |= {"members": list(views[:2]), "weights": dict.fromkeys(views[:2], 0.5)}
    pair = {"system": "fused", "n": len(table), "difference": 0.04, "interval": [-0.1, 0.2]}
    slope = 0.1 + 0.004 * code + rng.normal(0, 0.005, n_subjects)[person]
    spectra = np.exp(-np.outer(slope + rng.normal(0, 0.005, len(code)), np.arange(90)))
    spectra *= 90 / spectra.sum(axis=1, keepdims=True)
    layout = TrackLayout(
        shape=(1, 90),
        channels=CHANNELS,
        form="spectra",
        rate_hz=100.0,
        delays_frames=(7,),
        n_delays=15,
        bands=((0, 0.03), (0.95, 1)),
    )
    pairs = rng.random((6, 6, 20))
    pairs[0, 2, 7] = 30
    return Result(
        study=Study(table=table, simulated=True),
        predictions=Predictions(
            pd.concat(frames, ignore_index=True), Classes(classes) if classes else Rating()
        ),
        metrics={
            "experiment": "made_up",
            "simulated": True,
            "main": "fused",
            "metric": "uar" if classes else "r",
            "chance": 1 / len(classes) if classes else 0.0,
            "protocol": {"held_out": "subjects", "folds": 12, "inner_folds": 5, "gap_s": None},
            "systems": systems,
            "comparisons": [pair | {"against": views[0], "p_value": 0.4, "p_holm": 0.8}],
            "confounds": [pair | {"against": "confound/age", "p_value": 0.6, "as_good": True}],
            "verdict": "confounded",
            "checks": [
                {"given": ["age"], "kind": "confound", "label_share": 0.4, "label_p_value": 0.01}
                | {"partial_r": 0.1, "p_value": 0.4, "complete": False, "could_explain": True}
            ],
            "summary": [
                "Verdict: confounded. Age could account for it.",
                "[bold]A sentence[/x] on <script>.",
            ],
            "notes": [],
            "shortcuts": ["Features were standardised over all samples."],
        },
        qc=pd.DataFrame(
            {"id": ["a", "b"], "subject": names[:2], "status": ["left out", "used"]}
        ).assign(samples=[0, 8], reason=["the face was never tracked", ""]),
        settings={
            "seed": 0,
            "data": {"target": "label"},
            "leaky_scaling": False,
            "head": {"$class": "SVM", "kernel": "rbf"},
            "fusion": {"$class": "WeightedFusion", "out_of_fold": True},
            "views": {views[0]: {"features": {"encoders": [{"bands": None}]}}},
        },
        inputs={views[0]: Inputs(list(spectra[:, None]), layout)},
        methods={
            views[0]: Method(
                view="vocal tract variables [@inversion]",
                choices={("band means", "a support vector machine"): 12},
                bands=layout.bands,
            )
        },
        fusion="non-negative stacking [@stacking]",
        features={views[0]: np.stack([spectra[:, :3].mean(1), spectra[:, 85:].mean(1)], axis=1)},
        explanations={views[0]: {"pairs": pairs, "channels": pairs.sum(axis=(1, 2))}},
    )


@pytest.fixture(scope="session")
def make_result():
    return _result
