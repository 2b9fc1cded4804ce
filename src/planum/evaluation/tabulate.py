"""From score arrays to the rows of ``predictions.csv``."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from planum.core.predictions import Predictions
from planum.core.study import Study
from planum.heads.vote import decide, vote


def tabulate(
    study: Study, scores: Mapping[str, np.ndarray], classes: tuple[str, ...], folds: np.ndarray
) -> Predictions:
    """A row per system and scored row of the study, and with listeners a row for their vote.

    ``scores`` are ``(replicate, row, class)``, of which the first replicate is the real one.
    """
    rows = study.table[["subject", "id", "observer", "label"]]
    rows.insert(0, "fold", folds)
    samples = study.codes("id")
    voted = rows.groupby(samples).first().assign(observer="")
    voted["subject"] = voted["subject"].where(rows["subject"].groupby(samples).nunique() == 1, "")

    blocks = []
    for system, all_scores in scores.items():
        own = all_scores[:1].astype(np.float64)
        levels = [(rows, own, decide(own))]
        if study.observers != ("",):
            levels.append((voted, *vote(own, samples, len(voted))))
        for table, values, decisions in levels:
            scored = np.isfinite(decisions[0])
            block, predicted = table[scored].copy(), decisions[0, scored]
            block.insert(0, "system", system)
            block["predicted"] = np.array(classes)[predicted.astype(int)] if classes else predicted
            for number, name in enumerate(classes):
                block[f"score_{name}"] = values[0, scored, number]
            blocks.append(block)
    table = pd.concat(blocks, ignore_index=True)
    return Predictions(table.assign(study="simulated") if study.simulated else table, classes)
