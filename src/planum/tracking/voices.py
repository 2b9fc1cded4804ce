"""Sorting a recording's pieces of speech into its one or two voices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import block_diag
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from planum.studies.speech import spans

#: By the likeness of the speech's two halves, it is one voice above the first, and in doubt above
#: the second. Below the third, the halves of one supposed voice are two people.
_ONE_VOICE, _TOO_ALIKE, _TWO_PEOPLE = 0.75, 0.58, 0.35
#: Only pieces of this length define a voice, and it takes this many.
_SOLID_S, _FEWEST_PIECES = 0.8, 3
#: One voice lies at 1 and the other at -1. A piece must lie beyond this to count as either's.
_SURE = 0.4
#: A piece is a stranger's if it has less than this share of the usual similarity to its voice.
_STRANGER = 0.55
#: A lone voice is in doubt if more than this share of the speech seems to be someone else's.
_MOST_UNEXPLAINED = 0.15
#: A turn goes on across a pause of up to this.
_PAUSE_S = 1.0
#: A turn stays this far from other speech, unless that is only a blip.
_GUARD_S, _BLIP_S = 0.15, 0.1


@dataclass(frozen=True, eq=False)
class Voices:
    """A recording's voices, in the order in which they first speak.

    Attributes
    ----------
    turns
        Each voice's spans, in which it alone speaks.
    unsure
        The spans of all other speech: overlaps, and pieces that could be anyone's.
    prints
        ``(voice, 192)`` unit vectors.
    doubt
        Why the turns cannot be relied on, if so.
    """

    turns: tuple[np.ndarray, ...]
    unsure: np.ndarray
    prints: np.ndarray
    doubt: str = ""


def tell_apart(parts: Sequence[Mapping[str, np.ndarray]]) -> Voices:
    """``parts`` are what `planum.tracking.hearing.hear` made of one recording, in order."""
    speech, overlaps, pieces, prints = (
        np.concatenate([part[key] for part in parts])
        for key in ("speech", "overlaps", "pieces", "prints")
    )
    if not len(pieces):
        return Voices((), speech, prints)
    lengths_s = spans.lengths(pieces)
    solid = lengths_s >= min(_SOLID_S, lengths_s.max())
    together = block_diag([_together(part["groups"]) for part in parts], "csr")
    sides, likeness = _halves(prints[solid])
    doubt = ""
    if likeness < _ONE_VOICE:
        halves = [prints[solid][sides == side] for side in (0, 1)]
        centres = normalize([half.mean(0) for half in halves])
        voice = _nearer(prints @ (centres[0] - centres[1]), lengths_s, solid, together)
        if likeness > _TOO_ALIKE:
            doubt = "The two voices are too alike to tell apart reliably."
        elif any(_halves(half)[1] < _TWO_PEOPLE for half in halves):
            doubt = "There seem to be more than two voices, so one of these may be two people."
    else:
        centres = normalize([prints[solid].mean(0)])
        sides, voice = np.zeros_like(sides), np.zeros(len(pieces), int)
    for number, centre in enumerate(centres):
        similarity = prints @ centre
        usual = np.median(similarity[solid][sides == number])
        least = _STRANGER * usual * np.sqrt(np.minimum(lengths_s / _SOLID_S, 1))
        voice[(voice == number) & (similarity < least)] = -1

    order = dict.fromkeys(voice[voice >= 0].tolist())
    found = {number: _turns(pieces[voice == number], speech, overlaps) for number in order}
    found = {number: turns for number, turns in found.items() if len(turns)}
    strangers = np.average(voice < 0, weights=lengths_s)
    if len(found) == 1 and max(strangers, second_voice(parts)) > _MOST_UNEXPLAINED:
        doubt = "A second voice is heard, but it says too little or is too alike to tell apart."
    unsure = reduce(spans.subtract, found.values(), speech)
    return Voices(tuple(found.values()), unsure, centres[list(found)], doubt)


def _halves(prints: np.ndarray) -> tuple[np.ndarray, float]:
    """The best split in two, and the similarity across it over that within: 1 for one voice."""
    if len(np.unique(prints, axis=0)) < 2 * _FEWEST_PIECES:
        return np.zeros(len(prints), int), 1.0
    sides = KMeans(2, n_init=10, random_state=0).fit_predict(prints)
    counts = np.bincount(sides)
    if counts.min() < _FEWEST_PIECES:
        return sides, 1.0
    sums = np.array([prints[sides == side].sum(0) for side in (0, 1)])
    within = ((sums**2).sum(1) - counts) / (counts * (counts - 1))
    return sides, float(sums[0] @ sums[1] / counts.prod() / np.sqrt(within.clip(1e-3).prod()))


def _together(groups: np.ndarray) -> np.ndarray:
    """For each pair of a part's pieces, the windows that heard them as one voice."""
    members = np.concatenate([groups == number for number in (1, 2, 3)]).astype(float)
    return members.T @ members + np.eye(groups.shape[1])


def _nearer(
    leaning: np.ndarray, lengths_s: np.ndarray, solid: np.ndarray, together: Any
) -> np.ndarray:
    """Each piece's voice, or -1. It must lean that way, and so must it and those heard with it."""
    low, high = (np.abs(leaning[solid & side]).mean() for side in (leaning <= 0, leaning > 0))
    own = leaning / np.where(leaning > 0, high, low)
    both = (own + together @ (own * lengths_s) / (together @ lengths_s)) / 2
    return np.where((np.abs(both) > _SURE) & (own * both > 0), both < 0, -1)


def second_voice(parts: Sequence[Mapping[str, np.ndarray]]) -> float:
    """The share of the speech that the windows gave to another than their main voice."""
    heard_s = [
        np.column_stack([(part["groups"] == n) @ spans.lengths(part["pieces"]) for n in (1, 2, 3)])
        for part in parts
    ]
    every_s = np.concatenate(heard_s)
    return float((every_s.sum() - every_s.max(1).sum()) / max(every_s.sum(), 1e-9))


def _turns(own: np.ndarray, speech: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """A voice's pieces, joined across pauses, and kept a little apart from all other speech."""
    others = spans.subtract(speech, own)
    others = np.r_[others[spans.lengths(others) > _BLIP_S], overlaps]
    turns = spans.join(own, _PAUSE_S)
    for guarded in others + _GUARD_S * np.array([-1, 1]):
        turns = spans.subtract(turns, guarded)
    return turns[spans.lengths(turns) > _GUARD_S]
