"""Reading and checking input files on the command line, without prompts."""

import sys
from collections.abc import Sequence
from pathlib import Path

import morpho_core as mc
from morpho_core.io.common.settings import DEFAULT_READ_SETTINGS, ReadSettings
from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample

from ..tasks.input_selection import find_check_reference

_MAX_FINDINGS = 20


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_samples(
    paths: list[Path], progress: Progress = SILENT, settings: ReadSettings = DEFAULT_READ_SETTINGS
) -> dict[str, Sample]:
    """Read `paths`, warning of unreadable members. An ambiguous or named bad file raises."""
    imported = mc.read_files(paths, progress, settings)
    if imported.fatal_problems or not imported.samples:
        lines = list(imported.problems)
        if imported.questions:
            lines.append(f"`morpho convert` takes that as {_describe_flags(imported.questions)}.")
        raise MorphoError("\n".join(lines))
    for problem in imported.problems:
        print_warning(problem)
    return imported.samples


def _describe_flags(setting_names: Sequence[str]) -> str:
    """Return each setting's flag with its choices, such as `--dimensions 2|3`."""
    descriptions = []
    for spec in ReadSettings.list_specs():
        if spec.name in setting_names:
            choices = "|".join(value for value in spec.labels if value != "auto")
            descriptions.append(f"{format_flag(spec.key)} {choices or 'VALUE'}")
    return format_list(descriptions)


def print_check_findings(samples: Sequence[Sample], progress: Progress) -> None:
    """Print the findings that the window's Checks tab would list."""
    landmark_samples = [sample for sample in samples if sample.landmark_count]
    for sample in landmark_samples:
        findings = mc.check_sample(sample, find_check_reference(sample, landmark_samples), progress)
        for finding in findings[:_MAX_FINDINGS]:
            print_warning(f"Check {finding.specimen}. {finding.message}")
        if len(findings) > _MAX_FINDINGS:
            print_warning(f"The window's Checks tab lists {len(findings) - _MAX_FINDINGS} more.")


def print_warning(message: str) -> None:
    print(f"morpho: {message}", file=sys.stderr)
