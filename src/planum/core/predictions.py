"""The rows that every metric and report reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from planum.core.calibration import Calibration
from planum.core.study import Study
from planum.core.targets import Target
from planum.core.vote import decide, vote

#: The column that says how a new sample differs from the training ones.
UNLIKE = "unlike_training"
#: The column that marks a sample whose person, run or stimulus the model was trained on.
IN_TRAINING = "in_training"


@dataclass(frozen=True, eq=False)
class Predictions:
    """``predictions.csv`` in memory.

    Attributes
    ----------
    table
        ``system, fold, subject, id, observer, label, predicted``, then ``score_CLASS`` for each
        class; a rating has only ``predicted``. ``observer`` is empty after the vote, and where
        there are no listeners. A stored model's table also has ``unlike_training`` and
        ``in_training``.
    calibrations
        A stored model's, by system.
    """

    table: pd.DataFrame
    target: Target
    calibrations: Mapping[str, Calibration] = field(default_factory=dict)

    @classmethod
    def of(
        cls, study: Study, scores: Mapping[str, np.ndarray], target: Target, folds: np.ndarray
    ) -> "Predictions":
        """A row per system and scored row of the study, and with listeners a row for their vote.

        ``scores`` are ``(replicate, row, output)``, of which the first replicate is the real one.
        """
        rows = study.table[["subject", "id", "observer", "label"]]
        rows.insert(0, "fold", folds)
        samples = study.codes("id")
        voted = rows.groupby(samples).first().assign(observer="")
        voted.loc[rows["subject"].groupby(samples).nunique() > 1, "subject"] = ""

        blocks = []
        for system, all_scores in scores.items():
            own = all_scores[:1].astype(np.float64)
            levels = [(rows, own, decide(own))]
            if study.has_listeners:
                levels.append((voted, *vote(own, samples, len(voted))))
            for table, values, decisions in levels:
                scored = np.isfinite(decisions[0])
                block = table[scored].assign(predicted=target.decode(decisions[0, scored]))
                block.insert(0, "system", system)
                for number, name in enumerate(target.classes):
                    block[f"score_{name}"] = values[0, scored, number]
                blocks.append(block)
        table = pd.concat(blocks, ignore_index=True)
        return cls(table.assign(study="simulated") if study.simulated else table, target)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def systems(self) -> list[str]:
        return list(self.table["system"].unique())

    @property
    def score_columns(self) -> list[str]:
        return [f"score_{name}" for name in self.classes]

    def samples(self, system: str) -> pd.DataFrame:
        """One system's rows after the vote: one per sample."""
        return self.table[(self.table["system"] == system) & (self.table["observer"] == "")]

    def subjects(self, system: str) -> pd.DataFrame:
        """One row per subject, decided by the mean of their samples' scores."""
        rows = self.samples(system).groupby("subject", sort=False)
        pooled = rows[self.score_columns or ["predicted"]].mean()
        pooled["predicted"] = self.target.decode(decide(pooled.to_numpy()))
        pooled = pooled[["predicted", *self.score_columns]]
        pooled.insert(0, "label", rows["label"].first().where(rows["label"].nunique() == 1))
        pooled.insert(0, "samples", rows.size())
        if system in self.calibrations:
            chances = self.calibrations[system].probabilities(pooled[self.score_columns].to_numpy())
            pooled[[f"probability_{name}" for name in self.classes]] = chances
        if UNLIKE in self.table:
            pooled[UNLIKE] = rows[UNLIKE].agg(_usual_reason)
        if IN_TRAINING in self.table:
            pooled[IN_TRAINING] = rows[IN_TRAINING].any()
        return pooled.reset_index()

    def one_label_each(self, system: str) -> bool:
        return bool(self.samples(system).groupby("subject")["label"].nunique().max() == 1)

    def cases(self, system: str) -> tuple[np.ndarray, np.ndarray]:
        """The scores and labels of the people, or of the samples where a person's labels vary."""
        rows = self.subjects(system) if self.one_label_each(system) else self.samples(system)
        return rows[self.score_columns].to_numpy(), self.target.encode(rows["label"])

    def calibrate(self, systems: Iterable[str]) -> dict[str, Calibration]:
        """Of each of these systems that has held-out scores for classes."""
        known = self.systems if self.classes else ()
        return {name: Calibration.fit(*self.cases(name)) for name in systems if name in known}

    def probabilities(self, system: str) -> tuple[np.ndarray, np.ndarray]:
        """For the `cases`: probabilities that no case's own label shaped, and those labels.

        Cross-validated scores have no calibration yet, so each tenth takes it from the others.
        """
        scores, labels = self.cases(system)
        if system in self.calibrations:
            return self.calibrations[system].probabilities(scores), labels
        tenths, found = np.argsort(np.argsort(labels, kind="stable")) % 10, np.empty_like(scores)
        for tenth in np.unique(tenths):
            own = tenths == tenth
            found[own] = Calibration.fit(scores[~own], labels[~own]).probabilities(scores[own])
        return found, labels

    def by_subject(self) -> pd.DataFrame:
        """`subjects` of every system, in one table."""
        tables = {system: self.subjects(system) for system in self.systems}
        return pd.concat(tables, names=["system"]).reset_index("system").reset_index(drop=True)


def _usual_reason(reasons: pd.Series) -> str:
    """The commonest, if half of a person's samples have one."""
    given = reasons[reasons != ""]
    return given.mode()[0] if 2 * len(given) >= len(reasons) else ""
