"""The verdict on the main system, and what each view adds. See docs/reference/statistics.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from planum.core.significance import ALPHA, ALPHA_ROUGH
from planum.report.wording import UNNAMED_ROOM
from planum.stats.conditional import Association, Partial, Units, curve
from planum.stats.confounds import Alternative
from planum.stats.room import room_doubt
from planum.stats.statistics import holm

# A confound that the label does not follow even this loosely cannot have made the result.
_TRACKS_P = 0.1
# A quantity is a rough guide to its cause, so what is left after allowing for it may still be that
# cause. It needs a smaller share of the label's variance to confound it completely, and the result
# needs a smaller p-value to hold.
_COMPLETE_ROUGH, _COMPLETE_EXACT = 0.5, 0.99
_RIVAL_VIEW = "measures"


@dataclass(frozen=True, eq=False)
class _Terms:
    """One or more alternatives as ``(unit, term)``, of which ``plain`` leaves out the bends."""

    names: tuple[str, ...]
    kind: str
    plain: np.ndarray
    bent: np.ndarray
    rough: bool
    measured: bool = False


def checks(
    units: Units, scores: Mapping[str, np.ndarray], main: str, others: Sequence[Alternative]
) -> list[dict[str, Any]]:
    """The ``checks`` of ``metrics.json``, from each system's ``(unit, output)`` scores."""
    candidates = [*(_terms(units, other) for other in others), *_rival_view(scores, main)]
    links = [(terms, link) for terms in candidates if (link := _link(units, terms))]
    # Most columns have a few gaps. Those that do not follow the label are not worth listing.
    gaps = {other.name for other in others if other.marks_gaps}
    links = [(t, link) for t, link in links if t.names[0] not in gaps or link.p_value < _TRACKS_P]

    confounds = [t for t, link in links if t.kind == "confound" and link.p_value < ALPHA]
    if len(confounds) > 1 and (link := _link(units, together := _together(confounds))):
        links.append((together, link))
    columns = [pair for pair in links if pair[0].kind == "column"]
    corrected = holm([link.p_value for _, link in columns])
    named = [pair for pair, p in zip(columns, corrected, strict=True) if p < ALPHA]
    shown = [pair for pair in links if pair[0].kind != "column"] + named
    found = [_check(units, scores[main], terms, link) for terms, link in shown]
    return found + _room_check(units, scores[main], links, others)


def verdict(p_value: float | None, found: Sequence[Mapping[str, Any]]) -> str | None:
    """One of "effect", "confounded" and "none", from the main system's p-value and its `checks`."""
    if p_value is None:
        return None
    if p_value >= ALPHA:
        return "none"
    doubted = any(check["kind"] == "confound" and check["could_explain"] for check in found)
    return "confounded" if doubted else "effect"


def contributions(
    units: Units,
    scores: Mapping[str, np.ndarray],
    fusions: Mapping[str, Sequence[str]],
    p_values: Mapping[str, float],
) -> list[dict[str, Any]]:
    """What each view of each fusion adds to the others.

    The partial correlation takes the scores as given. Those of a view that knows nothing vary more
    than that, as they were trained on the other folds' labels. So a view must also beat chance
    alone: its own entry in ``p_values``, which allows for training, is a floor under ``p_holm``.
    """
    found = []
    for fusion, all_members in fusions.items():
        members = [name for name in all_members if name in scores]
        rows: list[dict[str, Any]] = []
        for view in members if len(members) > 1 else ():
            rest = [name for name in members if name != view]
            partial = units.partial(scores[view], [_filled(scores[name]) for name in rest])
            if partial:
                rows.append({"system": fusion, "view": view, "given": rest, **_fields(partial)})
        corrected = holm([row["p_value"] for row in rows])
        for row, p in zip(rows, corrected, strict=True):
            found.append(row | {"p_holm": max(p, p_values[row["view"]])})
    return found


def _terms(units: Units, other: Alternative) -> _Terms:
    means = units.means(other.values)
    if other.levels:
        return _Terms((other.name,), other.kind, means, means, other.measured, other.measured)
    if other.marks_gaps:  # They only hint at what differs: the missing values, or their source.
        return _Terms((other.name,), other.kind, means, means, rough=True, measured=other.measured)
    bent = curve(means[:, 0])
    is_exact = len(np.unique(means[np.isfinite(means)].round(9))) <= bent.shape[1] + 1
    rough = other.measured or (units.labels.shape[1] > 1 and not is_exact)
    return _Terms((other.name,), other.kind, bent[:, :1], bent, rough, other.measured)


