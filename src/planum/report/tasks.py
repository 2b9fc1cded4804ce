"""Which task carries the result."""

from planum.core.result import Result
from planum.report.page import Section, Table
from planum.report.wording import METRICS, interval, number, p_value


def tasks_section(result: Result) -> Section:
    systems, metric = result.metrics["systems"], result.metrics["metric"]
    weights, rows = systems[result.metrics["main"]].get("weights", {}), []
    for task in getattr(result.study, "tasks", ()):
        members = [name for name in result.inputs if name.partition("/")[2] == task]
        # A task with one view has no fusion of its own.
        system = systems.get(f"task/{task}") or systems.get(members[0] if members else "")
        if system:
            share = sum(weights.get(name, 0) for name in members) if weights else None
            scores = [number(system["sample"][metric]), interval(system["interval"])]
            cells = [f"{system['sample']['n']:,}", *scores, p_value(system["p_value"])]
            rows.append([task, *cells, number(share)])
    text = (
        "Each task is scored apart, by all of its views fused, on the visits that have it. Its "
        f"weight is its share in {result.metrics['main']}, as a mean over the folds. The p-values "
        "are not corrected for the number of tasks."
    )
    header = ["Task", "Visits", METRICS[metric], "95% interval", "p", "Weight"]
    return Section("Tasks", [text, Table("Each task alone", header, rows)] if rows else [])
