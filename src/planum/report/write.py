"""Everything that a finished run shows."""

from pathlib import Path

from planum.core.inputs import VolumeLayout
from planum.core.result import Result
from planum.report.board import write_board
from planum.report.calibration import calibration_section
from planum.report.errors import errors_section
from planum.report.exclusions import exclusions_section, flow_section
from planum.report.explanations import explanations_section
from planum.report.features import effects_section
from planum.report.measures import measures_section
from planum.report.methods import methods_section
from planum.report.page import Section, write_page
from planum.report.reliability import reliability_section
from planum.report.scores import comparisons_section, result_section, systems_section
from planum.report.spectra import spectra_section
from planum.report.subjects import subjects_section
from planum.report.tasks import tasks_section


def write_report(result: Result, output_dir: str | Path) -> None:
    """Write ``report.html``, ``figures/``, ``tables/`` and TensorBoard's summary.

    Parameters
    ----------
    result
        What `planum.Experiment.run` returned.
    output_dir
        The folder to write them to.
    """
    output_dir, metrics = Path(output_dir), result.metrics
    sections = [
        result_section(result),
        flow_section(result),
        systems_section(result),
        tasks_section(result),
        comparisons_section(result),
        errors_section(result),
        subjects_section(result),
        calibration_section(result),
        measures_section(result),
        spectra_section(result),
        effects_section(result),
        reliability_section(result),
        explanations_section(result),
        *_brain_sections(result, output_dir),
        exclusions_section(result.qc),
        methods_section(result),
    ]
    title = metrics.get("experiment") or "Cross-validated result"
    pictures = write_page(output_dir, title, sections, simulated=result.study.simulated)
    write_board(output_dir, metrics, result.settings, pictures)


def _brain_sections(result: Result, output_dir: Path) -> list[Section]:
    if not any(isinstance(inputs.layout, VolumeLayout) for inputs in result.inputs.values()):
        return []
    from planum.report.maps import brain_sections  # A study of speech needs none of its imports.

    return brain_sections(result, output_dir)


def write_validation_report(result: Result, output_dir: Path) -> None:
    """The same for a stored model's scores of new people, less what only training shows."""
    sections = [
        result_section(result),
        systems_section(result),
        comparisons_section(result),
        errors_section(result),
        subjects_section(result),
        calibration_section(result),
        exclusions_section(result.qc),
    ]
    write_page(output_dir, result.metrics["experiment"], sections, simulated=result.study.simulated)
