"""The structure of a time-series study, read from its table: what was presented together."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from planum.core.study import Study


def episodes(study: Study) -> np.ndarray:
    """Number the blocks: items that always came in one unbroken stretch of a single label.

    Stimuli that listeners heard in shuffled orders each form a block of their own.
    """
    table = study.table.assign(run=study.codes("observer", "run"), item=study.codes("item"))
    table = table.sort_values(["run", "onset_s"], kind="stable")
    stretch = (table[["run", "label"]] != table[["run", "label"]].shift()).any(axis=1).cumsum()
    stretches_of_item = stretch.groupby(table["item"]).agg(lambda own: tuple(own.unique()))
    return pd.factorize(stretches_of_item, sort=True)[0][study.codes("item")]


def linked_runs(study: Study) -> np.ndarray:
    """Number the sets of runs that share stimuli. Without shared stimuli, each run is a set."""
    runs, items = study.codes("observer", "run"), study.codes("item")
    heard = sparse.csr_array((np.ones(len(study)), (runs, items)))
    return connected_components(heard @ heard.T, directed=False)[1][runs]


def rank_within(values: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Renumber ``values`` from 0 inside each group of ``within``."""
    return pd.Series(values).groupby(within).rank(method="dense").to_numpy(int) - 1
