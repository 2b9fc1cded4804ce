"""Whether a room or a microphone that no column names could have made the result.

The recording conditions are a rough guide to the room, so allowing for them leaves much of the room
in the scores. But scores that follow only the room cannot explain more of the label than the room
does (Cornfield's condition), and the conditions put a bound on that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from planum.core.significance import ALPHA, ALPHA_ROUGH
from planum.stats.conditional import Association, Partial, Units

#: The least share of a difference between rooms that the conditions are trusted to show.
SHOWN_SHARE = 0.1
#: The scores' link sets the bound only if it is this clear, since it is a second chance to doubt.
_HEARD_P = 0.01


@dataclass(frozen=True)
class RoomDoubt:
    """What the conditions suggest.

    Attributes
    ----------
    link
        Of the label with the conditions, among all classes.
    left
        Of the scores with the label, without the classes that are ``set_aside``.
    """

    link: Association
    left: Partial | None
    set_aside: list[str]
    could_explain: bool


def room_doubt(
    units: Units, scores: np.ndarray, conditions: np.ndarray, named: Sequence[np.ndarray]
) -> RoomDoubt | None:
    """None where the ``(unit, condition)`` measures hint at no room beyond the ``named`` confounds.

    Among several classes, those that a room could give away are set aside, one at a time.
    """
    conditions = np.where(np.isnan(scores[:, :1]), np.nan, conditions)
    link = first = _suspicious_link(units, scores, conditions, named)
    if first is None:
        return None
    set_aside: list[str] = []
    while link and len(units.classes) > 2:
        set_aside.append(units.classes[link.best])
        gone, rest = units.labels[:, [link.best]] > 0, np.arange(len(units.classes)) != link.best
        classes = tuple(name for name in units.classes if name not in set_aside)
        units = replace(units, labels=units.labels[:, rest], classes=classes)
        scores, conditions = (np.where(gone, np.nan, own) for own in (scores[:, rest], conditions))
        link = _suspicious_link(units, scores, conditions, named)
    left = units.partial(scores, named)
    holds = link is None and left is not None and left.p_value < ALPHA_ROUGH
    return RoomDoubt(first, left, set_aside if holds else [], not holds)


def _suspicious_link(
    units: Units, scores: np.ndarray, conditions: np.ndarray, named: Sequence[np.ndarray]
) -> Association | None:
    """The label's link with the conditions, if it hints at a room that could explain the scores.

    Where both groups used both rooms, the scores show the room more clearly than the label does.
    """
    if units.classes:
        scores = scores - scores.mean(axis=1, keepdims=True)
    link = units.association(conditions, named)
    heard = replace(units, labels=scores).association(conditions, named)
    found = units.partial(scores, named)
    if not link or not found or min(link.p_value, (heard or link).p_value) >= ALPHA:
        return None
    share = link.share
    if heard and heard.p_value < _HEARD_P:
        # A room that both groups used alike only blurs the scores, so allowing for it raises r.
        left = units.partial(scores, [*named, conditions])
        if left and left.r < found.r:
            share = max(share, heard.share)
    return link if share / SHOWN_SHARE >= found.r**2 else None
