"""``qc.csv``: the study's account of each recording, with what its views add."""

from collections.abc import Mapping

import pandas as pd

from planum.core.study import Study
from planum.views.base import Branch


def qc_table(study: Study, branches: Mapping[str, Branch]) -> pd.DataFrame:
    table = study.qc.copy()
    for branch in branches.values():
        for column, values in branch.qc.items():
            table[column] = table["id"].map(dict(values)).astype(object).fillna("")
    return table.assign(study="simulated") if study.simulated else table
