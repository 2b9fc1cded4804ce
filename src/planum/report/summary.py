"""The result in plain sentences. The verdict comes first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from planum.core.significance import ALPHA
from planum.report import wording

Metrics = Mapping[str, Any]

_MOST_COLUMNS = 4


def summarise(metrics: Metrics) -> list[str]:
    """``metrics.json``'s ``summary``. A run without a ``protocol`` has scored new people."""
    main = metrics["systems"][metrics["main"]]
    sentences = [_verdict(metrics)] if metrics["verdict"] else []
    if metrics["simulated"]:
        sentences.append("This study is simulated, and says nothing about real people.")
    sentences += [*_score(metrics, main), *_people(main), *_rating(main)]
    if metrics["verdict"] in ("effect", "confounded"):
        checks = metrics["checks"]
        sentences += [*_confounds(checks), *_room(checks), *_gaps(checks), *_way_out(metrics)]
        sentences += [*_rivals(checks), *_columns(metrics)]
        sentences += _contributions(metrics)
    if metrics.get("shortcuts"):
        sentences.append("This replication takes the paper's shortcuts, so it may be optimistic.")
    return sentences


def named(check: Metrics) -> str:
    """What a check is given, such as "age", or "age and site together"."""
    names = [wording.confound(name) for name in check["given"]]
    return f"{wording.joined(names)} together" if len(names) > 1 else names[0]


def _verdict(metrics: Metrics) -> str:
    name = f"The model ({metrics['main']})"
    confounds = [check for check in metrics["checks"] if check["kind"] == "confound"]
    alone = [check for check in confounds if len(check["given"]) == 1]
    if metrics["verdict"] == "none":
        return f"Verdict: none. {name} is not distinguishable from chance."
    if metrics["verdict"] == "confounded":
        doubts = [check for check in alone if check["could_explain"]]
        causes = [named(check) for check in [c for c in doubts if not _is_room(c)] or doubts]
        cause = wording.joined(causes or [named(confounds[-1])], "or")
        return (
            f"Verdict: confounded. {name} is better than chance, but {cause} could account for it."
        )
    checked = ". The study has no confound to check."
    if alone := [check for check in alone if not _is_room(check)]:
        checked = f", and no confound that was checked accounts for it: {_listed(alone)}."
    return " ".join(
        [f"Verdict: effect. {name} is better than chance{checked}", *_cautions(metrics["checks"])]
    )


def _cautions(checks: Sequence[Metrics]) -> Iterator[str]:
    """What a reader of an "effect" must know, even one who reads no further."""
    linked = [check for check in checks if check["label_p_value"] < ALPHA]
    if rivals := [c for c in linked if c["kind"] == "rival" and c["could_explain"]]:
        yield (
            f"The model may have learned no more than {' or '.join(map(named, rivals))}, which "
            "counts as behaviour and not as a confound."
        )
    if measured := [c for c in linked if c["kind"] == "confound" and c["measured"]]:
        yield (
            f"Take care: the label is linked to {_listed(measured)}, and a model can pick up more "
            "of how a recording was made than planum measures."
        )


def _listed(checks: Sequence[Metrics]) -> str:
    return wording.joined([named(check) for check in checks])


def _score(metrics: Metrics, main: Metrics) -> Iterator[str]:
    metric, chance, protocol = metrics["metric"], metrics["chance"], metrics.get("protocol")
    score = _figure(wording.METRICS[metric], main["sample"][metric], main["interval"])
    where = f"With {protocol['held_out']} held out" if protocol else "On new recordings"
    yield (
        f"{where}, the model reaches {score} on {main['sample']['n']} samples. "
        f"Chance is {chance:.2f}."
    )
    if metric == "r" and main["sample"]["r_centred"] - main["sample"]["r"] >= 0.05:
        yield (
            "Holding out a high rating lowers the training mean, which pulls r down. Without that "
            f"pull r is {main['sample']['r_centred']:.2f}, and that is what is tested."
        )
    if main["p_value"] is None:
        return
    better = main["p_value"] < ALPHA
    yield (
        f"That is {'better than' if better else 'not distinguishable from'} chance: "
        f"{_p(main['p_value'])}, from {main['test']['permutations']:,} permutations of "
        f"{main['test']['permuted']}."
    )
    if main["interval"] and better and main["interval"][0] <= chance:
        yield (
            "The interval still includes chance, because it is two-sided and says how far the "
            "score could move in another study. The verdict follows the one-sided p-value, which "
            "says that shuffled labels seldom score this well."
        )
    if main["interval"] and not better and main["interval"][0] > chance:
        yield (
            "The interval lies above chance, but it is an approximation, and the p-value, which "
            "decides the verdict, shows that shuffled labels score this well too often."
        )


