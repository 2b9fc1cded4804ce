"""Every system's scores, how sure they are, how they compare, and the verdict."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from planum.core.predictions import Predictions
from planum.core.replicates import Replicates
from planum.core.significance import ALPHA
from planum.core.targets import Rating
from planum.core.vote import vote
from planum.stats import ratings
from planum.stats.baselines import MEAN
from planum.stats.conditional import Units
from planum.stats.confounds import Alternative
from planum.stats.people import subject_metrics
from planum.stats.resampling import Resampling
from planum.stats.statistics import ResampledScore, holm
from planum.stats.verdict import checks, contributions, verdict

_REFITTED = "permutation test that refits the heads and the fusion"
_FIXED = "permutation test of the held-out predictions, with its variance doubled for training"
_EXTERNAL = "permutation test of the predictions"


def score_systems(
    scores: Mapping[str, np.ndarray],
    predictions: Predictions,
    resampling: Resampling,
    replicates: Replicates,
    fusions: Mapping[str, Sequence[str]],
    main: str,
    others: Sequence[Alternative] = (),
) -> dict[str, Any]:
    """The ``verdict``, the ``systems`` and their comparisons, for ``metrics.json``.

    Parameters
    ----------
    scores
        ``(replicate, row, output)`` by system. One replicate is enough: the real one.
    resampling
        Made without folds, where a finished model has scored new people.
    others
        From `planum.stats.confounds.alternatives`. They need no baseline among the systems.
    """
    study, units = resampling.study, Units.of(resampling)
    samples, is_rating = study.codes("id"), isinstance(study.target, Rating)
    systems: dict[str, dict[str, Any]] = {}
    resampled, by_unit = {}, {}
    for name in predictions.systems:
        own, role = scores[name], _role(name, fusions)
        tested = ratings.centred(own, scores[MEAN]) if MEAN in scores else own
        decisions = vote(tested, samples, samples.max() + 1)[1]
        score = resampled[name] = ResampledScore.of(decisions, samples, resampling, replicates)
        by_unit[name] = units.means(tested[0])

        system = systems[name] = {"role": role}
        if name in fusions:
            system["members"] = list(fusions[name])
        system["sample"] = study.target.metrics(predictions.samples(name))
        if people := subject_metrics(own, tested, resampling, replicates):
            system["subject"] = people
        system |= {"interval": score.interval(), "p_value": score.p_value()}
        if is_rating:
            system["sample"]["r_centred"] = score.observed
            mean = scores[MEAN][0] if MEAN in scores else None
            ratings.complete(system, own[0], tested[0], mean, resampling, others)
        test = _FIXED if resampling.cross_validated else _EXTERNAL
        system["test"] = {
            "refitted": score.refitted,
            "name": _REFITTED if score.refitted else test,
            "permutations": replicates.n_permutations,
            "permuted": resampling.permuted,
            "bootstraps": replicates.n_bootstraps,
            "resampled": resampling.resampled,
        }
    _correct_over_regions(systems)
    p_values = {name: system["p_value"] for name, system in systems.items()}
    is_tested = p_values[main] is not None
    found = checks(units, by_unit, main, others) if is_tested else []
    return {
        "verdict": verdict(p_values[main], found),
        "systems": systems,
        "checks": found,
        "contributions": contributions(units, by_unit, fusions, p_values) if is_tested else [],
        "comparisons": _comparisons(resampled, fusions, main),
        "confounds": _confounds(resampled, systems, main),
    }


def _role(name: str, fusions: Mapping[str, Sequence[str]]) -> str:
    family = name.partition("/")[0]
    if family in ("confound", "baseline"):
        return family
    return "fusion" if name in fusions else "view"


def _correct_over_regions(systems: Mapping[str, dict[str, Any]]) -> None:
    """Add ``p_holm`` to the models that are named ``METHOD/REGION``, among those of one method."""
    families: dict[str, list[dict[str, Any]]] = {}
    for name, system in systems.items():
        if "/" in name and system["role"] in ("view", "fusion") and system["p_value"] is not None:
            families.setdefault(name.partition("/")[0], []).append(system)
    for family in families.values():
        for system, p in zip(family, holm([own["p_value"] for own in family]), strict=True):
            system["p_holm"] = p


def _comparisons(
    scores: Mapping[str, ResampledScore], fusions: Mapping[str, Sequence[str]], main: str
) -> list[dict[str, Any]]:
    """Region against region, and an unfused main system against the other views."""
    family, _, region = main.partition("/")
    if not region and main in fusions:  # Its first method stands for a fusion over regions.
        family, _, region = fusions[main][0].partition("/")
    pairs = list(combinations([n for n in scores if region and n.startswith(f"{family}/")], 2))
    if main not in fusions:
        rivals = [n for n in scores if _role(n, fusions) == "view" and n != main]
        pairs += [(main, n) for n in rivals if n.partition("/")[2] == region]
    found = _contests(scores, pairs)
    p_values = [contest["p_value"] for contest in found]
    corrected = p_values if None in p_values else holm(p_values)
    return [contest | {"p_holm": p} for contest, p in zip(found, corrected, strict=True)]


def _confounds(
    scores: Mapping[str, ResampledScore], systems: Mapping[str, Any], main: str
) -> list[dict[str, Any]]:
    """A confound is as good if it scores as high, or beats chance and is not clearly beaten."""
    found = _contests(scores, [(main, n) for n in scores if systems[n]["role"] == "confound"])
    for contest in found:
        predicts = (systems[contest["against"]]["p_value"] or 1) < ALPHA
        beaten = (contest["p_value"] or 1) < ALPHA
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
