"""Which task carries the result."""

from planum.core.result import Result
from planum.report.page import Section, Table
from planum.report.wording import METRICS, interval, number, p_value


def tasks_section(result: Result) -> Section:
    systems, metric = result.metrics["systems"], result.metrics["metric"]
    # A view that cannot be scored keeps a weight in the fusion, and never uses it.
    weights = systems[result.metrics["main"]].get("weights", {})
    weights, rows = {name: weight for name, weight in weights.items() if name in systems}, []
    for task in getattr(result.study, "tasks", ()):
        members = [name for name in result.inputs if name.partition("/")[2] == task]
        # A task with one view has no fusion of its own.
        system = systems.get(f"task/{task}") or systems.get(members[0] if members else "")
        if system:
            own = sum(weights.get(name, 0) for name in members)
            share = own / sum(weights.values()) if weights else None
            scores = [number(system["sample"][metric]), interval(system["interval"])]
            corrected = system.get("p_holm", system["p_value"])
            cells = [f"{system['sample']['n']:,}", *scores, p_value(corrected)]
            rows.append([task, *cells, number(share)])
        else:
            rows.append([task, *[number(None)] * 5])
    text = (
        "Each task is scored apart, by all of its views fused, on the visits that have it. Its "
        f"weight is its share in {result.metrics['main']}, as a mean over the folds. The p-values "
        "are corrected for the number of tasks, by Holm's rule. A task has no score if too few "
        "people in some group did it."
    )
    header = ["Task", "Visits", METRICS[metric], "95% interval", "p", "Weight"]
    return Section("Tasks", [text, Table("Each task alone", header, rows)] if rows else [])
