"""Which recordings are sampled together: a pool, or a lone recording."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planum.core.errors import Problems
from planum.io.manifest import Manifest
from planum.studies.speech.recordings import Recording
from planum.studies.speech.samples import SpeechSample


@dataclass(frozen=True, eq=False)
class Pool:
    """Recordings that share their label, under a name that no other pool has, and their samples."""

    name: str
    recordings: Sequence[Recording]
    samples: Sequence[SpeechSample] = ()

    def trimmed(self) -> "Pool":
        return Pool(self.name, [recording.trimmed() for recording in self.recordings])


def pools_of(
    recordings: Sequence[Recording],
    names: Mapping[int, str],
    manifest: Manifest,
    target: str | None,
    problems: Problems,
) -> list[Pool]:
    """``names`` has each row's pool among its subject's. A recording with none stands alone."""
    groups = defaultdict(list)
    for each in recordings:
        name = names.get(each.row)
        groups[each.subject, name or each.id, "pool" if name else "id"].append(each)
    label_of = manifest.table["label"].to_dict()
    for (_, name, _), (first, *others) in groups.items():
        for other in others if target else ():
            if label_of[other.row] != label_of[first.row]:
                problems.add(
                    f"{other.place}: {target} is {label_of[other.row]}, but {label_of[first.row]} "
                    f"in row {first.row} of the same pool, {name}. "
                    "Pool only recordings that share their target."
                )
                break
    for width in (slice(1, 2), slice(2), slice(3)):
        distinct = ["_".join(key[width]) for key in groups]
        if len(set(distinct)) == len(distinct):
            break
    return [Pool(name, own) for name, own in zip(distinct, groups.values(), strict=True)]
