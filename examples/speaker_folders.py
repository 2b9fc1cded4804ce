"""A corpus of your own, whose files are named SPEAKER/LABEL_TAKE.wav."""

from pathlib import Path

import pandas as pd

from planum import PlanumError
from planum.core.errors import Problems
from planum.studies.utterances import Utterances


class SpeakerFolders(Utterances):
    def list_corpus(self, folder: Path, problems: Problems) -> pd.DataFrame:
        rows = []
        for file in sorted(folder.glob("*/*.wav")):
            label, _, take = file.stem.partition("_")
            if take:
                rows.append({"subject": file.parent.name, "label": label, "audio": file})
            else:
                problems.add(f"{file} has no label. Name it like sad_01.wav.")
        if not rows:
            raise PlanumError(f"{folder} holds no file named like anna/sad_01.wav.")
        return pd.DataFrame(rows)