def _people(main: Metrics) -> Iterator[str]:
    people = main.get("subject", {})
    names = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity", "r": "r"}
    figures = [
        _figure(name, people[key], people["interval" if key == "r" else f"{key}_interval"], "")
        for key, name in names.items()
        if people.get(key) is not None
    ]
    if figures and people["p_value"] is not None:
        figures.append(_p(people["p_value"]))
    if figures:
        yield f"Person by person (n = {people['n']}): {', '.join(figures)}."


def _rating(main: Metrics) -> Iterator[str]:
    sample = main["sample"]
    if "r2" in sample:
        yield (
            f"The mean error is {sample['mae']:.3g}, against {sample['mae_of_mean']:.3g} for "
            f"guessing the mean rating (R² {sample['r2']:z.2f})."
        )
    if within := main.get("within_groups"):
        groups = [f"{name} {own['r']:z.2f}" for name, own in within["groups"].items() if own]
        each = f": {', '.join(groups)}" if groups else ""
        yield f"Within the diagnostic groups, r is {_tested(within)}{each}."
    if change := main.get("change"):
        beyond = change["given_visit"]
        rest = f"it is {_tested(beyond)}" if beyond else "nothing is left to test"
        yield (
            f"For change within a person across visits, r is {_tested(change)}. Beyond the change "
            f"that everyone shares, {rest}."
        )


def _confounds(checks: Sequence[Metrics]) -> Iterator[str]:
    """Those that could account for the result, or failing that, those that it has withstood."""
    confounds = [check for check in checks if check["kind"] == "confound"]
    doubted = any(check["could_explain"] for check in confounds)
    confounds = [check for check in confounds if not _is_room(check)]
    doubts = [check for check in confounds if check["could_explain"]]
    for check in [check for check in doubts if len(check["given"]) == 1] or doubts:
        if check["complete"]:
            yield (
                f"The label is so closely linked to {named(check)} ({check['label_share']:.0%} of "
                "its variance) that this study cannot tell the two apart."
            )
        else:
            yield (
                f"After allowing for {named(check)}, the model no longer clearly predicts the "
                f"label ({_left(check)})."
            )
    linked = [check for check in confounds if check["label_p_value"] < ALPHA and not doubted]
    if linked:
        names = _listed([check for check in linked if len(check["given"]) == 1])
        weakest = min(linked, key=lambda check: check["partial_r"])
        given = "that" if len(linked) == 1 else "each, and for all together. At its weakest"
        yield (
            f"The label is also linked to {names}. The result holds after allowing for {given}: "
            f"{_left(weakest)}."
        )
    for check in linked:
        if check["set_aside"]:
            yield (
                f"The result for {wording.joined(check['set_aside'])} cannot be told from "
                f"{named(check)}, so the verdict rests on the other classes."
            )


def _is_room(check: Metrics) -> bool:
    return check["given"] == [wording.UNNAMED_ROOM]


def _room(checks: Sequence[Metrics]) -> Iterator[str]:
    doubted = any(check["kind"] == "confound" and check["could_explain"] for check in checks)
    for check in filter(_is_room, checks):
        if check["could_explain"]:
            link = "The model's scores follow the recording conditions."
            if check["label_p_value"] < ALPHA:
                link = f"The recording conditions explain {check['label_share']:.0%} of the label."
            yield (
                f"{link} The conditions measure a room only roughly, so a room or a microphone "
                "that differs between the recordings could explain as much as the model does. If "
                "you know both for every row, give the manifest a room and a microphone column, "
                "even if they never change. That helps only where several people share each."
            )
        elif not doubted:
            yield (
                f"The result for {wording.joined(check['set_aside'])} cannot be told from "
                f"{named(check)}. It holds for the other classes ({_left(check)})."
            )