def _rival_view(scores: Mapping[str, np.ndarray], main: str) -> list[_Terms]:
    """The view of plain measures, such as speech rate, unless it is the main system."""
    names = [name for name in scores if name.partition("/")[0] == _RIVAL_VIEW]
    if not names or main in names:
        return []
    terms = np.column_stack([_filled(scores[name]) for name in names])
    return [_Terms((_RIVAL_VIEW,), "rival", terms, terms, rough=False)]


def _together(parts: Sequence[_Terms]) -> _Terms:
    terms = np.column_stack([_filled(part.plain) for part in parts])
    names = tuple(part.names[0] for part in parts)
    return _Terms(names, "confound", terms, terms, any(part.rough for part in parts))


def _link(units: Units, terms: _Terms) -> Association | None:
    """By the trend or by the curve, whichever is clearer."""
    plain, bent = units.association(terms.plain), units.association(terms.bent)
    if not plain or not bent or terms.plain is terms.bent:
        return plain
    closer = max(plain, bent, key=lambda link: link.share)
    return replace(closer, p_value=min(plain.p_value, 2 * bent.p_value))


def _check(units: Units, scores: np.ndarray, terms: _Terms, link: Association) -> dict[str, Any]:
    """A class that is completely confounded is set aside, and the result must hold without it."""
    limit = _COMPLETE_ROUGH if terms.rough else _COMPLETE_EXACT
    tracks = link.p_value < _TRACKS_P
    set_aside: list[str] = []
    left: Association | None = link
    while tracks and left and left.share >= limit and len(units.classes) - len(set_aside) > 2:
        set_aside.append(units.classes[left.best])
        gone = units.labels[:, [left.best]] > 0
        plain, bent = (np.where(gone, np.nan, each) for each in (terms.plain, terms.bent))
        terms = replace(terms, plain=plain, bent=bent)
        left = _link(units, terms)
    partial = units.partial(scores, [terms.bent])
    complete = tracks and (partial is None or (left is not None and left.share >= limit))
    holds = partial is not None and partial.p_value < (ALPHA_ROUGH if terms.rough else ALPHA)
    return {
        "given": list(terms.names),
        "kind": terms.kind,
        "measured": terms.measured,
        "label_share": link.share,
        "label_p_value": link.p_value,
        "set_aside": set_aside,
        **_fields(partial),
        "complete": complete,
        "could_explain": complete or (tracks and not holds),
    }


def _room_check(
    units: Units,
    scores: np.ndarray,
    links: Sequence[tuple[_Terms, Association]],
    others: Sequence[Alternative],
) -> list[dict[str, Any]]:
    """One more check, where the conditions hint at a room that the named confounds do not give."""
    hints = {other.name for other in others if other.hints_at_room}
    single = [(t, link) for t, link in links if t.kind == "confound" and len(t.names) == 1]
    conditions = [t for t, _ in single if t.names[0] in hints]
    named = [_filled(t.plain) for t, link in single if not t.measured and link.p_value < _TRACKS_P]
    doubt = room_doubt(units, scores, _together(conditions).plain, named) if conditions else None
    if doubt is None:
        return []
    return [
        {
            "given": [UNNAMED_ROOM],
            "kind": "confound",
            "measured": False,
            "label_share": doubt.link.share,
            "label_p_value": doubt.link.p_value,
            "set_aside": doubt.set_aside,
            **_fields(doubt.left if doubt.set_aside else None),
            "complete": False,
            "could_explain": doubt.could_explain,
        }
    ]


def _fields(partial: Partial | None) -> dict[str, Any]:
    if partial is None:
        return {"n": None, "partial_r": None, "p_value": None}
    return {"n": partial.n, "partial_r": partial.r, "p_value": partial.p_value}


def _filled(values: np.ndarray) -> np.ndarray:
    """With each column's mean in its gaps."""
    return np.where(np.isnan(values), np.nanmean(values, axis=0), values)
