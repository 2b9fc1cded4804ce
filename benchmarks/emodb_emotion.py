"""Seven emotions on EmoDB with each speaker held out, as `emotion_audio` scores them.

Arguments choose among the systems; the default is all of them. openSMILE needs its extra.
"""

import sys

from benchmarks.data import DATA
from benchmarks.timing import print_table
from planum.core.systems import Systems
from planum.evaluation.experiment import Experiment
from planum.heads.kernel import svm_grid
from planum.stats.statistics import Statistics
from planum.studies.utterances import Utterances
from planum.views.fisher import FisherView
from planum.views.opensmile import OpenSmileView
from planum.views.speech_encoder import SpeechEncoderView

MANIFEST = DATA / "emodb" / "manifest.csv"
VIEWS = {
    "speech_encoder": SpeechEncoderView(),
    "fisher": FisherView(),
    "float32": SpeechEncoderView(precision="float32"),
    "whisper-base": SpeechEncoderView(model="openai/whisper-base"),
    "emobase": OpenSmileView(),
}


def main(names: list[str]) -> None:
    result = Experiment(
        data=Utterances(manifest=MANIFEST),
        views={name: VIEWS[name] for name in names},
        head=svm_grid([0.001, 0.01, 0.1], "linear"),
        systems=Systems(fuse={}, main=names),
        statistics=Statistics(permutations=0, refit=False),
    ).run()
    print_table(
        (
            {
                "system": name,
                "uar": system["sample"]["uar"],
                "95% interval": "{:.3f} to {:.3f}".format(*system["interval"]),
            }
            for name, system in result.metrics["systems"].items()
        ),
        digits=3,
    )


if __name__ == "__main__":
    main(sys.argv[1:] or list(VIEWS))
