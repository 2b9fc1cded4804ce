"""The structure of a time-series study, read from its table: what was presented together."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from planum.core.study import Study


def blocks_of(study: Study) -> np.ndarray:
    """Number the blocks: items that always came in one unbroken stretch of a single label.

    Stimuli that listeners heard in shuffled orders each form a block of their own. In a block
    design, where labels change far less often than by chance, all that ever shared a stretch
    form one block, because they share its slow noise.
    """
    table = study.table.assign(run=study.codes("observer", "run"), item=study.codes("item"))
    table = table.sort_values(["run", "onset_s"], kind="stable")
    stretch = (table[["run", "label"]] != table[["run", "label"]].shift()).any(axis=1).cumsum()
    n_runs, shares = table["run"].nunique(), table["label"].value_counts(normalize=True)
    if stretch.max() - n_runs < 0.5 * (len(table) - n_runs) * (1 - (shares**2).sum()):
        return _linked(stretch.sort_index().to_numpy() - 1, study.codes("item"))
    stretches_of_item = stretch.groupby(table["item"]).agg(lambda own: tuple(own.unique()))
    return pd.factorize(stretches_of_item, sort=True)[0][study.codes("item")]


def linked_runs(study: Study) -> np.ndarray:
    """Number the sets of runs that share stimuli. Without shared stimuli, each run is a set."""
    return _linked(study.codes("observer", "run"), study.codes("item"))


def rank_within(values: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Renumber ``values`` from 0 inside each group of ``within``."""
    return pd.Series(values).groupby(within).rank(method="dense").to_numpy(int) - 1


def _linked(groups: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Merge groups that have an item in common."""
    holds = sparse.csr_array((np.ones(len(items)), (groups, items)))
    return connected_components(holds @ holds.T, directed=False)[1][groups]
