"""``planum invert``: sound files in, tables of tract variables out."""

import argparse
from pathlib import Path


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "planum invert",
        description="Write each recording's tract variables at 100 Hz to NAME.tract.csv. "
        "A file is taken to hold one speaker.",
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="sound, or video with sound")
    add("-o", "--output-dir", type=Path, default=Path(), metavar="DIR", help="default: here")
    add(
        "--model",
        default="default",
        help="default, whisper, distilled, a run's model folder, or the published weights file",
    )
    add("--channel", help="of a stereo file, from 1; by default they are mixed")
    add("--plot", action="store_true", help="also draw the first 10 s under a spectrogram")
    add("--overwrite", action="store_true", help="replace files that exist")
    add("--device", choices=("cpu", "cuda"), default="cpu")
    arguments = parser.parse_intermixed_args(argv)

    from planum.inversion.invert import invert_files
    from planum.inversion.inverter import InverterChoice
    from planum.training.trainers import Trainers

    model = Path(arguments.model)
    is_path = model.is_file() or (model / "model.json").exists() or model.name != arguments.model
    choice = InverterChoice(path=model) if is_path else InverterChoice(arguments.model)
    written = invert_files(
        choice.load().to(Trainers(arguments.device).local_device()),
        arguments.files,
        arguments.output_dir.expanduser(),
        channel=arguments.channel,
        plot=arguments.plot,
        overwrite=arguments.overwrite,
    )
    print(*written, sep="\n")
