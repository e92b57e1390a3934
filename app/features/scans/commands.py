"""The Scans tab, and the tools that work on a scan."""

from dataclasses import replace

import numpy as np

from morpho_core.model.mesh import Mesh

from ...context.app_context import AppContext
from ...context.command import Command, MenuGroup
from ...state.document import Document
from .brush_tool import BrushTool
from .cut_tool import CutAwayTool
from .damage_tool import DamageMarkTool
from .occlusal_axis_tool import OcclusalAxisTool
from .panel import ScansPanel


def _find_original_mesh(document: Document) -> Mesh | None:
    """Return the current mesh with all its imported faces, or `None` if none was removed."""
    if not (current := document.get_current_specimen()):
        return None
    item, sample, row = current
    if (mesh := sample.meshes[row]) is None or item.imported is None:
        return None
    for imported in filter(None, item.imported.meshes):
        if len(imported.faces) > len(mesh.faces) and (
            imported.vertices is mesh.vertices or np.array_equal(imported.vertices, mesh.vertices)
        ):
            return replace(mesh, faces=imported.faces)
    return None


def _restore_surface(context: AppContext) -> None:
    if (current := context.document.get_current_specimen()) and (
        mesh := _find_original_mesh(context.document)
    ):
        item, sample, row = current
        context.document.edit_sample(item, sample.with_mesh(row, mesh), "restore removed surface")


def install_scans(context: AppContext) -> None:
    ScansPanel(context)
    context.viewport.add_tool(BrushTool(context))
    context.viewport.add_tool(CutAwayTool(context))
    context.viewport.add_tool(DamageMarkTool(context, is_damaged=True))
    context.viewport.add_tool(DamageMarkTool(context, is_damaged=False))
    context.viewport.add_tool(OcclusalAxisTool(context))
    context.menus.add_commands(_COMMANDS, context)


_COMMANDS: list[Command[AppContext]] = [
    Command(
        "scans.restore_surface",
        "Restore removed surface",
        MenuGroup.SCANS,
        _restore_surface,
        get_disabled_reason=lambda context: (
            "" if _find_original_mesh(context.document) else "Nothing is brushed out or cut away."
        ),
    ),
]
