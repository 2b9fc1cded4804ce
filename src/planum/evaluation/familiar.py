"""What a model's training recordings were like, so that unlike ones can be flagged."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from planum.core.predictions import UNLIKE
from planum.core.spec import Storable
from planum.core.study import Study
from planum.report.wording import joined
from planum.studies.speech.conditions import kinds_of_sound
from planum.training.stacker import FoldResult

#: For each condition: the least change that matters, and what a low and a high value are called.
_CONDITIONS = {
    "level_db": (10.0, "much quieter", "much louder"),
    "noise_db": (10.0, "much less noise", "much more noise"),
    "bandwidth_hz": (2000.0, "a narrower band", "a wider band"),
    "reverberation_s": (0.1, "less reverberation", "more reverberation"),
}
_RARE = 0.1


@dataclass(frozen=True, eq=False)
class Familiar(Storable):
    """The limits of the ordinary.

    Attributes
    ----------
    distances
        For each view, the farthest that its features may lie from the training rows' mean. It is
        set from held-out rows, as an encoder's own training rows lie nearer than new ones.
    conditions
        The least and the greatest value of each recording condition.
    sounds
        The kinds of sound that were not rare, such as "running speech".
    """

    distances: Mapping[str, float] = field(default_factory=dict)
    conditions: Mapping[str, Sequence[float]] = field(default_factory=dict)
    sounds: Sequence[str] = ()

    @classmethod
    def of(cls, study: Study, results: Sequence[FoldResult], views: Iterable[str]) -> "Familiar":
        """From the results of the held-out folds."""
        n_people = len(np.unique(study.codes("id" if study.has_listeners else "subject")))
        distances = {}
        for name in views:
            if held_out := [each.distances[name] for each in results if name in each.distances]:
                distances[name] = _limits(np.concatenate(held_out), n_people, 0)[1]
        conditions = {
            name: _limits(study.confounds[name].dropna().to_numpy(), n_people, least)
            for name, (least, *_) in _CONDITIONS.items()
            if name in study.confounds and study.confounds[name].count() >= len(study) / 4
        }
        shares = kinds_of_sound(study).value_counts(normalize=True)
        return cls(distances, conditions, sorted(shares.index[shares >= _RARE]))

    def reasons(self, study: Study, distances: Mapping[str, np.ndarray]) -> pd.Series:
        """By id, how each sample is unlike the training ones; empty if it is not."""
        flags, sounds = {}, kinds_of_sound(study).reindex(study.table.index)
        for sound in sorted(set(sounds.dropna()) - set(self.sounds)) if self.sounds else ():
            flags[f"another kind of sound: {sound}"] = (sounds == sound).to_numpy()
        measured = study.confounds.reindex(study.table.index, columns=list(self.conditions))
        for name, (low, high) in self.conditions.items():
            _, too_low, too_high = _CONDITIONS[name]
            values = measured[name].to_numpy()
            flags |= {too_low: values < low, too_high: values > high}
        for name, own in distances.items():
            flags[f"unusual {name} features"] = own > self.distances.get(name, np.inf)
        table = pd.DataFrame(flags, study.table.index).groupby(study.column("id")).mean() > 0.5
        return pd.Series(["; ".join(table.columns[row]) for row in table.to_numpy()], table.index)


def unlike_warning(reasons: pd.Series) -> str:
    """A sentence on the samples that `Familiar.reasons` flagged; empty if there are none."""
    flagged = reasons[reasons != ""]
    if flagged.empty:
        return ""
    counts = flagged.str.split("; ").explode().value_counts()
    return (
        f"Unlike the training recordings: {len(flagged):,} of {len(reasons):,} samples, with "
        f"{joined([f'{reason} ({n:,})' for reason, n in counts.items()])}. Their scores may mean "
        f"nothing. The {UNLIKE} column of predictions.csv and subjects.csv marks them."
    )


def _limits(values: np.ndarray, n_people: int, least: float) -> tuple[float, float]:
    """About four SDs to each side, were that side normal, and more where few people were seen."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    reach = 2 + 12 / n_people
    below, above = (max(reach * half, least) for half in (middle - low, high - middle))
    return float(low - below), float(high + above)