def _single_doubts(checks: Sequence[Metrics]) -> list[Metrics]:
    """The confounds that could each account for the result alone."""
    confounds = [check for check in checks if check["kind"] == "confound"]
    return [check for check in confounds if check["could_explain"] and len(check["given"]) == 1]


def _is_gap(check: Metrics) -> bool:
    """Whether it is given the empty cells of a manifest's column."""
    return check["given"][0].startswith(wording.MISSING) and not check["measured"]


def _gaps(checks: Sequence[Metrics]) -> Iterator[str]:
    gaps = filter(_is_gap, _single_doubts(checks))
    if names := [wording.confound(gap["given"][0].removeprefix(wording.MISSING)) for gap in gaps]:
        yield (
            f"Where {wording.joined(names, 'or')} is missing, the verdict cannot allow for it. "
            "Fill in the gaps, with 0 or none where it does not apply. If a column is no confound, "
            "set covariates to a list without it."
        )


def _way_out(metrics: Metrics) -> Iterator[str]:
    doubts = _single_doubts(metrics["checks"])
    if doubts and all(map(_is_gap, doubts)):
        yield "There may still be a true effect. With the gaps filled, this study might show it."
    elif metrics["verdict"] == "confounded":
        yield (
            "There may still be a true effect, but this study cannot show it. That takes "
            "recordings whose labels differ while the confound does not, such as of patients and "
            "controls of like age in one room."
        )


def _rivals(checks: Sequence[Metrics]) -> Iterator[str]:
    for check in checks:
        if check["kind"] != "rival" or check["label_p_value"] >= ALPHA:
            continue
        if check["complete"]:
            yield (
                f"The label is so closely linked to {named(check)} "
                f"({check['label_share']:.0%} of its variance) that this study cannot tell whether "
                "the model adds to it."
            )
        else:
            adds = "adds nothing clear" if check["could_explain"] else "adds"
            yield (
                f"The model {adds} to what {named(check)} can tell about the label "
                f"({_left(check)})."
            )


def _columns(metrics: Metrics) -> Iterator[str]:
    columns = [check for check in metrics["checks"] if check["kind"] == "column"]
    if columns:
        names = [check["given"][0] for check in sorted(columns, key=lambda c: -c["label_share"])]
        if len(names) > _MOST_COLUMNS + 1:
            names[_MOST_COLUMNS:] = [f"{len(names) - _MOST_COLUMNS} more"]
        when = "you name them" if metrics.get("protocol") else "the training run names them"
        yield (
            f"Other columns of the manifest track the label: {wording.joined(names)}. They do not "
            f"count towards the verdict, unless {when} in covariates."
        )


def _contributions(metrics: Metrics) -> Iterator[str]:
    rows = [row for row in metrics["contributions"] if row["system"] == metrics["main"]]
    adding = [f"{row['view']} ({_p(row['p_holm'])})" for row in rows if row["p_holm"] < ALPHA]
    if adding:
        verb = "adds" if len(adding) == 1 else "each add"
        yield f"Of the fused views, {wording.joined(adding)} {verb} to the others."
    elif rows:
        yield "No single view clearly adds to the others."


def _figure(
    name: str, value: float, ends: Sequence[float] | None, of: str = "95% interval "
) -> str:
    return f"{name} {value:z.2f}" + (f" ({of}{ends[0]:z.2f} to {ends[1]:z.2f})" if ends else "")


def _left(check: Metrics) -> str:
    if check["p_value"] is None:
        return "too little is left to test"
    found = f"partial r {check['partial_r']:z.2f}, {_p(check['p_value'])}"
    if check["could_explain"] and not check["complete"] and check["p_value"] < ALPHA:
        return f"{found}; the limit is stricter for what is measured only roughly"
    return found


def _tested(figures: Metrics) -> str:
    return f"{figures['r']:z.2f} ({_p(figures['p_value'])})"


def _p(value: float) -> str:
    text = wording.p_value(value)
    return f"p {text}" if text.startswith("<") else f"p = {text}"
