"""The tool that assigns clicked landmarks to named blocks, which are the scheme's regions."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from PySide6.QtWidgets import QComboBox, QDockWidget, QWidget

from morpho_core.figures.common.colors import ORANGE
from morpho_core.model.errors import format_count
from morpho_core.model.groups import index_groups

from ...context.app_context import AppContext
from ...scenes.scene import Points
from ...viewport.tools import Pick, Tool
from ...widgets.controls import create_column, create_label, create_push_button
from .tool_dock import create_tool_dock


class BlockPanel(QWidget):
    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.name_box = QComboBox(editable=True)
        self.name_box.setAccessibleName("Block")
        self.summary = create_label()
        self.done_button = create_push_button("Done", lambda: context.viewport.set_tool(None))
        hint = create_label(
            "Type another name to start another block. Integration and Modularity use these "
            "blocks by default.",
            "hint",
        )
        parts = create_label("Block"), self.name_box, self.summary, hint, None, self.done_button
        self.setLayout(create_column(*parts, margin=6))


class BlockTool(Tool):
    title = "Blocks"
    icon = "group"
    hint = "Click a landmark to add it to the block, or take it out. Shift-drag adds many."

    def __init__(self, context: AppContext) -> None:
        self._context, self._document = context, context.document
        self._dragged_indices: set[int] = set()
        self._document.changed.connect(self._update_display)
        self._document.selection_changed.connect(self._update_display)

    @cached_property
    def panel(self) -> BlockPanel:
        panel = BlockPanel(self._context)
        panel.name_box.currentTextChanged.connect(lambda: self._update_display())
        return panel

    @cached_property
    def _dock(self) -> QDockWidget:
        return create_tool_dock(self._context, self, self.panel)

    @property
    def _block_name(self) -> str:
        return self.panel.name_box.currentText().strip()

    def is_available(self) -> bool:
        current = self._document.get_current_specimen()
        return current is not None and len(current[1]) > 2 and current[1].landmark_count >= 6

    def handle_activation(self) -> None:
        if current := self._document.get_current_specimen():
            self.panel.name_box.clear()
            self.panel.name_box.addItems(
                list(index_groups(current[1].scheme.regions)) or ["Block 1"]
            )
        self._dock.show()
        self._dock.raise_()
        self._update_display()

    def handle_deactivation(self) -> None:
        if canvas := self._context.viewport.canvas:
            canvas.show_extra_layers([])
        self._dock.hide()

    def handle_click(self, pick: Pick) -> None:
        current = self._document.get_current_specimen()
        if current and pick.key and (index := pick.key.landmark) is not None:
            regions = current[1].scheme.regions
            is_member = bool(regions) and regions[index] == self._block_name
            self._assign_landmarks({index}, "" if is_member else self._block_name)

    def handle_press(self, pick: Pick) -> bool:
        self._dragged_indices = set()
        if pick.has_modifier:
            self.handle_drag(pick)
        return pick.has_modifier

    def handle_drag(self, pick: Pick) -> None:
        if pick.key and pick.key.landmark is not None:
            self._dragged_indices.add(pick.key.landmark)
            self._update_display()

    def handle_release(self, pick: Pick) -> None:
        indices, self._dragged_indices = self._dragged_indices, set()
        self._assign_landmarks(indices, self._block_name)

    def _assign_landmarks(self, indices: set[int], name: str) -> None:
        if indices and (current := self._document.get_current_specimen()):
            item, sample, _ = current
            regions = sample.scheme.regions or ("",) * sample.landmark_count
            regions = tuple(name if index in indices else old for index, old in enumerate(regions))
            scheme = replace(sample.scheme, regions=regions)
            self._document.edit_sample(item, replace(sample, scheme=scheme), "change blocks")

    def _update_display(self) -> None:
        current, canvas = self._document.get_current_specimen(), self._context.viewport.canvas
        if self._context.viewport.tool is not self or current is None or canvas is None:
            return
        _, sample, row = current
        blocks = index_groups(sample.scheme.regions)
        lines = (f"{name}: {format_count(len(rows), 'landmark')}" for name, rows in blocks.items())
        self.panel.summary.setText("\n".join(lines))
        points = sample.coordinates[
            row, [*blocks.get(self._block_name, ()), *self._dragged_indices]
        ]
        canvas.show_extra_layers([Points(points[~np.isnan(points[:, 0])], ORANGE, size=1.2)])
