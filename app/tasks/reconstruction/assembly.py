"""Assemble the fragments of one specimen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import morpho_core as mc
from morpho_core.assembly.assembling import assemble_sample
from morpho_core.assembly.editing import MAX_PIECES, set_aside
from morpho_core.assembly.result import Assembly
from morpho_core.assembly.settings import AssemblySettings
from morpho_core.model.progress import Progress
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample

from ...scenes.assembly import build_assembly_scene
from ...scenes.scene import View
from ..base import AddSample, Chart, Export, Inputs, Task, TaskInput


def _score_fragments(sample: Sample, chosen: Inputs) -> float:
    if not len(sample) or not all(sample.meshes):
        return 0
    return 2 if 1 < len(sample) <= MAX_PIECES and not sample.observed_mask.all(1).any() else 1


def _score_landmarks(specimen: Sample, chosen: Inputs) -> float:
    """Only landmarks that lie on the pieces are a default, the closest first."""
    from morpho_core.assembly.recognition import score_landmarks_on_pieces

    if not specimen.landmark_count or specimen.dimensions != 3:
        return 0
    fragments = chosen.get("fragments")
    if not fragments or fragments.landmark_count or len(fragments) > MAX_PIECES:
        return 1
    closeness = score_landmarks_on_pieces(specimen, fragments)
    return 2 + closeness if closeness else 1


def _score_reference(sample: Sample, chosen: Inputs) -> float:
    """Only a sample with the pieces' own landmarks is surely of the same bone, and a default."""
    fragments = chosen.get("fragments")
    if not fragments or set(sample.names) & set(fragments.names):
        return 0
    landmark_count = (chosen.get("landmarks") or fragments).landmark_count
    if landmark_count and sample.coordinates.shape[1:] == (landmark_count, 3):
        # The sample that the pieces' landmarks came from holds the broken specimen itself.
        is_source = (landmarks := chosen.get("landmarks")) and landmarks.names[0] in sample.names
        return 2 if len(sample) > 1 and not (is_source or chosen.get("model")) else 1
    return sample.has_meshes


class AssembleFragments(Task[AssemblySettings, Assembly]):
    title = "Assemble fragments"
    help = "Put the pieces of one specimen together: by their breaks, by anatomy or by hand."
    job = "reconstruct"
    inputs = (
        TaskInput(
            "fragments",
            "Pieces",
            "A scan of each piece, all in one unit, in any pose.",
            requirement="scans of the pieces. Drop them on the window together",
            score_candidate=_score_fragments,
            uses=frozenset({"landmarks", "meshes", "pairs"}),
        ),
        TaskInput(
            "landmarks",
            "Landmarks",
            "One specimen with the landmarks of all pieces as they lie. Leave it empty if each "
            "piece has its own.",
            requirement="the landmarks of the pieces",
            score_candidate=_score_landmarks,
            uses=frozenset({"landmarks", "pairs"}),
            one_specimen=True,
            optional=True,
            min_default_score=2,
        ),
        TaskInput(
            "model",
            "Shape model",
            "A shape model of the whole bone, which places even pieces that do not touch.",
            requirement="a shape model",
            source_task="shape_model",
            optional=True,
        ),
        TaskInput(
            "reference",
            "Reference",
            "Used instead of a shape model: one whole scan or several, or a sample with the "
            "pieces' landmarks.",
            requirement="a reference scan, or a sample with the pieces' landmarks",
            score_candidate=_score_reference,
            uses=frozenset({"landmarks", "meshes", "groups", "pairs"}),
            optional=True,
            min_default_score=2,
        ),
    )
    settings = AssemblySettings
    page = "fragments"
    opens_in_3d = True

    def run(self, inputs: Inputs, settings: AssemblySettings, progress: Progress) -> Assembly:
        reference = inputs["reference"] or inputs["model"]
        fragments, landmarks = inputs["fragments"], inputs["landmarks"]
        assembly = assemble_sample(fragments, reference, landmarks, settings, progress)
        if not assembly.placed_mask.all():
            assembly = set_aside(assembly, np.flatnonzero(~assembly.placed_mask).tolist())
        return replace(assembly, inputs=get_fingerprints(**inputs))

    def create_example(self) -> Mapping[str, Sample]:
        return {"Simulated skullcap": mc.simulate_broken_vault()}

    def get_advice(self, inputs: Inputs, settings: AssemblySettings) -> str:
        advice = "Your scans stay as they are. You can move any piece afterwards."
        if settings.method == "auto" and not (inputs.get("reference") or inputs.get("model")):
            return (
                "Without a reference, only pieces that touch are placed. For others, add a whole "
                f"scan, or a sample with the pieces' landmarks. {advice}"
            )
        return advice

    def get_label(self, result: Assembly) -> str:
        return "Assembly"

    def list_charts(self, result: Assembly, focus: str) -> Sequence[Chart]:
        from morpho_core.figures.reconstruction.assembly import plot_assembly

        return [Chart("Errors and gaps", partial(plot_assembly, result), result.tabulate_pieces)]

    def list_specimens(self, result: Assembly) -> Sequence[str]:
        return result.names

    def list_views(self, result: Assembly, focus: str) -> Sequence[View]:
        return [
            View("Pieces", lambda _: build_assembly_scene(result, focus, show_gaps=False)),
            View("Gaps and overlap", lambda _: build_assembly_scene(result, focus, show_gaps=True)),
        ]

    def list_exports(self, result: Assembly) -> Sequence[Export]:
        exports = [
            Export("Assembled surface", mc.MESH_FORMATS, partial(_write_surface, result, False)),
            Export("Placed pieces", {"": "Folder"}, partial(_write_pieces, result)),
        ]
        if any(piece.is_mirrored and piece.is_placed for piece in result.pieces):
            write = partial(_write_surface, result, True)
            exports.append(Export("Surface with mirrored copies", mc.MESH_FORMATS, write))
        return exports

    def list_follow_ups(self, result: Assembly, focus: str) -> Sequence[AddSample]:
        return [AddSample("Use as one specimen", "Assembled", result.build_specimen)]


def _write_surface(result: Assembly, include_mirrored: bool, path: Path) -> None:
    mc.write_mesh(result.join_pieces(include_mirrored), path)


def _write_pieces(result: Assembly, path: Path) -> None:
    pieces = [piece for piece in result.pieces if piece.is_placed]
    names = tuple(piece.name for piece in pieces)
    meshes = tuple(piece.posed_mesh for piece in pieces)
    mc.write_meshes(Sample(names=names, meshes=meshes, unit=result.unit, frame=result.frame), path)
