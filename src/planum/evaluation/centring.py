"""``data.centre``: which studies it suits, and what the summary says of it."""

from collections.abc import Iterator

from planum.core.errors import PlanumError
from planum.core.inputs import Inputs
from planum.core.study import Study
from planum.io.cells import listing
from planum.studies.source import Source


def centred(inputs: Inputs, study: Study, source: Source) -> Inputs:
    """A view's arrays as ``source.centre`` asks. A listener's own model is centred already."""
    if not source.centre or study.has_listeners:
        return inputs
    if source.target and (people := _with_one_label(study)):
        raise PlanumError(
            f"data.centre subtracts each person's own mean, and {listing(people)} "
            f"{'has' if len(people) == 1 else 'have'} only one label, which that would erase. "
            "Leave them out with data.query, or drop data.centre."
        )
    sizes = study.table["subject"][inputs.present].value_counts()
    if len(alone := sizes.index[sizes == 1]):
        raise PlanumError(
            f"data.centre subtracts each person's own mean, and {listing(alone)} "
            f"{'has' if len(alone) == 1 else 'have'} only one sample. Give several of each "
            "person's, in the usual mix of conditions."
        )
    return inputs.centred(study.codes("subject"))


def centring_sentences(study: Study) -> Iterator[str]:
    """What centring used, or that it is worth trying."""
    if study.has_listeners:  # A model for each person is centred on them already.
        return
    if getattr(study.source, "centre", False):
        yield (
            "Each person's own mean was subtracted. That uses a held-out person's other samples, "
            "though not their labels, so a new person needs several samples in a like mix."
        )
    elif study.target.classes and not _with_one_label(study):
        yield (
            "Every person has several labels, so data.centre=true may help: it subtracts each "
            "person's own mean."
        )


def _with_one_label(study: Study) -> list[str]:
    counts = study.table.groupby("subject")["label"].nunique()
    return list(counts.index[counts < 2])
