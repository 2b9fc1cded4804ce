"""The commands that take settings: prepare, train, check, extract and predict."""

import json
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    OmegaConfBaseException,
)
from yaml import YAMLError

from planum.cli.arguments import choices, config_dirs, for_hydra
from planum.cli.folders import in_output_dir, sweep_folder
from planum.cli.messages import plain_messages
from planum.cli.settings import build
from planum.core.errors import PlanumError, WorkerDied, unknown_setting
from planum.core.resources import shipped


def launch(command: str, arguments: list[str]) -> None:
    """Hand the arguments to Hydra, and turn its complaints into plain messages."""
    sys.argv = [f"planum {command}", *for_hydra(arguments)]
    sys.path += [str(folder.absolute()) for folder in config_dirs(sys.argv)]  # For own classes.
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, rather than printing a traceback.
    root = command if command in ("prepare", "predict") else "config"
    task = {each.__name__: each for each in (prepare, train, check, extract, predict)}[command]
    os.environ["PLANUM_PID"] = str(os.getpid())
    try:
        with sweep_folder(command, arguments):
            hydra.main(str(shipped("conf")), root, version_base="1.3")(task)()
    except BrokenExecutor as error:  # That of hydra/launcher=joblib.
        raise WorkerDied from error
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        options = ", ".join(error.options or choices().get(group, []))
        raise PlanumError(f"There is no {group}={option}. There are: {options}.") from error
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = error.__cause__
        if (
            isinstance(cause, ConfigAttributeError | ConfigKeyError)
            and cause.parent_node is not None
        ):
            prefix = str(cause.full_key).removesuffix(str(cause.key))
            raise unknown_setting(str(cause.key), prefix, list(cause.parent_node)) from error
        raise PlanumError(re.sub(r"\nSee https://.*", "", str(error))) from error


# Each task ends plainly by itself, as a launcher may run it in another process.
@plain_messages()
def prepare(config: DictConfig) -> None:
    preparation, workspace = build(config, "data"), build(config, "workspace")
    qc, folder = in_output_dir(config, partial(preparation.run, workspace=workspace))
    for row in qc[qc["status"] != "ready"].itertuples():
        print(f"{row.id}, {row.status}: {row.reason}")
    if (qc["status"] == "failed").all():
        raise PlanumError(f"No recording could be prepared. {folder / 'qc.csv'} says why.")
    ready, partly = ((qc["status"] == status).sum() for status in ("ready", "partly ready"))
    print(
        f"{ready} of {len(qc)} recordings are ready{f', and {partly} partly' if partly else ''}. "
        f"Check the faces and voices in {folder / 'review.html'}, then run:\n"
        f"planum train experiment=clinical data.manifest={folder / 'manifest.csv'}"
    )


@plain_messages()
def train(config: DictConfig) -> float:
    """Run one job, and return its main score, which a sweeper may optimise."""
    job = _job(config)
    from planum.report.console import print_result

    result, folder = in_output_dir(config, job.run)
    if result is None:
        print("This job had finished before the sweep was stopped.")
    metrics = result.metrics if result else json.loads((folder / "metrics.json").read_bytes())
    print_result(metrics)
    print(f"Results are in {folder}")
    scores = metrics["systems"][metrics["main"]]["sample"]
    return scores.get("uar", scores.get("r"))


@plain_messages()
def check(config: DictConfig) -> None:
    lines = _job(config).check()
    lost = any(re.search("(?<! view) is (left out|partly used): ", line) for line in lines)
    losses = ", apart from the losses above" if lost else ""
    print(*lines, f"No problem stops this study{losses}.", sep="\n")


@plain_messages()
def extract(config: DictConfig) -> None:
    job = _job(config)
    if not hasattr(job, "extract"):
        raise PlanumError(
            "This experiment trains an inverter, and has no features to extract. To write tract "
            "variables, use planum invert."
        )
    print(*in_output_dir(config, job.extract, "features-")[0], sep="\n")


@plain_messages()
def predict(config: DictConfig) -> None:
    workspace = build(config, "workspace")
    workspace = replace(workspace, device=build(config, "trainer").local_device(workspace.workers))
    from planum.core.predictions import Predictions
    from planum.evaluation.model import Model
    from planum.report.console import print_result
    from planum.storage.models import read_description

    data: Any = OmegaConf.to_container(config.data, resolve=True)
    manifest = data.pop("manifest")
    score: Callable[[Path], object]
    if read_description(config.model)["kind"] == "inverter":
        from planum.inversion.invert import invert_manifest

        chosen = {key: data[key] for key in ("query", "columns")}
        score = partial(invert_manifest, config.model, manifest, workspace=workspace, **chosen)
    else:
        overrides = {key: value for key, value in data.items() if value is not None}
        settings = {"workspace": workspace, "data": overrides, "prevalence": config.prevalence}
        score = partial(Model.load(config.model).predict, manifest, **settings)
    found, folder = in_output_dir(config, score)
    if isinstance(found, Predictions) and (folder / "metrics.json").exists():
        print_result(json.loads((folder / "metrics.json").read_bytes()))
    print(f"Results are in {folder}")


def _job(config: DictConfig) -> Any:
    """A view that the command names must run. On a simulated study, no other one has to."""
    from planum.core.workers import end_with

    if os.environ.get("PLANUM_PID") == str(os.getppid()):  # A launcher's worker.
        end_with(os.getppid())
    overrides = HydraConfig.get().overrides.task
    typed = {override.partition("=")[0].lstrip("+") for override in overrides}
    if "view" in typed and "optional_views" not in typed:
        config.optional_views = []
    elif "optional_views" not in typed and config.data.get("manifest") is None:
        config.optional_views = list(config.views)
    return build(config, "job")
