"""Which of a recording's voices is the subject's: the one that is not the interviewer's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

#: Two recordings of one voice are at least this similar, by the cosine of their mean voiceprints.
SAME_VOICE = 0.6
#: The interviewer's voice must be more similar than the other by this much.
_MARGIN = 0.15


class Choice(NamedTuple):
    """The voice's place and how it was told, or None and why it could not be."""

    voice: int | None
    words: str


def by_clip(prints: np.ndarray, interviewer: np.ndarray) -> Choice:
    """``prints`` has the recording's one or two voices."""
    similarity = prints @ interviewer
    if len(prints) == 1:
        if similarity[0] > SAME_VOICE - _MARGIN:
            return Choice(
                None, "Only one voice can be told apart, and it is like the interviewer's."
            )
        return Choice(0, "the only voice, and not the interviewer's")
    if np.ptp(similarity) < _MARGIN or similarity.max() < SAME_VOICE - _MARGIN:
        return Choice(None, "Neither voice is clearly the one in the interviewer's clip.")
    return Choice(int(similarity.argmin()), "not the voice in the interviewer's clip")


def by_recurrence(prints: Sequence[np.ndarray], subjects: Sequence[str]) -> list[Choice]:
    """For each recording. The interviewer is the voice that is also in other people's."""
    every = np.concatenate(prints)
    owners = np.repeat(subjects, [len(own) for own in prints])
    choices = []
    for own, subject in zip(prints, subjects, strict=True):
        others = owners != subject
        nearest = pd.DataFrame(every[others] @ own.T).groupby(owners[others]).max().to_numpy()
        # In a large study someone will sound like the subject, so two other people must agree.
        recurs = np.sort(nearest, 0)[-2:][0] if len(nearest) else np.zeros(len(own))
        if len(own) == 1 and recurs[0] > SAME_VOICE + _MARGIN:
            choice = Choice(None, "The only voice heard is in other people's recordings too.")
        elif len(own) == 1:
            choice = Choice(0, "the only voice")
        elif recurs.max() > SAME_VOICE and np.ptp(recurs) > _MARGIN:
            choice = Choice(int(recurs.argmin()), "not the voice that recurs across interviews")
        else:
            choice = Choice(None, "Neither voice clearly recurs in other people's interviews.")
        choices.append(choice)
    return choices
