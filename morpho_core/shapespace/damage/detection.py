"""Finding one scan's missing, broken and extra regions, against oriented references."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.spatial import cKDTree

from morpho_core.landmarks.procrustes import SimilarityTransform
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.mesh import Mesh
from morpho_core.model.stored import Stored
from morpho_core.model.versioning import stored_as
from morpho_core.registration.pairwise.partial import PartialOperand
from morpho_core.registration.pairwise.sampled_surface import SampledSurface, sample_clean_mesh
from morpho_core.surfaces.geometry.mesh_geometry import (
    compute_face_areas,
    compute_face_centers,
    extract_submesh,
)

from .evidence import Evidence, ForeignSurface, estimate_missing_fraction, is_incomplete
from .marks import DamageMark, find_marked_faces
from .patching import attach_patch, build_patch
from .placement import Reference, ReferenceFit, find_closest_fits, fit_reference, search_pose

ORIGINAL, BROKEN, EXTRA = range(3)
_MAX_REMOVAL_ROUNDS = 4
# A scan of which more seems foreign is another kind of object, and is not carved to fit.
_MAX_FOREIGN_FRACTION = 0.4
_MIN_UNMARKED_FRACTION = 0.1
# A crown without a hole that lacks less than this is within the variation of cropping by hand.
_MIN_EDGE_LOSS = 0.06
# A shallow gap along the cervix may be a low crown. Among few scans it must be this large, unless
# one of them fits closely: within the first cost, or among very few within the second.
_MIN_LOW_CROWN_LOSS = 0.14
_MAX_SHALLOW_DEPTH = 0.15
_FEW_SCANS, _MAX_SIMILAR_COST = 20, 0.022
_VERY_FEW_SCANS, _MAX_IDENTICAL_COST = 7, 0.014
# The donor of the patch must have this much of what the scan lacks.
_MIN_DONOR_COVERAGE = 0.8

_DETECTION_PROCEDURE = (
    "Damage was sought by this program's own method. Each scan was fitted one way onto similar "
    "specimens, so that absent parts cost nothing. What they had beyond its edges counted as "
    "missing; a flat face that none had, or surface well inside all of them, as broken; and "
    "surface well outside or beyond all of them as extra."
)


@dataclass(frozen=True, eq=False)
class ScanDamage(Stored):
    """`face_labels` has `ORIGINAL`, `BROKEN` or `EXTRA` for each face of the cleaned `scan`.

    `donor` names the reference that gave the patch. `is_marked` is true if the user corrected it.
    """

    scan: Annotated[Mesh, stored_as("scan")]
    face_labels: Annotated[IntArray, stored_as("face_labels")]
    donor: Annotated[str, stored_as("donor")]
    is_marked: Annotated[bool, stored_as("is_marked")]

    def compute_fraction(self, label: int) -> float:
        """Return the fraction of the scan's area that has `label`."""
        return float(np.average(self.face_labels == label, weights=compute_face_areas(self.scan)))


@dataclass(frozen=True)
class Inspection:
    """The outcome of `inspect_scan`. If there is `damage`, `shape` has a patch.

    Its normalised `points @ rotation` lie in the common frame. `margin` is the log ratio of the
    squared cost of the next best pose to that of this one.
    """

    shape: SampledSurface
    rotation: FloatArray
    margin: float
    damage: ScanDamage | None


def describe_damage(damage: Mapping[str, ScanDamage]) -> str:
    """Return the methods text of the detection, given its findings by specimen."""
    if not damage:
        return (
            "Each scan was fitted one way onto similar specimens to look for damage, and none of "
            "those analysed was treated as damaged."
        )
    sentences = [
        _DETECTION_PROCEDURE,
        f"Damage was found on {format_count(len(damage), 'scan')} ({format_list(damage, 10)}).",
    ]
    if marked_names := [name for name, item in damage.items() if item.is_marked]:
        sentences.append(f"Its extent was corrected by hand on {format_list(marked_names, 10)}.")
    sentences.append(
        "Broken and extra surface was removed. Each gap was filled provisionally from the specimen "
        "that fitted best, to set the scan's size and centre and to guide its maps; measurements "
        "leave out that patch, and what corresponds to it on the other specimens."
    )
    return " ".join(sentences)


