"""How often is each verdict given, where the truth is known? All studies here are simulated.

python -m benchmarks.verdicts [--studies 200] [--first-seed 0] [PATTERN ...]

Each design draws people and a cause that moves their features. The studies take turns among four
kinds of view: two features or forty, which follow the cause in a line or saturate.
"""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.calibration import PERMUTATIONS, fitted, report
from benchmarks.toy_studies import Columns, experiment, table_of
from planum.evaluation.protocols import Protocol
from planum.evaluation.results import result_of
from planum.heads.kernel import SVM, Ridge
from planum.studies.speech.conditions import CONDITIONS

# How far a room moves each condition, in SDs, by how many recordings they then place rightly.
SHIFTS = {
    percent: scale * np.array([1.0, 2.0, 2.0, 3.0])
    for percent, scale in ((98, 1), (85, 0.5), (77, 0.35), (70, 0.25))
}


def groups(n):
    return np.arange(n) % 2


def uneven(n, share):
    """0 or 1, agreeing with the group in a ``share`` of each."""
    return np.where(np.arange(n) // 2 < round(share * n / 2), groups(n), 1 - groups(n))


def idle(rng, n):
    """Nine confounds that have nothing to do with anything."""
    columns = {f"measured_{name}": rng.normal(size=n) for name in CONDITIONS}
    columns |= {name: rng.normal(size=n) for name in ("age", "education", "year")}
    return columns | {"sex": rng.choice(["F", "M"], n), "device": rng.integers(3, size=n)}


def measured(rng, far, percent=98):
    pairs = zip(CONDITIONS, SHIFTS[percent], strict=True)
    return {f"measured_{name}": d * far + rng.normal(size=len(far)) for name, d in pairs}


def room(rng, n, share=1.0, percent=98, effect=0.0, named=False):
    """Unless the room is named, only the measured conditions hint at it."""
    far = uneven(n, share)
    columns = measured(rng, far, percent)
    if named:
        columns |= {"room": far + 1.0, "microphone": np.ones(n)}
    return np.column_stack([4 * far, effect * groups(n)]), columns


def room_of_one_class(rng, n, effect=0.0):
    """Of three classes, one has a faintly measured room of its own. The others may differ."""
    classes = np.arange(n) % 3
    columns = measured(rng, classes == 0, 85) | {"label": np.array(list("ABC"))[classes]}
    return np.column_stack([4 * (classes == 0), effect * (classes == 1)]), columns


def heard_room(rng, n):
    """Both groups use both rooms alike, and the room moves the feature that holds the effect."""
    far = uneven(n, 0.5)
    return 2 * groups(n) + 1.5 * far, measured(rng, far)


def softer_patients(rng, n, named=False):
    """One room, in which patients speak 1 SD more softly."""
    columns = measured(rng, np.zeros(n))
    columns["measured_level_db"] -= groups(n)
    return 3 * groups(n), columns | ({"room": np.ones(n), "mic": np.ones(n)} if named else {})


def site(rng, n, share=0.8, effect=0.0, audible=False):
    where = uneven(n, share)
    columns = {"site": where + 1.0} | (measured(rng, where) if audible else {})
    return np.column_stack([3 * where, effect * groups(n)]), columns


def coded_sites(rng, n):
    """Eight clinics, of which the odd ones see most of the patients."""
    codes = 2 * rng.integers(4, size=n) + uneven(n, 0.8)
    return 3 * (codes % 2) + rng.normal(size=8)[codes], {"clinic": codes + 1.0}


def site_spread(rng, n):
    where = uneven(n, 0.8)
    return 5 * where[:, None] * rng.normal(size=(n, 2)), {"site": where + 1.0}


def age(rng, n, gap=1.5):
    older = gap * (groups(n) - 0.5) + rng.normal(size=n)
    return 3 * older, {"age": 50 + 10 * older}


def age_and_site(rng, n):
    (by_age, ages), (by_site, sites) = age(rng, n), site(rng, n)
    return by_age / 2 + by_site[:, 0], ages | sites


def missing_age(rng, n, known=(0.0, 1.0), effect=None):
    """Age is known for some share of each group. The features follow it, or else a true effect."""
    cause, columns = age(rng, n) if effect is None else (effect * groups(n), idle(rng, n))
    is_known = rng.random(n) < np.array(known)[groups(n)]
    return cause, columns | {"age": np.where(is_known, columns["age"], np.nan)}


def blank_site(rng, n, share=1.0):
    """Some share of the controls come from another corpus, whose site nobody filled in."""
    elsewhere = (groups(n) == 0) & (rng.random(n) < share)
    return 3 * elsewhere, {"site": np.where(elsewhere, "", "York")}


def visit(rng, n, rated=False):
    """Three visits each. The label tends to change with time, and the features drift."""
    subjects, visits = np.divmod(np.arange(3 * n), 3)
    later = visits + 0.7 * rng.normal(size=3 * n)
    labels = later + 0.5 * rng.normal(size=n)[subjects] if rated else np.where(later > 1, "B", "A")
    return 2 * visits, {"subjects": subjects, "visit": (visits + 1).astype(str), "label": labels}


def diagnosis(rng, n, effect=0.0):
    """Patients are rated higher and vary more, in their ratings and in their features."""
    ill, severity = groups(n), rng.normal(size=n)
    cause = ill * (3 + rng.normal(size=n)) + effect * severity * (0.3 + 0.7 * ill)
    rating = 20 + 25 * ill + (2 + 6 * ill) * severity
    return cause, {"label": rating, "original_label": np.array(["HC", "SZ"])[ill]}


def true_effect(rng, n, effect=3.0, confounds=True):
    return effect * groups(n), idle(rng, n) if confounds else {}


DESIGNS = {
    **{
        f"false: room {mix}/{100 - mix} measured at {percent}%, {n}": (
            partial(room, share=mix / 100, percent=percent),
            n,
        )
        for n, mixes in ((40, (100, 90, 80, 65)), (15, (100, 80)), (120, (80, 65)))
        for mix in mixes
        for percent in SHIFTS
    },
    "false: named room 80/20, 40": (partial(room, share=0.8, percent=70, named=True), 40),
    "false: room of one class in three, 60": (room_of_one_class, 60),
    "false: site 100/0, 40": (partial(site, share=1.0), 40),
    "false: site 80/20, 40": (site, 40),
    "false: site 80/20, 15": (site, 15),
    "false: site 65/35, 40": (partial(site, share=0.65), 40),
    "false: eight coded sites, 40": (coded_sites, 40),
    "false: site that changes the spread, 40": (site_spread, 40),
    "false: age, 40": (age, 40),
    "false: age, 15": (age, 15),
    "false: age and site, 40": (age_and_site, 40),
    "false: age, missing for one group, 40": (missing_age, 40),
    "false: age, missing for 80% of one group, 40": (partial(missing_age, known=(0.2, 1)), 40),
    "false: age, missing for 50% of one group, 40": (partial(missing_age, known=(0.5, 1)), 40),
    "false: site, missing for one group, 40": (blank_site, 40),
    "false: site, missing for 50% of one group, 40": (partial(blank_site, share=0.5), 40),
    "false: visit, 20": (visit, 20),
    "false: rating by visit, 20": (partial(visit, rated=True), 20),
    "false: rating by diagnosis, 40": (diagnosis, 40),
    "true: beside an 80/20 site, 40": (partial(site, effect=3.0), 40),
    "true: beside an 80/20 site, 15": (partial(site, effect=3.0), 15),
    "true: beside an audible 80/20 site, 40": (partial(site, effect=3.0, audible=True), 40),
    "true: beside a named 80/20 room, 40": (partial(room, share=0.8, effect=3.0, named=True), 40),
    "true: beside an 80/20 room, 40": (partial(room, share=0.8, effect=3.0), 40),
    "true: beside a 50/50 room, 40": (partial(room, share=0.5, effect=3.0), 40),
    "true: in the feature that a 50/50 room moves, 120": (heard_room, 120),
    "true: beside the room of one class in three, 60": (partial(room_of_one_class, effect=3.0), 60),
    "true: softer patients, 40": (softer_patients, 40),
    "true: softer patients in a named room, 40": (partial(softer_patients, named=True), 40),
    "true: beside nine idle confounds, 40": (true_effect, 40),
    "true: beside nine idle confounds, 15": (true_effect, 15),
    "true: weak, beside nine idle confounds, 40": (partial(true_effect, effect=1.2), 40),
    **{
        f"true: age missing for {whom}, 40": (partial(missing_age, known=known, effect=3.0), 40)
        for whom, known in {
            "20% of each group": (0.8, 0.8),
            "40% of one group": (0.6, 1),
            "one group": (0, 1),
        }.items()
    },
    "true: rating beyond diagnosis, 40": (partial(diagnosis, effect=2.0), 40),
}


def study(make, n, seed):
    """Two samples for each person, or each visit. A cause of 1 is one SD between people."""
    rng = np.random.default_rng(seed)
    cause, columns = make(rng, n)
    subjects = columns.pop("subjects", np.arange(n))
    labels = columns.pop("label", np.array(["A", "B"])[groups(n)])
    cause = cause.reshape(len(subjects), -1) - cause.mean(axis=0)
    if seed % 2:
        cause = 2 * np.tanh(cause / 1.5)
    n_copies = 20 if seed % 4 > 1 else 1
    features = rng.normal(size=(n, 2))[subjects]
    features[:, : cause.shape[1]] += cause
    rows = np.arange(len(subjects)).repeat(2)
    features = np.tile(features[rows], n_copies)
    features += 0.5 * np.sqrt(n_copies) * rng.normal(size=features.shape)
    table = table_of(labels[rows], subjects[rows], a=features).assign(item=rows.astype(str))
    return table.assign(**{name: values[rows] for name, values in columns.items()})


def one_study(job):
    name, seed = job
    table = study(*DESIGNS[name], seed)
    run = experiment(
        table,
        seed=seed,
        views={"a": Columns()},
        head=Ridge() if table["label"].dtype == float else SVM(),
        protocol=Protocol(n_folds=5),
    )
    return result_of(*fitted(run, PERMUTATIONS, 0), run.views, run.settings).metrics["verdict"]


def summary(verdicts):
    shares = pd.Series(verdicts).value_counts(normalize=True)
    return shares.reindex(["effect", "confounded", "none"], fill_value=0)


if __name__ == "__main__":
    report(__doc__, DESIGNS, one_study, summary)
