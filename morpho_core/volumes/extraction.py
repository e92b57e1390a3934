"""Surfaces, specimens and endocasts from a CT volume."""

import math
from dataclasses import dataclass, replace
from typing import Any

from morpho_core.io.volumes.volume import Volume
from morpho_core.model.errors import MorphoError
from morpho_core.model.mesh import Mesh
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample

from .description import ExtractionRecord
from .isosurface import MAX_FACES, raise_face_limit_error
from .resampling import bin_volume, crop_volume
from .segmentation import Segment, segment_volume
from .settings import ExtractionSettings
from .thresholds import GreyProfiles, Thresholds

DEFAULT_NAME = "CT scan"
# Automatic binning keeps the estimated face count below this.
_MAX_AUTOMATIC_FACES = 40_000_000


@dataclass(frozen=True, eq=False)
class Endocast:
    """The cast of a braincase.

    Attributes
    ----------
    mesh : Mesh
        Its closed surface.
    volume : float
        The endocranial volume, in mm³.
    capped_fraction : float
        The fraction of the surface's vertices that span openings, where no bone bounds it.
    """

    mesh: Mesh
    volume: float
    capped_fraction: float


def extract_surface(
    volume: Volume,
    threshold: float | None = None,
    *,
    name: str = DEFAULT_NAME,
    progress: Progress = SILENT,
    **settings: Any,
) -> Mesh:
    """Extract the closed sub-voxel surface of a CT volume, working in slabs.

    Parameters
    ----------
    volume : Volume
        From `read_volume`.
    threshold : float, optional
        The grey value of the surface. By default, that of `suggest_threshold`.
    name : str, default "CT scan"
        The mesh's name. File names are never used, because they may identify a patient.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.
    **settings
        The fields of `ExtractionSettings`, such as ``surface="outer"`` or ``pieces="largest"``.

    Returns
    -------
    Mesh
        In the volume's unit and frame. Its `notes` record the source and the settings.

    Raises
    ------
    MorphoError
        If there is no surface, or the settings give several: use `extract_specimens` for those.

    References
    ----------
    Schroeder W, Maynard R, Geveci B (2015). Flying edges: a high-performance scalable
    isocontouring algorithm. IEEE Symposium on Large Data Analysis and Visualization, 33-40.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.extract_surface(mc.simulated_ct("teeth"), pieces="largest").unit
    'mm'
    """
    parsed = ExtractionSettings.from_values(threshold=threshold, **settings)
    segments = extract_segments(volume, parsed, name, progress)
    if len(segments) > 1:
        raise MorphoError(f"These settings give {len(segments)} surfaces. Use extract_specimens.")
    return segments[0].mesh


def extract_specimens(
    volume: Volume,
    threshold: float | None = None,
    *,
    name: str = DEFAULT_NAME,
    progress: Progress = SILENT,
    **settings: Any,
) -> Sample:
    """Extract several surfaces: the teeth of a tray, seeded parts, or enamel and dentine.

    Parameters
    ----------
    volume : Volume
        From `read_volume`.
    threshold : float, optional
        The grey value of the surface. By default, that of `suggest_threshold`.
    name : str, default "CT scan"
        The start of each specimen's name. Its number and tissue follow.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.
    **settings
        The fields of `ExtractionSettings`, such as ``pieces="split"`` or ``surface="tissues"``.

    Returns
    -------
    Sample
        One specimen for each surface, with its enclosed volume in a column.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.extract_specimens(mc.simulated_ct("teeth"), name="Tooth", pieces="split").names[:2]
    ('Tooth 1', 'Tooth 2')
    """
    parsed = ExtractionSettings.from_values(threshold=threshold, **settings)
    return build_sample(extract_segments(volume, parsed, name, progress))


def extract_endocast(
    volume: Volume,
    threshold: float | None = None,
    *,
    name: str = DEFAULT_NAME,
    progress: Progress = SILENT,
    **settings: Any,
) -> Endocast:
    """Extract the largest cavity of a cranium, with each opening capped at its narrowest.

    Parameters
    ----------
    volume : Volume
        From `read_volume`.
    threshold : float, optional
        The lowest grey value of bone. By default, that of `suggest_threshold`.
    name : str, default "CT scan"
        The start of the mesh's name.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.
    **settings
        The fields of `ExtractionSettings` other than `surface`, such as `seeds` to remove matrix.

    Returns
    -------
    Endocast
        The surface and its volume.
    """
    parsed = ExtractionSettings.from_values(threshold=threshold, surface="endocast", **settings)
    (segment,) = extract_segments(volume, parsed, name, progress)
    return Endocast(segment.mesh, segment.enclosed_volume, segment.constructed_fraction)


