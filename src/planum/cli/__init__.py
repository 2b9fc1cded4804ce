"""The command line. torch is imported only once the settings are known to be well formed."""

import sys
from collections.abc import Sequence

from planum import __version__
from planum.cli.messages import plain_messages
from planum.core.errors import PlanumError

USAGE = """\
planum: cross-validated results from speech, faces and brain responses.
Research software, not a diagnostic device.

  planum prepare data.manifest=FILE output_dir=DIR
      Find the subject's face and turns in raw recordings.
  planum check   experiment=NAME data.manifest=FILE
      Read every file, and list the problems. Nothing is trained.
  planum train   experiment=NAME [data.manifest=FILE] [output_dir=DIR] [key=value ...]
      Cross-validate, and write a report and a model.
  planum extract experiment=NAME data.manifest=FILE output_dir=DIR
      Write the features as CSV tables.
  planum predict model=RUN/model data.manifest=FILE output_dir=DIR
      Score new recordings with a trained model.
  planum compare DIR
      List the runs in a folder side by side.
  planum invert  FILE...
      Estimate the movements of the lips and tongue from sound.

The manifest is your table of recordings, with columns such as subject, label and audio. Without
one, an experiment runs on a small simulated study. For patients' speech, use experiment=clinical.

  -m                 sweep over comma-separated values: -m head=svm_rbf,logistic
  --cfg job          print every setting, and run nothing
  --config-dir DIR   also look for your own YAML and Python files in DIR
"""


def main(argv: Sequence[str] | None = None) -> None:
    command, *arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    with plain_messages():
        _dispatch(command, arguments)


def _dispatch(command: str, arguments: list[str]) -> None:
    if command == "invert":
        from planum.cli.invert import main as invert

        invert(arguments)
    elif {"-h", "--help"} & {command, *arguments}:
        from planum.cli.arguments import choices

        print(
            USAGE, *(f"{group}: {', '.join(names)}" for group, names in choices().items()), sep="\n"
        )
    elif command == "--version":
        print(__version__)
    elif command == "compare":
        from planum.cli.compare import compare

        compare(arguments)
    elif command in ("prepare", "train", "check", "extract", "predict"):
        from planum.cli.jobs import launch

        launch(command, arguments)
    else:
        raise PlanumError(f"There is no command {command!r}.\n\n{USAGE}")
