"""Commands that export the selected sample's landmarks, columns and surfaces."""

from functools import partial
from pathlib import Path

import morpho_core as mc

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from .result_commands import start_export


def _export_data(context: AppContext) -> None:
    if current := context.document.get_current_specimen():
        item, sample, _ = current
        formats = mc.LANDMARK_FORMATS if sample.landmark_count else mc.TABLE_FORMATS
        if path := context.ask_output_path("Export data", item.name, formats):
            context.jobs.start(
                "Exporting",
                lambda progress: mc.write_landmarks(sample, path, progress),
                partial(_report_export, context, sample),
            )


def _report_export(context: AppContext, sample: mc.Sample, output_path: Path) -> None:
    from morpho_core.io.photographs.scales import describe_withheld_specimens

    context.job_status.show_status(f"Saved {output_path}")
    if warning := describe_withheld_specimens(sample):
        state = "in pixels, without SCALE" if output_path.suffix.lower() == ".tps" else "missing"
        context.messages.show_warning(f"{warning} In {output_path.name} they are {state}.")


def _get_current_mesh(context: AppContext) -> tuple[str, mc.Mesh] | None:
    if current := context.document.get_current_specimen():
        _, sample, index = current
        if mesh := sample.meshes[index]:
            return sample.names[index], mesh
    return None


def _export_surface(context: AppContext, ascii_ply: bool = False) -> None:
    if current := _get_current_mesh(context):
        name, mesh = current
        formats = {".ply": "PLY mesh, as text"} if ascii_ply else mc.MESH_FORMATS
        if path := context.ask_output_path("Export surface", name, formats):
            start_export(context, path, lambda _: mc.write_mesh(mesh, path, ascii_ply=ascii_ply))


def _get_surface_disabled_reason(context: AppContext) -> str:
    return "" if _get_current_mesh(context) else "Select a specimen with a scan."


DATA_COMMANDS: list[Command[AppContext]] = [
    Command(
        "export.data",
        "Export data…",
        MenuGroup.EXPORT,
        _export_data,
        get_disabled_reason=lambda context: (
            "" if context.document.get_current_specimen() else "Select a sample."
        ),
        in_browser_menu=True,
    ),
    Command(
        "export.surface",
        "Export surface…",
        MenuGroup.EXPORT,
        _export_surface,
        get_disabled_reason=_get_surface_disabled_reason,
    ),
    Command(
        "export.surface_ascii",
        "Export surface for geomorph…",
        MenuGroup.EXPORT,
        lambda context: _export_surface(context, ascii_ply=True),
        get_disabled_reason=_get_surface_disabled_reason,
    ),
]
