"""The result, as the last thing that a run prints."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from planum.report import wording


def score_rows(metrics: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """A header, and a row of text per system. A column that no system fills is left out."""
    systems = metrics["systems"]
    metric = metrics.get("metric") or "r"
    label = wording.METRICS[metric]
    columns = {"System": list(systems), "n": [f"{s['sample']['n']:,}" for s in systems.values()]}

    def add(title: str, values: list[Any], show: Any = wording.number) -> None:
        if any(value is not None for value in values):
            columns[title] = [show(value) for value in values]

    add(label, [s["sample"].get(metric) for s in systems.values()])
    add("95% interval", [s.get("interval") for s in systems.values()], wording.interval)
    p_values = [s.get("p_holm", s.get("p_value")) for s in systems.values()]
    corrected = p_values != [s.get("p_value") for s in systems.values()]
    add("p (Holm)" if corrected else "p", p_values, wording.p_value)
    add("Subject AUC", [s.get("subject", {}).get("auc") for s in systems.values()])
    add(f"Subject {label}", [s.get("subject", {}).get(metric) for s in systems.values()])
    add("R²", [s["sample"].get("r2") for s in systems.values()])
    for name, title in wording.METRICS.items():
        add(title, [s["sample"].get(name) for s in systems.values()])
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def print_result(metrics: Mapping[str, Any], console: Console | None = None) -> None:
    """Print ``metrics.json``'s verdict, its table of systems, and the rest of its summary."""
    console = console or Console()
    sentences = list(metrics.get("summary", ()))
    if metrics.get("verdict"):
        console.print(Text(f"\n{sentences.pop(0)}\n", "bold"), soft_wrap=True)
    header, rows = score_rows(metrics)
    header = [name.replace("Subject ", "Subject\n") for name in header]
    columns = zip(header, *rows, strict=True)
    widths = [2 + max(map(len, "\n".join(column).splitlines())) for column in columns]
    # A narrow terminal loses the last columns, rather than breaking the systems' names.
    n_shown = max(5, sum(edge < console.width for edge in accumulate(widths)))
    title = f"{metrics.get('experiment') or 'Result'}{' (simulated)' * metrics.get('simulated', 0)}"
    table = Table(title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD)
    table.collapse_padding, table.pad_edge = True, False
    table.add_column(header[0], overflow="fold")
    for name in header[1:n_shown]:
        table.add_column(name, justify="right", no_wrap=True)
    for row in rows:
        style = "bold" if row[0] == metrics["main"] else None
        table.add_row(*map(Text, row[:n_shown]), style=style)
    console.print(table)
    for sentence in sentences:
        console.print(Text(sentence), soft_wrap=True)
