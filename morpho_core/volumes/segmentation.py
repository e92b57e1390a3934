"""From a volume and thresholds to the surfaces of its specimens. The preview runs this too."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from morpho_core.io.volumes.volume import Volume
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import Progress

from .classification import SlabClassifier
from .components import NO_COMPONENT, SurfaceComponents
from .isosurface import GridSurface, VertexKind, contour_volume
from .settings import DROPPED_PART, ExtractionSettings
from .thresholds import Thresholds

MAX_SPECIMENS = 1_000
_TISSUES = ("enamel", "dentine")
_VERTEX_BATCH_SIZE = 1 << 20
_SMOOTHING_STEPS_PER_VOXEL, _MAX_SMOOTHING_STEPS = 8, 64


@dataclass(frozen=True, eq=False)
class Segment:
    """One extracted surface.

    Attributes
    ----------
    specimen_number
        The seeds' part, or the position in the tray from 1, or `None` for an undivided volume.
    tissue
        "enamel", "dentine", "endocast" or "".
    enclosed_volume
        In cubic units of the mesh.
    constructed_fraction
        The fraction of the vertices that are on cuts and caps, and not at a threshold.
    touches_border
        Whether the surface is closed flat at the edge of the volume.
    adjacent_cavity_fraction
        For an endocast, the relative volume of the largest excluded cavity that opens into it.
    """

    mesh: Mesh
    specimen_number: int | None
    tissue: str
    enclosed_volume: float
    constructed_fraction: float
    touches_border: bool
    adjacent_cavity_fraction: float = 0.0


@dataclass(frozen=True, eq=False)
class VolumeSegmentation:
    """`omitted_count` counts the pieces left out, other than specks. `cell_size` is 0 if unused."""

    segments: list[Segment]
    omitted_count: int
    cell_size: float


def segment_volume(
    volume: Volume, settings: ExtractionSettings, thresholds: Thresholds, progress: Progress
) -> VolumeSegmentation:
    """Extract the surfaces of `volume`, which is already cropped and binned."""
    seed_parts, seed_indices = _locate_seeds(volume, settings)
    needs_grid = len(set(seed_parts)) > 1 or settings.surface in ("outer", "endocast")
    grid_fraction = 0.4 * needs_grid
    classifier = SlabClassifier(
        volume,
        settings,
        thresholds,
        (seed_parts, seed_indices),
        progress.create_subrange(0, grid_fraction),
    )
    contour_progress = progress.create_subrange(grid_fraction, 0.85)
    surfaces = contour_volume(volume, classifier, classifier.halo, contour_progress)
    min_volume = settings.min_piece_voxels / volume.index_step.prod()
    cell_voxels = int(classifier.grid.steps.max()) if classifier.grid else 1
    segments, omitted_count = [], 0
    for part in classifier.part_numbers:
        progress(0.9, "Selecting pieces")
        whole = SurfaceComponents(surfaces.pop(0))
        is_own_seed = seed_parts == (part or seed_parts)
        numbers = _assign_specimens(
            volume, whole, settings, seed_parts[is_own_seed], seed_indices[is_own_seed]
        )
        is_large = np.abs(whole.volumes) >= min_volume
        omitted_count += int((whole.is_solid & is_large & (numbers == 0)).sum())
        name = "endocast" if settings.surface == "endocast" else ""
        objects = [(name, whole, numbers * is_large)]
        if settings.surface == "tissues":
            objects = []
            for tissue in _TISSUES:
                components = SurfaceComponents(surfaces.pop(0))
                tissue_numbers = numbers[whole.find_enclosing_solids(components)]
                tissue_numbers *= np.abs(components.volumes) >= min_volume
                objects.append((tissue, components, tissue_numbers))
        is_numbered = len(classifier.part_numbers) > 1 or numbers.max(initial=0) > 1
        for number in range(1, numbers.max(initial=0) + 1):
            for tissue, components, component_numbers in objects:
                progress.check_cancelled()
                if (component_mask := component_numbers == number).any():
                    surface = components.select_components(component_mask)
                    specimen_number = (part or number) if is_numbered else None
                    segments.append(
                        _create_segment(volume, surface, specimen_number, tissue, cell_voxels)
                    )
    if not segments:
        raise MorphoError(_describe_empty_result(thresholds.specimen, seed_parts))
    if fraction := classifier.adjacent_cavity_fraction:
        segments = [replace(segment, adjacent_cavity_fraction=fraction) for segment in segments]
    cell_size = float(classifier.grid.spacing.max()) if classifier.grid and cell_voxels > 1 else 0.0
    return VolumeSegmentation(segments, omitted_count, cell_size)


def _locate_seeds(volume: Volume, settings: ExtractionSettings) -> tuple[IntArray, FloatArray]:
    """Return the parts and the indices in `volume` of the seeds that are within it."""
    parts, source_indices = settings.get_seeds()
    indices = volume.from_source_indices(source_indices)
    is_within = ((indices > -1) & (indices < volume.shape)).all(axis=1)
    return parts[is_within], np.clip(indices[is_within], 0, np.subtract(volume.shape, 1))


def _assign_specimens(
    volume: Volume,
    components: SurfaceComponents,
    settings: ExtractionSettings,
    seed_parts: IntArray,
    seed_indices: FloatArray,
) -> IntArray:
    """Return each component's specimen number from 1, or 0 to leave it out."""
    is_root = components.roots == np.arange(len(components))
    # A filled surface has no component within another.
    is_allowed: BoolArray = is_root | (settings.surface not in ("outer", "endocast"))
    if settings.surface != "endocast" and len(seed_parts):
        seeded_solids = components.find_solids_at(seed_indices)
        is_seeded: BoolArray = np.isin(
            components.solids, seeded_solids[seeded_solids != NO_COMPONENT]
        )
        if (seed_parts != DROPPED_PART).any():
            return (is_seeded & is_allowed).astype(int)
        is_allowed &= ~is_seeded
    sizes = np.where(is_root & is_allowed, components.volumes, 0)
    if (settings.surface != "endocast" and settings.pieces == "all") or not sizes.any():
        return is_allowed.astype(int)
    specimen_roots = np.array([sizes.argmax()])
    if settings.surface != "endocast" and settings.pieces == "split":
        specimen_roots = np.flatnonzero(sizes >= settings.min_specimen_percent / 100 * sizes.max())
        if len(specimen_roots) > MAX_SPECIMENS:
            raise MorphoError(
                f"The volume holds {len(specimen_roots):,} pieces; the limit is {MAX_SPECIMENS:,}. "
                "Raise the threshold above the noise, or the size of the smallest specimen."
            )
        centers = components.compute_centers()[specimen_roots] * volume.spacing
        diameter = np.median(sizes[specimen_roots] * volume.spacing.prod()) ** (1 / 3)
        specimen_roots = specimen_roots[_sort_in_reading_order(centers, float(diameter) / 2)]
    numbers = np.zeros(len(components), int)
    numbers[specimen_roots] = np.arange(1, len(specimen_roots) + 1)
    return np.where(is_allowed, numbers[components.roots], 0)


