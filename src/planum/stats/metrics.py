"""Every system's scores, how sure they are, and how they compare."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from planum.core.predictions import Predictions
from planum.core.replicates import Replicates
from planum.core.vote import decide, pool, vote
from planum.stats.resampling import Resampling
from planum.stats.statistics import ResampledScore, holm

_REFITTED = "permutation test that refits the heads and the fusion"
_FIXED = "permutation test of the held-out predictions, with its variance doubled for training"


def score_systems(
    scores: Mapping[str, np.ndarray],
    predictions: Predictions,
    resampling: Resampling,
    replicates: Replicates,
    fusions: Mapping[str, Sequence[str]],
    main: str,
) -> dict[str, Any]:
    """The ``systems``, ``comparisons`` and ``confounds`` of ``metrics.json``."""
    study, resampled = resampling.study, {}
    samples, subjects = study.codes("id"), study.codes("subject")

    def judge(predicted: np.ndarray, codes: np.ndarray) -> ResampledScore:
        first = np.unique(codes, return_index=True)[1]
        n_strata = len(np.unique(resampling.draw_strata))
        own, draws = replicates.at(first), resampling.draws[first]
        return ResampledScore(predicted.astype(np.float32), own, study.target, draws, n_strata)

    systems: dict[str, dict[str, Any]] = {}
    for name in predictions.systems:
        score = resampled[name] = judge(vote(scores[name], samples, samples.max() + 1)[1], samples)
        system = systems[name] = {"role": _role(name, fusions)}
        if name in fusions:
            system["members"] = list(fusions[name])
        system["sample"] = study.target.metrics(predictions.samples(name))
        if not study.is_time_series and study.one_label_per("subject"):
            people = judge(decide(pool(scores[name], subjects, subjects.max() + 1)), subjects)
            system["subject"] = study.target.metrics(predictions.subjects(name))
            system["subject"]["interval"] = people.interval()
        system |= {"interval": score.interval(), "p_value": score.p_value()}
        system["test"] = {
            "refitted": score.refitted,
            "name": _REFITTED if score.refitted else _FIXED,
            "permutations": replicates.n_permutations,
            "permuted": resampling.permuted,
            "bootstraps": len(replicates) - 1 - replicates.n_permutations,
            "resampled": resampling.resampled,
        }
    return {
        "systems": systems,
        "comparisons": _comparisons(resampled, fusions, main),
        "confounds": _confounds(resampled, systems, main),
    }


def _role(name: str, fusions: Mapping[str, Sequence[str]]) -> str:
    family = name.partition("/")[0]
    if family in ("confound", "baseline"):
        return family
    return "fusion" if name in fusions else "view"


def _comparisons(
    scores: Mapping[str, ResampledScore], fusions: Mapping[str, Sequence[str]], main: str
) -> list[dict[str, Any]]:
    """Each fusion against its best view, region against region, and the main's rivals."""
    found = []
    for name, members in fusions.items():
        contests = _contests(scores, [(name, member) for member in members])
        found += sorted(contests, key=lambda contest: contest["difference"])[:1]
    family, _, region = main.partition("/")
    pairs = list(combinations([n for n in scores if region and n.startswith(f"{family}/")], 2))
    if main not in fusions:
        rivals = [n for n in scores if _role(n, fusions) == "view" and n != main]
        pairs += [(main, n) for n in rivals if n.partition("/")[2] == region]
    found += _contests(scores, pairs)
    p_values = [contest["p_value"] for contest in found]
    corrected = p_values if None in p_values else holm(p_values)
    return [contest | {"p_holm": p} for contest, p in zip(found, corrected, strict=True)]


def _confounds(
    scores: Mapping[str, ResampledScore], systems: Mapping[str, Any], main: str
) -> list[dict[str, Any]]:
    """A confound is as good if it scores as high, or beats chance and is not clearly beaten."""
    found = _contests(scores, [(main, n) for n in scores if systems[n]["role"] == "confound"])
    for contest in found:
        predicts = (systems[contest["against"]]["p_value"] or 1) < 0.05
        beaten = (contest["p_value"] or 1) < 0.05
        contest["as_good"] = contest["difference"] <= 0 or (predicts and not beaten)
    return found


def _contests(
    scores: Mapping[str, ResampledScore], pairs: Sequence[tuple[str, str]]
) -> list[dict[str, Any]]:
    return [
        {"system": a, "against": b, **contest}
        for a, b in pairs
        if a in scores and b in scores and (contest := scores[a].against(scores[b]))
    ]
