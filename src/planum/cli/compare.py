"""``planum compare DIR``: the runs of a sweep, side by side."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from planum.core.errors import PlanumError
from planum.evaluation.sweeps import compare_runs


def compare(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise PlanumError("planum compare takes one folder, which holds the runs.")
    runs = compare_runs(arguments[0])
    table = Table(box=None, pad_edge=False, collapse_padding=True)
    for column in runs.columns:
        table.add_column(Text(column), overflow="fold")
    for row in runs.itertuples(index=False):
        table.add_row(*(Text(f"{v:.3f}" if isinstance(v, float) else str(v)) for v in row))
    Console().print(table)
    if len(runs) > 1:
        print(
            f"\nThe best of {len(runs)} runs is optimistic: it was picked on the held-out scores. "
            "Report them all, or let inner folds choose, with head=tuned and features=tuned."
        )