def inspect_scan(
    shape: SampledSurface,
    references: Sequence[Reference],
    marks: Sequence[DamageMark] = (),
    rotation: FloatArray | None = None,
    allow_reflection: bool = True,
    other_count: int = 0,
) -> Inspection:
    """Find the pose of `shape`, unless its `rotation` is given, and then its damage.

    `other_count` is the size of the collection from which `references` were chosen.
    """
    other_count = other_count or len(references)
    marked_mask, protected_mask = find_marked_faces(shape.mesh, marks)
    labels = np.where(marked_mask, BROKEN, ORIGINAL).astype(np.uint8)
    areas, centers = compute_face_areas(shape.mesh), compute_face_centers(shape.mesh)
    if np.average(~marked_mask, weights=areas) < _MIN_UNMARKED_FRACTION:
        raise MorphoError(
            f"Over {1 - _MIN_UNMARKED_FRACTION:.0%} of {shape.mesh.name or 'a scan'} is marked as "
            "damaged, which leaves too little to compare. Leave the specimen out."
        )
    fragment = PartialOperand(_retain_faces(shape, ~marked_mask))
    if rotation is None:
        pose, margin = search_pose(fragment, references, allow_reflection)
    else:
        pose, margin = SimilarityTransform(rotation, 1.0, np.zeros(3)), np.inf
    fits = find_closest_fits(fragment, references, pose)
    evidence = [Evidence.from_fit(item.fit) for item in fits]

    for _ in range(_MAX_REMOVAL_ROUNDS):
        foreign = ForeignSurface(fragment, evidence, other_count)
        removed_points = centers[(labels != ORIGINAL) & ~marked_mask]
        if not foreign.is_present and not len(removed_points):
            break
        updated = labels.copy()
        updated[labels == ORIGINAL] = np.select(
            foreign.find_faces(removed_points), [BROKEN, EXTRA], ORIGINAL
        )
        updated[protected_mask] = ORIGINAL
        foreign_fraction = np.average((updated != ORIGINAL) & ~marked_mask, weights=areas)
        if np.array_equal(updated, labels) or foreign_fraction > _MAX_FOREIGN_FRACTION:
            break
        labels, fragment = updated, PartialOperand(_retain_faces(shape, updated == ORIGINAL))
        fits = [_refit_remainder(fragment, item) for item in fits]
        evidence = [Evidence.from_fit(item.fit) for item in fits]

    min_coverage = _MIN_DONOR_COVERAGE * estimate_missing_fraction(evidence)
    entries = zip(fits, evidence, strict=True)
    donor = min(
        (item for item, fit_evidence in entries if fit_evidence.missing_fraction >= min_coverage),
        key=lambda item: item.cost,
    )
    intact = Inspection(shape, donor.pose.rotation, 2 * margin, None)
    if not labels.any() and not is_incomplete(evidence, len(references)):
        return intact
    patch = build_patch(donor.fit, centers[labels != ORIGINAL])
    patch = extract_submesh(patch, ~find_marked_faces(patch, marks)[1])[0]
    patch_area = compute_face_areas(patch).sum()
    min_loss = 0.0
    if shape.topology == "disc" and not marks:
        min_loss = _get_min_edge_loss(shape, patch, donor.cost, other_count)
    if not labels.any() and patch_area <= min_loss * (patch_area + areas.sum()):
        return intact
    damage = ScanDamage(shape.mesh, labels, donor.reference.name, bool(marks))
    return replace(intact, shape=attach_patch(fragment.shape, patch), damage=damage)


def _get_min_edge_loss(shape: SampledSurface, patch: Mesh, cost: float, other_count: int) -> float:
    """Return the least fraction of a crown for which `patch` counts as damage."""
    max_cost = _MAX_IDENTICAL_COST if other_count < _VERY_FEW_SCANS else _MAX_SIMILAR_COST
    if other_count >= _FEW_SCANS or cost <= max_cost:
        return _MIN_EDGE_LOSS
    depth = cKDTree(shape.mesh.vertices).query(patch.vertices)[0].max(initial=0) / shape.size
    return _MIN_LOW_CROWN_LOSS if depth < _MAX_SHALLOW_DEPTH else _MIN_EDGE_LOSS


def _retain_faces(shape: SampledSurface, face_mask: BoolArray) -> SampledSurface:
    if face_mask.all():
        return shape
    mesh = extract_submesh(shape.mesh, face_mask)[0]
    return sample_clean_mesh(mesh, shape.topology, shape.repairs)


def _refit_remainder(remainder: PartialOperand, previous: ReferenceFit) -> ReferenceFit:
    """Fit part of a scan, starting from the `previous` fit of more of it."""
    old_shape, new_shape, pose = previous.fit.fragment.shape, remainder.shape, previous.pose
    scale = pose.scale * new_shape.size / old_shape.size
    translation = pose(old_shape.normalize_points(new_shape.center))
    start = SimilarityTransform(pose.rotation, scale, translation)
    return fit_reference(remainder, previous.reference, start)
