"""The folds' outcomes, put back together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from planum.core.errors import PlanumError
from planum.core.folds import fold_numbers
from planum.core.predictions import Predictions
from planum.encoders.base import encoder_name
from planum.evaluation.loop import Job, Outcome
from planum.evaluation.model import FittedSystem
from planum.evaluation.plan import Plan
from planum.evaluation.tabulate import tabulate


@dataclass(frozen=True, eq=False)
class Pooled:
    plan: Plan
    jobs: Sequence[Job]
    outcomes: Sequence[Outcome]

    @cached_property
    def held_out(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if len(outcome.rows)]

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """``(replicate, row, class)``: the views, then the fusions, then the baselines."""
        order = np.argsort(np.concatenate([outcome.rows for outcome in self.held_out]))
        names = dict.fromkeys([*self.plan.owners, *self.plan.stacker.fusions, *self.plan.branches])
        return {
            name: np.concatenate([outcome.scores[name] for outcome in self.held_out], 1)[:, order]
            for name in names
        }

    @cached_property
    def predictions(self) -> Predictions:
        study, folds = self.plan.study, fold_numbers(self.plan.folds)
        if self.plan.main in self.partial:
            raise PlanumError(
                f"Too few subjects in class {self.partial[self.plan.main]!r} have usable "
                f"{self.plan.main} samples. Run planum check to see what was left out."
            )
        whole = {name: scores for name, scores in self.scores.items() if name not in self.partial}
        return tabulate(study, whole, study.classes, folds)

    @cached_property
    def partial(self) -> dict[str, str]:
        """Systems that scored nobody in some class, whose UAR would mislead, and that class."""
        study, lacking = self.plan.study, {}
        for name, scores in self.scores.items():
            scored = set(study.column("label")[np.isfinite(scores[0, :, 0])])
            if not scored or set(study.classes) - scored:
                lacking[name] = min(set(study.classes) - scored, default="")
        return lacking

    @property
    def explanations(self) -> dict[str, dict[str, np.ndarray]]:
        """Means over the held-out rows."""
        means: dict[str, dict[str, np.ndarray]] = {}
        for name, branch in self.plan.views.items():
            for outcome in self.held_out:
                for kind, total in outcome.explanations[name].items():
                    own = means.setdefault(name, {})
                    own[kind] = own.get(kind, 0) + total / branch.inputs.present.sum()
        return means

    @property
    def fitted(self) -> dict[str, FittedSystem]:
        pairs = zip(self.jobs, self.outcomes, strict=True)
        return {job.observer: outcome.fitted for job, outcome in pairs if outcome.fitted}

    def choices(self, system: str) -> dict[str, Any]:
        """What the folds learned about a system's make-up: its weights, or its candidates."""
        if system in self.held_out[0].weights:
            weights = np.mean([outcome.weights[system] for outcome in self.held_out], axis=0)
            return {
                "weights": dict(
                    zip(self.plan.stacker.fusions[system], weights.tolist(), strict=True)
                )
            }
        ready = self.plan.branches.get(system)
        if ready is None or ready.n_candidates == 1:
            return {}
        chosen = Counter(tuple(outcome.chosen[system]) for outcome in self.held_out)
        names = {}
        for (encoder, head), count in chosen.most_common():
            make = ready.branch.encoders[encoder]
            settings = ", ".join(f"{k}={v}" for k, v in getattr(make, "keywords", {}).items())
            names[f"{encoder_name(make)}({settings}) with {ready.branch.heads[head]}"] = count
        return {"chosen": names}
