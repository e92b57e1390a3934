"""Shape models in the window: opening their files, and setting a scan's pose."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import morpho_core as mc
from morpho_core.model.result import Result
from morpho_core.project.contents import Item
from morpho_core.project.schema import MODEL_SUFFIX

from ...context.app_context import AppContext
from ...state.document import Selection
from .match_tool import MatchPointsTool


def install_shape_models(context: AppContext) -> None:
    context.openers[MODEL_SUFFIX] = partial(_open_models, context)
    context.viewport.add_tool(MatchPointsTool(context))


def _open_models(context: AppContext, paths: Sequence[Path]) -> None:
    def add_models(models: Sequence[Result]) -> None:
        project = context.document.project
        for path, model in zip(paths, models, strict=True):
            project = project.with_item(item := Item(path.stem, model, task="shape_model"))
        context.document.apply_edit(project, "add shape model")
        context.document.select(Selection(item.id))

    context.jobs.start("Reading files", lambda _: list(map(mc.read_shape_model, paths)), add_models)
