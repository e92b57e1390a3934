"""The base class of results that hold a collection in a common frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated

import numpy as np

from morpho_core.model.arrays import BoolArray, FloatArray
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.result import Result
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Scheme
from morpho_core.model.table import Cell, SelectionKey, Table
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.elastic import KNOT_COUNT
from morpho_core.registration.pairwise.poses import rotate_mesh
from morpho_core.registration.pairwise.sampled_surface import MAX_SAMPLED_VERTICES, SAMPLE_COUNT
from morpho_core.shapespace.damage.detection import describe_damage
from morpho_core.shapespace.damage.marks import MARKS_COLUMN

from .collection import SurfaceCollection
from .orientation import Orientation
from .settings import DamageSettings, OrientationSettings

_MAX_DAMAGED_FRACTION = 0.7

MAPPING_PROCEDURE = (
    "Pairs were mapped by this program's own elastic registration, which deforms both surfaces "
    f"with {KNOT_COUNT} smooth kernels to match {SAMPLE_COUNT:,} points on each in position, "
    "normal and principal curvatures."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class OrientedResult(Result):
    """Public arrays have a row per input specimen, with NaN for one that was set aside."""

    settings: Annotated[OrientationSettings, stored_as("settings")]
    collection: Annotated[SurfaceCollection, stored_as("collection")]
    orientation: Annotated[Orientation, stored_as("orientation")]

    @property
    def names(self) -> tuple[str, ...]:
        return self.collection.input_sample.names

    @property
    def set_aside(self) -> dict[str, str]:
        """The reason for each excluded specimen, by name."""
        return self.collection.exclusion_reasons

    @property
    def transforms(self) -> FloatArray:
        """(n, 4, 4): `transform @ [x, y, z, 1]` is in the common frame, at unit area."""
        shapes, rotations = self.collection.shapes, self.orientation.rotations
        matrices = np.tile(np.eye(4), (len(shapes), 1, 1))
        for matrix, shape, rotation in zip(matrices, shapes, rotations, strict=True):
            matrix[:3, :3] = rotation.T / shape.size
            matrix[:3, 3] = -matrix[:3, :3] @ shape.center
        return self.collection.expand_to_input(matrices)

    @property
    def mirrored(self) -> BoolArray:
        return self.collection.expand_to_input(self.orientation.mirrored.astype(float)) > 0

    @property
    def doubtful(self) -> BoolArray:
        return self.collection.expand_to_input(self.orientation.doubtful.astype(float)) > 0

    @property
    def all_direct(self) -> bool:
        """Whether every pair of usable specimens was compared directly."""
        return len(self.orientation.pairs) == math.comb(len(self.collection), 2)

    @property
    def preserved_fractions(self) -> FloatArray:
        """(n,): each scan's preserved area as a fraction of its estimated whole; 1 if intact."""
        fractions = [shape.preserved_fraction for shape in self.collection.shapes]
        return self.collection.expand_to_input(np.array(fractions))

    def summarize_damage(self) -> str:
        """Return a sentence that names the damaged scans, or "" if there are none."""
        entries = [
            f"{name} ({shape.preserved_fraction:.0%} preserved)"
            for name, shape in zip(self.collection.names, self.collection.shapes, strict=True)
            if shape.is_damaged
        ]
        text = f"Damaged: {format_list(entries, 3)}." if entries else ""
        if len(entries) > _MAX_DAMAGED_FRACTION * len(self.collection):
            text += " With so few intact scans, more damage may have been missed."
        return text

    def get_aligned_mesh(self, index: int, scan: Mesh | None = None) -> Mesh:
        """Return a usable specimen in the common frame: at unit area, or `scan` at its own size."""
        shape, rotation = self.collection.shapes[index], self.orientation.rotations[index]
        mesh = scan or replace(shape.preserved_mesh, unit="")
        mesh = replace(mesh, vertices=(mesh.vertices - shape.center) / (1 if scan else shape.size))
        return rotate_mesh(mesh, rotation, self.collection.names[index])

    def align_points(self, points: FloatArray) -> FloatArray:
        """Move (usable specimens, n, 3) points from each scan's frame to the common frame."""
        centers = np.array([shape.center for shape in self.collection.shapes])
        aligned: FloatArray = (points - centers[:, None]) @ self.orientation.rotations
        return aligned

    def align_scans(self, sample: Sample) -> Sample:
        """Move the usable scans of `sample`, with their landmarks, to the common frame."""
        masked = sample.masked_coordinates
        # Damage marks are positions in the scans' own frames.
        columns = {title: cells for title, cells in sample.columns.items() if title != MARKS_COLUMN}
        meshes = [self.get_aligned_mesh(index, scan) for index, scan in enumerate(sample.meshes)]
        return replace(
            sample,
            coordinates=self.align_points(sample.coordinates),
            masked_coordinates=None if masked is None else self.align_points(masked),
            meshes=tuple(meshes),
            columns={**columns, "Mirrored": self._format_mirrored()},
            frame="",
        )

    def build_aligned_sample(
        self, points: FloatArray, scheme: Scheme, preserved_mask: BoolArray
    ) -> Sample:
        """Return the usable scans with automatically placed `points`, in the common frame.

        Those outside `preserved_mask` lie on a patch, and are marked as estimates.
        """
        sample = replace(
            self.collection.sample,
            coordinates=points,
            scheme=scheme,
            status=np.where(preserved_mask, Status.PLACED, Status.ESTIMATED),
            masked_coordinates=None,
        )
        return self.align_scans(sample)

    def _format_mirrored(self) -> tuple[str, ...]:
        return tuple("yes" if is_mirrored else "no" for is_mirrored in self.orientation.mirrored)

    def tabulate_orientation(self) -> Table:
        sample, shapes = self.collection.sample, self.collection.shapes
        orientation = self.orientation
        states = np.select(
            [orientation.corrected, orientation.doubtful], ["corrected", "doubtful"], "clear"
        )
        columns: dict[str, Sequence[Cell]] = {
            "Specimen": sample.names,
            "Group": sample.groups,
            "Mirrored": self._format_mirrored(),
            "Orientation": states.tolist(),
            "Margin over second best (%)": [
                100 * math.expm1(margin) if math.isfinite(margin) else None
                for margin in orientation.margins
            ],
            "Surface": [shape.topology for shape in shapes],
            "Repairs": [", ".join(shape.repairs) for shape in shapes],
        }
        rows = list(zip(*columns.values(), strict=True))
        return Table("Alignment", list(columns), rows, list(map(SelectionKey, sample.names)))

    def describe_orientation(self) -> str:
        """Return the methods text of the preparation and the alignment."""
        orientation, sample = self.orientation, self.collection.sample
        sentences = [
            f"{format_count(len(sample), 'surface')} were cleaned, centred, scaled to unit area "
            "and sampled at farthest points."
        ]
        if any(scan and len(scan.vertices) > MAX_SAMPLED_VERTICES for scan in sample.meshes):
            sentences.append(
                f"Those of over {MAX_SAMPLED_VERTICES:,} vertices were first decimated."
            )
        if self.set_aside:
            excluded = format_count(len(self.set_aside), "other specimen")
            sentences.append(f"{excluded} could not be used.")
        if not self.all_direct:
            sentences.append(
                f"Only {format_count(len(orientation.pairs), 'pair')} were compared: each specimen "
                f"with its {self.settings.neighbours} nearest neighbours by a shape descriptor, "
                "and along a spanning tree."
            )
        sentences.append(
            "Pairs were aligned rigidly by position, normal and curvature, starting from their "
            "principal axes, and the collection was oriented by a vote of similar pairs along "
            "their minimum spanning tree. This is a modification of Auto3DGM (Boyer et al. 2015), "
            "not the published algorithm."
        )
        if corrected_names := list(compress(sample.names, orientation.corrected)):
            names = format_list(corrected_names, len(corrected_names))
            sentences.append(f"The orientation of {names} was corrected by eye.")
        if not self.settings.mirror:
            sentences.append("Mirroring was not allowed.")
        elif mirrored_count := int(orientation.mirrored.sum()):
            sentences.append(f"Mirroring was applied to {format_count(mirrored_count, 'surface')}.")
        else:
            sentences.append("No surface was mirrored.")
        if isinstance(self.settings, DamageSettings) and self.settings.detect_damage:
            sentences.append(describe_damage(self.collection.damage))
        return " ".join(sentences)