def extract_segments(
    volume: Volume, requested: ExtractionSettings, name: str, progress: Progress
) -> list[Segment]:
    """Return the segments of `volume`, with names and with notes on their source and settings."""
    if not volume.has_voxel_size:
        raise MorphoError("The volume has no voxel size. Give the voxel size, in mm.")
    _check_seeds(volume, requested)
    cropped = crop_volume(volume, requested.get_crop_box())
    profiles = GreyProfiles.from_volume(cropped, progress.create_subrange(0, 0.02))
    settings, thresholds = resolve_settings(requested, profiles)
    assert settings.binning is not None
    # Binning reduces noise faster than this estimate assumes, so it refuses only without binning.
    if settings.binning == 1 and profiles.estimate_face_count(thresholds.specimen) > 2 * MAX_FACES:
        raise_face_limit_error()
    binned = bin_volume(cropped, settings.binning)
    segmentation = segment_volume(binned, settings, thresholds, progress.create_subrange(0.02, 1))
    checksum = (profiles if cropped is volume else GreyProfiles.from_volume(volume)).checksum
    record = ExtractionRecord(volume, checksum, requested, settings, segmentation)
    return [
        replace(
            segment,
            mesh=replace(
                segment.mesh,
                name=format_segment_name(name, segment),
                notes=record.list_notes(segment),
            ),
        )
        for segment in segmentation.segments
    ]


def _check_seeds(volume: Volume, settings: ExtractionSettings) -> None:
    for indices in settings.get_seeds()[1]:
        if (indices < 0).any() or (indices >= volume.shape).any():
            raise MorphoError(
                f"The seed at x, y, z = {indices[::-1].tolist()} is outside the "
                f"{volume.describe_grid()}."
            )


def resolve_settings(
    requested: ExtractionSettings, profiles: GreyProfiles
) -> tuple[ExtractionSettings, Thresholds]:
    """Return the settings with each automatic value filled in, and their thresholds."""
    threshold = profiles.suggest_threshold() if requested.threshold is None else requested.threshold
    thresholds, enamel_threshold = Thresholds(threshold), requested.enamel_threshold
    if requested.surface == "tissues":
        if enamel_threshold is None:
            enamel_threshold = profiles.suggest_enamel_threshold(threshold)
        thresholds = profiles.build_tissue_thresholds(threshold, enamel_threshold)
    # The enamel, the dentine and the whole tooth are each contoured.
    face_count = profiles.estimate_face_count(threshold) * (
        3 if requested.surface == "tissues" else 1
    )
    binning = requested.binning or max(math.ceil(math.sqrt(face_count / _MAX_AUTOMATIC_FACES)), 1)
    values = {"threshold": threshold, "enamel_threshold": enamel_threshold, "binning": binning}
    return requested.model_copy(update=values), thresholds


def format_segment_name(name: str, segment: Segment) -> str:
    return " ".join(filter(None, [name, str(segment.specimen_number or ""), segment.tissue]))


def build_sample(segments: list[Segment]) -> Sample:
    """Return the sample of named `segments`. The tissues of one tooth are one individual."""
    meshes = tuple(segment.mesh for segment in segments)
    unit, frame = meshes[0].unit, meshes[0].frame
    title = f"Extracted volume ({'mm³' if unit else 'voxels'})"
    columns = {title: tuple(f"{segment.enclosed_volume:.7g}" for segment in segments)}
    if segments[0].tissue in ("", "endocast"):
        return Sample(meshes=meshes, columns=columns, unit=unit, frame=frame)
    columns["Tissue"] = tuple(segment.tissue for segment in segments)
    columns["Tooth"] = tuple(
        segment.mesh.name.removesuffix(segment.tissue).strip() for segment in segments
    )
    return Sample(
        meshes=meshes,
        columns=columns,
        unit=unit,
        frame=frame,
        group_by="Tissue",
        individual_by="Tooth",
    )
