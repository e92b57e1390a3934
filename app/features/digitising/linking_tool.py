"""The tool that builds pairs, curves, wireframe edges and surface points from clicks."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from morpho_core.figures.common.colors import GREEN, GREY, ORANGE, YELLOW
from morpho_core.model.arrays import FloatArray
from morpho_core.model.scheme import Scheme

from ...scenes.scene import Layer, Lines, Points
from ...state.document import Document
from ...viewport.tools import Pick, Tool

# By field of `Scheme`: the title and the instructions.
LINK_KINDS = {
    "pairs": ("Pairs", "Click a left landmark, then its partner. The unpaired are on the midline."),
    "curves": (
        "Curves",
        "Click a curve's landmarks in order, fixed ends included, then Finish. "
        "Shift-click takes all up to that one.",
    ),
    "surface_points": (
        "Surface points",
        "Click each landmark that slides on the surface. Shift-click takes all up to that one.",
    ),
    "wireframe": ("Wireframe", "Click landmarks to join them one after another, then Finish."),
}


class LinkingTool(Tool):
    """`chain` holds the indices of the landmarks clicked since the last completed entry."""

    def __init__(self, document: Document, on_change: Callable[[], object]) -> None:
        self._document, self._on_change = document, on_change
        self.kind = "curves"
        self.chain: list[int] = []

    def is_available(self) -> bool:
        return self._document.get_current_specimen() is not None

    def handle_activation(self) -> None:
        self._on_change()

    def handle_deactivation(self) -> None:
        self.finish_chain()

    def handle_click(self, pick: Pick) -> None:
        if pick.key and pick.key.landmark is not None:
            self.add_landmark(pick.key.landmark, pick.has_modifier)

    def add_landmark(self, landmark: int, extend_range: bool = False) -> None:
        last = self.chain[-1] if self.chain else None
        if landmark == last and self.kind != "surface_points":
            self.chain.pop()
        elif extend_range and last is not None and self.kind != "pairs":
            step = 1 if landmark > last else -1
            self.chain += range(last + step, landmark + step, step)
        else:
            self.chain.append(landmark)
        if self.kind == "surface_points":
            self._store_chain()
            self.chain = [landmark]
        elif self.kind == "pairs" and len(self.chain) == 2:
            self.finish_chain()
        self._on_change()

    def finish_chain(self) -> None:
        if len(self.chain) > 1:
            self._store_chain()
        self.chain = []
        self._on_change()

    def edit_scheme(self, change: Callable[[Scheme], Scheme], undo_text: str) -> None:
        if current := self._document.get_current_specimen():
            item, sample, _ = current
            self._document.edit_sample(
                item, replace(sample, scheme=change(sample.scheme)), undo_text
            )

    def _store_chain(self) -> None:
        self.edit_scheme(self._add_chain, f"change {LINK_KINDS[self.kind][0].lower()}")

    def _add_chain(self, scheme: Scheme) -> Scheme:
        chain = self.chain
        if self.kind == "pairs":
            other_pairs = (pair for pair in scheme.pairs or () if set(pair).isdisjoint(chain))
            return replace(scheme, pairs=(*other_pairs, (chain[0], chain[1])))
        if self.kind == "curves":
            return replace(scheme, curves=(*scheme.curves, tuple(chain)))
        if self.kind == "wireframe":
            lines = {frozenset(line): line for line in (*scheme.wireframe, *pairwise(chain))}
            return replace(scheme, wireframe=tuple(lines.values()))
        return replace(scheme, surface_points=tuple(sorted({*scheme.surface_points, *chain})))

    def build_layers(
        self, scheme: Scheme, points: FloatArray, selected_indices: list[int]
    ) -> list[Layer]:
        """Return the entries of this kind, and highlight the chain or `selected_indices`."""
        position_mask = ~np.isnan(points[:, 0])

        def build_lines(ends: list[tuple[int, ...]], color: str, width: float) -> Lines:
            complete_lines = np.array(
                [line for line in ends if position_mask[list(line)].all()], int
            )
            return Lines(points[complete_lines.reshape(-1, 2)], color, width)

        def build_points(indices: list[int], color: str, size: float) -> Points:
            return Points(
                points[[index for index in indices if position_mask[index]]], color, size=size
            )

        curve_semilandmarks = [index for curve in scheme.curves for index in curve[1:-1]]
        existing: dict[str, Layer] = {
            "pairs": build_lines(list(scheme.pairs or ()), GREEN, 2),
            "curves": build_points(curve_semilandmarks, ORANGE, 1.1),
            "surface_points": build_points(list(scheme.surface_points), ORANGE, 1.1),
            "wireframe": build_lines(list(scheme.wireframe), GREY, 2),
        }
        highlighted = self.chain or selected_indices
        return [
            existing[self.kind],
            build_points(highlighted, YELLOW, 1.3),
            build_lines(list(pairwise(highlighted)), ORANGE, 3),
        ]
