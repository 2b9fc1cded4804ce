"""Joining a video's shots into people, and telling which of them is the subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from planum.studies.speech import spans
from planum.tracking.appearance import ALIKE, ALIKE_IN_PLACE, unlikeness
from planum.tracking.following import LOOK_EVERY_S, SIGHTING, Focus
from planum.tracking.pictures import Square

#: One face stands out if it has this many times the next one's score.
_CLEARLY, _BY_FAR = 1.5, 2.5
#: A face that comes back to its place within this time needs to be less alike.
_AWAY_S = 2.0


@dataclass(frozen=True, eq=False)
class People:
    """Everyone who is seen in a video. They are numbered from 1, the most seen first.

    Attributes
    ----------
    sightings
        A row for each face in each measured picture: `SIGHTING`, ``part``, ``time`` and ``person``.
    appearances
        By shot.
    thumbnails
        Each person's JPEG files, in order of time.
    """

    sightings: pd.DataFrame
    appearances: np.ndarray
    thumbnails: Mapping[int, list[bytes]]

    @classmethod
    def of(cls, parts: Sequence[Mapping[str, np.ndarray]]) -> "People":
        """``parts`` are what `planum.tracking.following.follow` made of one video, in order."""
        tables = []
        looks: list[np.ndarray] = []
        pictured: list[tuple[int, bytes]] = []
        for number, part in enumerate(parts):
            table = sightings_of(part).assign(part=number)
            tables.append(table.assign(shot=table["shot"] + len(looks)))
            pictured += zip(part["thumbnail_shots"] + len(looks), part["thumbnails"], strict=True)
            looks += list(part["appearances"])
        sightings, appearances = pd.concat(tables, ignore_index=True), np.array(looks)
        linked = sightings["shot"].map(_link(sightings, appearances))
        seen = (sightings["look"] * sightings["side"]).groupby(linked).sum()
        numbers = seen.rank(method="first", ascending=False).astype(int)
        sightings["person"] = linked.map(numbers)
        person_of = sightings.groupby("shot")["person"].first()
        thumbnails: dict[int, list[bytes]] = {number: [] for number in sorted(numbers)}
        for shot, jpeg in pictured:
            thumbnails[person_of[shot]].append(bytes(jpeg))
        return cls(sightings, appearances, thumbnails)

    def subject(self, own_speech: np.ndarray | None, other_speech: np.ndarray) -> int | None:
        """The person whose lips move with the subject's speech, or None if that is in doubt.

        Where that speech is not known, it is the face that is clearly the largest and most seen.
        It is never one that talks mainly in the others' turns, even if nobody else is in view.
        """
        looks = self.sightings[self.sightings["look"] == 1]
        if looks.empty:
            return next(iter(self.thumbnails), None)
        person, times_s = looks["person"], looks["time"].to_numpy()
        moved = looks.groupby("shot")["lips_apart"].diff().abs().fillna(0)
        if own_speech is not None:
            own, other = (spans.holder(each, times_s) >= 0 for each in (own_speech, other_speech))
            # Whoever talks during the others' turns is one of them, or only ever restless.
            own_s, other_s = (spans.lengths(each).sum() for each in (own_speech, other_speech))
            moved = moved * (own - 0.5 * other * own_s / max(own_s, other_s))
        talks = moved.groupby(person).sum()
        shown = looks["side"].groupby(person).sum()
        talker, prominent = _clear_winner(talks, _CLEARLY), _clear_winner(shown, _CLEARLY)
        if own_speech is None:
            return prominent if talker in (None, prominent) else _clear_winner(shown, _BY_FAR)
        if prominent and talker != prominent and (talker or talks[prominent] < 0):
            return _clear_winner(talks, _BY_FAR)
        return talker or prominent

    def in_view(self, person: int) -> np.ndarray:
        """The spans from first to last sighting of each of a person's shots."""
        own = self.sightings[self.sightings["person"] == person]
        return own.groupby("shot")["time"].agg(["min", "max"]).to_numpy()

    def unmeasured(self, chosen: Sequence[int]) -> dict[int, Focus]:
        """For each part in which the chosen did not always lead, where they were."""
        own = self.sightings[self.sightings["person"].isin(chosen)]
        again = own.loc[own["lead"] == 0, "part"].unique()
        marks = own[own["part"].isin(again) & ((own["look"] == 1) | ~own["shot"].duplicated())]
        return {
            int(part): Focus(
                rows["time"].to_numpy(),
                rows[["x", "y", "side"]].to_numpy(),
                self.appearances[rows["shot"]],
            )
            for part, rows in marks.groupby("part")
        }


def sightings_of(part: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """One part's `SIGHTING` rows, with their ``time``."""
    table = pd.DataFrame(part["sightings"], columns=SIGHTING).astype({"frame": int, "shot": int})
    return table.assign(time=part["times_s"][table["frame"]])


def _clear_winner(scores: pd.Series, times: float) -> int | None:
    best = scores.idxmax()
    return int(best) if scores[best] > times * scores.drop(best).to_numpy().max(initial=0) else None


def _link(sightings: pd.DataFrame, appearances: np.ndarray) -> dict[int, int]:
    """Each shot's person. The longest shots go first, and nobody is in two places at once."""
    by_shot = sightings.groupby("shot")[["time", "x", "y", "side"]]
    firsts, lasts = by_shot.first().to_numpy(), by_shot.last().to_numpy()
    starts_s, stops_s = firsts[:, 0], lasts[:, 0]
    person = np.full(len(firsts), -1)
    for shot in np.argsort(starts_s - stops_s, kind="stable"):
        gaps_s = np.maximum(starts_s - stops_s[shot], starts_s[shot] - stops_s)
        allowed = np.full(len(person), ALIKE)
        for near in np.flatnonzero((gaps_s > 0) & (gaps_s < _AWAY_S + LOOK_EVERY_S)):
            before, after = sorted([shot, near], key=lambda each: starts_s[each])
            if Square(*lasts[before, 1:]).overlaps(Square(*firsts[after, 1:])):
                allowed[near] = ALIKE_IN_PLACE
        distances = unlikeness(appearances, appearances[shot]) / allowed
        distances[(person < 0) | np.isin(person, person[gaps_s <= 0])] = np.inf
        person[shot] = person[distances.argmin()] if distances.min() < 1 else person.max() + 1
    return dict(enumerate(person))
