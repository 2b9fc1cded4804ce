"""``metrics.json``: every system's scores, how sure they are, and how they compare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from planum.core.predictions import Predictions
from planum.core.replicates import Replicates
from planum.core.study import Study
from planum.evaluation.pooling import Pooled
from planum.evaluation.resampling import Resampling
from planum.evaluation.scores import describe
from planum.evaluation.statistics import Decisions, holm
from planum.evaluation.summary import summarise
from planum.heads.vote import decide, pool, vote

_REFITTED = "permutation test that refits the heads and the fuser"
_FIXED = "permutation test of the held-out predictions, with its variance doubled for training"


def metrics_of(
    pooled: Pooled, replicates: Replicates, name: str, shortcuts: Sequence[str]
) -> dict[str, Any]:
    plan, study = pooled.plan, pooled.plan.study
    judge = Judge(study, plan.resampling, replicates, plan.stacker.fusions, plan.main)
    metrics = {
        "format": 1,
        "experiment": name,
        "simulated": study.simulated,
        "main": plan.main,
        "metric": "uar" if study.classes else "r",
        "chance": 1 / len(study.classes) if study.classes else 0.0,
        "classes": list(study.classes),
        "protocol": {
            "held_out": plan.folds[0].grouping.name,
            "folds": len(plan.folds),
            "inner_folds": plan.workload.n_inner,
            "gap_s": plan.folds[0].splitter.gap_s if study.is_time_series else None,
        },
        **judge.metrics(pooled.scores, pooled.predictions),
        "notes": plan.notes
        + [
            f"{system} has no score of its own: too few subjects in class {label} have it."
            for system, label in pooled.partial.items()
            if system in plan.owners
        ],
        "shortcuts": list(shortcuts),
    }
    for system, scores in metrics["systems"].items():
        scores |= pooled.choices(system)
    return metrics | {"summary": summarise(metrics)}


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores every system, and says how sure each score is."""

    study: Study
    resampling: Resampling
    replicates: Replicates
    fusions: Mapping[str, Sequence[str]]
    main: str

    def metrics(self, scores: Mapping[str, np.ndarray], predictions: Predictions) -> dict[str, Any]:
        study, decisions = self.study, {}
        systems: dict[str, dict[str, Any]] = {}
        per_subject = not study.is_time_series and study.one_label_per("subject")
        for name in predictions.systems:
            voted = vote(scores[name], study.codes("id"), study.codes("id").max() + 1)[1]
            judged = decisions[name] = self._decisions(voted, "id")
            system = systems.setdefault(name, {"role": self._role(name)})
            if name in self.fusions:
                system["members"] = list(self.fusions[name])
            system["sample"] = describe(predictions.samples(name), study.classes)
            if per_subject:
                pooled = pool(
                    scores[name], study.codes("subject"), study.codes("subject").max() + 1
                )
                system["subject"] = describe(predictions.subjects(name), study.classes) | {
                    "interval": self._decisions(decide(pooled), "subject").interval()
                }
            system |= {"interval": judged.interval(), "p_value": judged.p_value()}
            system["test"] = {
                "refitted": judged.refitted,
                "name": _REFITTED if judged.refitted else _FIXED,
                "permutations": self.replicates.n_permutations,
                "permuted": self.resampling.permuted,
                "bootstraps": len(self.replicates) - 1 - self.replicates.n_permutations,
                "resampled": self.resampling.resampled,
            }
        return {
            "systems": systems,
            "comparisons": self._comparisons(decisions),
            "confounds": self._confounds(decisions, systems),
        }

    def _decisions(self, predicted: np.ndarray, level: str) -> Decisions:
        first = np.unique(self.study.codes(level), return_index=True)[1]
        return Decisions(
            predicted.astype(np.float32),
            self.replicates.at(first),
            len(self.study.classes),
            self.resampling.draws[first],
            len(np.unique(self.resampling.draw_strata)),
        )

    def _role(self, name: str) -> str:
        family = name.partition("/")[0]
        if family in ("confound", "baseline"):
            return family
        return "fusion" if name in self.fusions else "view"

    def _comparisons(self, decisions: Mapping[str, Decisions]) -> list[dict[str, Any]]:
        """Each fusion against its best view, region against region, and the main's rivals."""
        found = []
        for name, members in self.fusions.items():
            contests = _contests(decisions, [(name, member) for member in members])
            found += sorted(contests, key=lambda contest: contest["difference"])[:1]
        family, _, region = self.main.partition("/")
        pairs = list(
            combinations([n for n in decisions if region and n.startswith(f"{family}/")], 2)
        )
        if self.main not in self.fusions:
            rivals = [n for n in decisions if self._role(n) == "view" and n != self.main]
            pairs += [(self.main, n) for n in rivals if n.partition("/")[2] == region]
        found += _contests(decisions, pairs)
        p_values = [contest["p_value"] for contest in found]
        corrected = p_values if None in p_values else holm(p_values)
        return [contest | {"p_holm": p} for contest, p in zip(found, corrected, strict=True)]

    def _confounds(
        self, decisions: Mapping[str, Decisions], systems: Mapping[str, Any]
    ) -> list[dict[str, Any]]:
        """A confound is as good if it scores as high, or beats chance and is not clearly beaten."""
        found = _contests(
            decisions, [(self.main, n) for n in decisions if self._role(n) == "confound"]
        )
        for contest in found:
            predicts = (systems[contest["against"]]["p_value"] or 1) < 0.05
            beaten = (contest["p_value"] or 1) < 0.05
            contest["as_good"] = contest["difference"] <= 0 or (predicts and not beaten)
        return found


def _contests(
    decisions: Mapping[str, Decisions], pairs: Sequence[tuple[str, str]]
) -> list[dict[str, Any]]:
    return [
        {"system": a, "against": b, **contest}
        for a, b in pairs
        if a in decisions and b in decisions and (contest := decisions[a].against(decisions[b]))
    ]
