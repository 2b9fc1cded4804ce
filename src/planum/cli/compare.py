"""``planum compare DIR``: the runs of a sweep, side by side."""

import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from planum.core.errors import PlanumError
from planum.evaluation.sweeps import SCORE_COLUMNS, compare_runs


def compare(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise PlanumError("planum compare takes one folder, which holds the runs.")
    runs, console = compare_runs(arguments[0]), Console()
    runs = runs.map(lambda value: f"{value:.3f}" if isinstance(value, float) else str(value))
    runs = runs.loc[:, (runs != "").any()]
    # No word is ever broken. What does not fit beside the scores is listed below them.
    settings = [name for name in runs if name not in ("run", *SCORE_COLUMNS)]
    shown = runs
    for columns in (settings, ["note"], ["system"]):
        if _width(shown) > console.width:
            shown = shown.drop(columns=columns, errors="ignore")
    table = Table(box=None, pad_edge=False, width=_width(shown))
    for column in shown:
        table.add_column(Text(column), no_wrap=True)
    for row in shown.itertuples(index=False):
        table.add_row(*map(Text, row))
    console.print(table, crop=False)
    if len(shown.columns) < len(runs.columns):
        for run, rest in runs.set_index("run").drop(columns=shown.columns[1:]).iterrows():
            lines = [f"  {name}: {value}" for name, value in rest.items() if value]
            print("", f"Run {run}", *lines, sep="\n")
    if len(runs) > 1:
        print(
            f"\nThe best of {len(runs)} runs is optimistic: it was picked on the held-out scores."
            "\nReport them all, or let inner folds choose, with head=tuned and features=tuned."
        )


def _width(table: pd.DataFrame) -> int:
    return sum(2 + max(Text(cell).cell_len for cell in (name, *table[name])) for name in table) - 2