def _sort_in_reading_order(centers: FloatArray, tolerance: float) -> IntArray:
    """Return the order by layer, row and column. A gap above `tolerance` starts a layer or row."""
    ranks = []
    for coordinates in centers.T[:2]:
        order = np.argsort(coordinates)
        rank = np.empty(len(order), int)
        rank[order] = np.append(0, np.cumsum(np.diff(coordinates[order]) > tolerance))
        ranks.append(rank)
    return np.lexsort([centers[:, 2], *ranks[::-1]])


def _create_segment(
    volume: Volume, surface: GridSurface, specimen_number: int | None, tissue: str, cell_voxels: int
) -> Segment:
    from .kernels import sum_determinants

    positions = np.empty(surface.vertices.shape)
    for start in range(0, len(positions), _VERTEX_BATCH_SIZE):
        batch = slice(start, start + _VERTEX_BATCH_SIZE)
        positions[batch] = volume.to_positions(surface.vertices[batch])
    is_constructed = surface.kinds == VertexKind.CONSTRUCTED
    if is_constructed.any():
        _smooth_vertices(
            positions, surface.faces, is_constructed, cell_voxels, max(volume.voxel_size)
        )
    faces = surface.faces if volume.slice_offsets[-1] > 0 else surface.faces[:, ::-1].copy()
    enclosed_volume = sum_determinants(positions, faces) / 6
    # `Mesh` copies an array that is writeable.
    positions.flags.writeable = faces.flags.writeable = False
    return Segment(
        Mesh(positions, faces, unit=volume.unit, frame=volume.frame),
        specimen_number,
        tissue,
        enclosed_volume,
        float(is_constructed.mean()),
        bool((surface.kinds == VertexKind.BORDER).any()),
    )


def _smooth_vertices(
    positions: FloatArray,
    faces: IntArray,
    vertex_mask: BoolArray,
    cell_voxels: int,
    voxel_size: float,
) -> None:
    """Smooth in place the steps of cuts and caps. No coordinate moves over half a cell."""
    faces = faces[vertex_mask[faces].any(axis=1)]
    indices, local_faces = np.unique(faces, return_inverse=True)
    # On a closed surface, each neighbor follows a vertex in exactly one face.
    starts, ends = local_faces.ravel(), np.roll(local_faces, -1, axis=1).ravel()
    weights = 1 / np.bincount(starts)[starts]
    averaging = sparse.csr_array((weights, (starts, ends)), shape=(len(indices),) * 2)
    original = smoothed = positions[indices]
    max_offsets = cell_voxels * voxel_size / 2 * vertex_mask[indices, None]
    for _ in range(min(_SMOOTHING_STEPS_PER_VOXEL * cell_voxels, _MAX_SMOOTHING_STEPS)):
        offsets = 0.3 * smoothed + 0.7 * (averaging @ smoothed) - original
        smoothed = original + np.clip(offsets, -max_offsets, max_offsets)
    positions[indices] = smoothed


def _describe_empty_result(threshold: float, seed_parts: IntArray) -> str:
    if len(seed_parts) == 0:
        return f"Nothing larger than a speck reaches the threshold, {threshold:g}. Lower it."
    if (seed_parts == DROPPED_PART).all():
        return "Everything is connected to the seeds to remove. Paint seeds on what to keep, too."
    return f"No seed to keep is on a grey value above the threshold, {threshold:g}."
