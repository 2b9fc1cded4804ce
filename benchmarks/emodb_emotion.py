"""Seven emotions on EmoDB with each speaker held out, as `emotion_audio` scores them.

python -m benchmarks.emodb_emotion [--one-versus-all] [SYSTEM ...]

The default is all of the systems. openSMILE needs its extra.
"""

import argparse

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


def main(names: list[str], one_versus_all: bool) -> None:
    result = Experiment(
        data=Utterances(manifest=MANIFEST),
        views={name: VIEWS[name] for name in names},
        head=svm_grid([0.001, 0.01, 0.1], "linear", one_versus_all=one_versus_all),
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", default=list(VIEWS))
    parser.add_argument("--one-versus-all", action="store_true")
    options = parser.parse_args()
    main(options.systems, options.one_versus_all)
