"""The scene and the summary of a preview. Both are built on a worker."""

from collections.abc import Sequence

import numpy as np

from morpho_core.figures.common.colors import BONE, PURPLE
from morpho_core.model.errors import format_count
from morpho_core.volumes.description import describe_caveats, format_enclosed_volume
from morpho_core.volumes.segmentation import Segment

from ...scenes.scene import Labels, Layer, Scene, Surface
from .slice_view import get_part_color

_TISSUE_COLORS = {"enamel": "#F4F6FA", "dentine": "#D9B36C", "endocast": PURPLE}


def build_preview_scene(segments: Sequence[Segment], subject: str) -> Scene:
    layers: list[Layer] = []
    centers: dict[int, object] = {}
    for segment in segments:
        number, mesh = segment.specimen_number, segment.mesh
        color = _TISSUE_COLORS.get(segment.tissue, get_part_color(number) if number else BONE)
        layers.append(Surface(mesh.vertices, mesh.faces, color))
        if number:
            centers.setdefault(number, mesh.vertices.mean(axis=0))
    if centers:
        layers.append(Labels(np.array([*centers.values()]), [*map(str, centers)]))
    return Scene(layers, subject=subject, unit="mm")


def summarize_segments(segments: Sequence[Segment], is_subsampled: bool) -> str:
    total = format_enclosed_volume(sum(segment.enclosed_volume for segment in segments))
    approximation = "about " * is_subsampled
    sentences = [f"{format_count(len(segments), 'surface')}, enclosing {approximation}{total}."]
    if segments[0].tissue == "endocast":
        sentences = [f"The endocranial volume is {approximation}{total}."]
    sentences += dict.fromkeys(text for segment in segments for text in describe_caveats(segment))
    if is_subsampled:
        sentences.append("The preview skips voxels; the result does not.")
    return " ".join(sentences)
