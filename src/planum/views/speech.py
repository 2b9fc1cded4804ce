"""What every view of speech shares."""

from collections.abc import Mapping
from dataclasses import dataclass

from planum.core.errors import NoFiles, Unavailable
from planum.core.inputs import Layout
from planum.core.study import Study
from planum.io.workspace import Workspace
from planum.studies.speech.samples import SpeechStudy
from planum.training.system import ViewSystem
from planum.views.base import View


@dataclass(frozen=True, kw_only=True)
class SpeechView(View):
    """In a study of several tasks it has a system for each, named ``VIEW/TASK``."""

    def systems(
        self,
        name: str,
        study: Study,
        workspace: Workspace,
        trained: Mapping[str, Layout] | None = None,
    ) -> dict[str, ViewSystem]:
        tasks = speech_of(study).tasks
        if not tasks:
            return super().systems(name, study, workspace, trained)
        systems, reason = {}, Unavailable("no task has it.")
        for task, own in tasks.items():
            system = f"{name}/{task}"
            if trained is None or system in trained:
                layout = {name: trained[system]} if trained else None
                try:
                    systems[system] = super().systems(name, own, workspace, layout)[name]
                except NoFiles as error:  # One task may have been filmed, and another not.
                    reason = error
        if not systems and trained is None:
            raise reason
        return systems


def speech_of(study: Study) -> SpeechStudy:
    if not isinstance(study, SpeechStudy):
        raise NoFiles(
            "the study has no speech. It takes an audio column, or for listeners a stim_file "
            "column of sound files in their events, and data.across_listeners=false."
        )
    return study
