"""The masks to contour in each slab, from the thresholds, the seeds and the cavities."""

from dataclasses import dataclass

import numpy as np

from morpho_core.io.volumes.volume import Volume, Voxels
from morpho_core.model.arrays import BoolArray, FloatArray, IntArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import Progress

from .cavities import find_cavity_filling, find_largest_cavity
from .isosurface import SlabMask
from .morphology import close_holes, dilate_mask, get_closing_radii
from .seeds import grow_territories
from .settings import ExtractionSettings
from .thresholds import Thresholds
from .working_grid import WorkingGrid

MAX_HOLE_VOXELS = 16
# The width of the blur between enamel and the background, in voxels of the volume as read.
_TRANSITION_VOXELS = 3


@dataclass(frozen=True, eq=False)
class _PartCells:
    """The cells of one part's territory, and of its cavities. `None` stands for no restriction."""

    territory: BoolArray | None
    cavity: BoolArray | None


class SlabClassifier:
    """Returns one mask for each part or, for teeth, three: the whole, the enamel and the dentine.

    Attributes
    ----------
    part_numbers
        The part of each group of masks, or `[None]` if the volume is not divided by seeds.
    grid
        The working grid, if seeds or cavities need one.
    halo
        The number of adjacent slices on which a slice's masks depend.
    adjacent_cavity_fraction
        As in `Segment`.
    """

    def __init__(
        self,
        volume: Volume,
        settings: ExtractionSettings,
        thresholds: Thresholds,
        seeds: tuple[IntArray, FloatArray],
        progress: Progress,
    ) -> None:
        self._settings, self._thresholds, self._spacing = settings, thresholds, volume.spacing
        self._transition_radii = np.ceil(_TRANSITION_VOXELS / volume.index_step).astype(int)
        self._boundary_values = [thresholds.specimen]
        self.halo = self._compute_halo()
        self.grid: WorkingGrid | None = None
        self.adjacent_cavity_fraction = 0.0
        territories: dict[int | None, BoolArray | None] = {None: None}
        seed_parts, seed_indices = seeds
        is_divided = len(set(seed_parts)) > 1
        if is_divided or settings.surface in ("outer", "endocast"):
            self.grid = WorkingGrid.from_volume(
                volume, thresholds.specimen, progress.create_subrange(0, 0.7)
            )
        if self.grid and is_divided:
            progress(0.7, "Growing the seeds")
            cells = self.grid.to_cell_indices(seed_indices)
            grown = grow_territories(self.grid, thresholds.specimen, seed_parts, cells)
            territories = dict(grown.masks.items())
            if grown.matrix_threshold is not None:
                self._boundary_values.append(grown.matrix_threshold)
        if settings.surface == "endocast" and len(territories) > 1:
            territories = {None: np.any([*territories.values()], axis=0)}  # type: ignore[arg-type]
        self.part_numbers = list(territories)
        self._parts = [
            _PartCells(territory, self._find_cavity(territory))
            for territory in progress.create_subrange(0.8, 1).track_items(territories.values())
        ]

    def _compute_halo(self) -> int:
        settings = self._settings
        halo = 2 * self._transition_radii[0] if settings.surface == "tissues" else 0
        max_hole_size = MAX_HOLE_VOXELS * self._spacing.min()
        if settings.max_hole_size > max_hole_size:
            raise MorphoError(
                f"Holes can be closed up to {MAX_HOLE_VOXELS} voxels, here {max_hole_size:.3g} mm, "
                f"not {settings.max_hole_size:g} mm. Reduce the size, or increase the binning."
            )
        if settings.max_hole_size:
            halo += 2 * get_closing_radii(settings.max_hole_size, self._spacing)[0]
        return int(halo)

    def _find_cavity(self, territory: BoolArray | None) -> BoolArray | None:
        if self.grid is None or self._settings.surface not in ("outer", "endocast"):
            return None
        wall_mask = self.grid.get_wall_mask()
        if territory is not None:
            wall_mask &= territory
        if self._settings.max_hole_size:
            wall_mask = close_holes(wall_mask, self._settings.max_hole_size, self.grid.spacing)
        if self._settings.surface == "outer":
            return find_cavity_filling(self.grid, wall_mask)
        cavity, self.adjacent_cavity_fraction = find_largest_cavity(self.grid, wall_mask)
        return cavity

    def __call__(self, values: Voxels, start: int) -> list[SlabMask]:
        specimen_mask = values >= np.float64(self._thresholds.specimen)
        boundaries = [(value, None) for value in self._boundary_values]
        masks = []
        for part in self._parts:
            mask = specimen_mask
            if self.grid and part.territory is not None:
                mask = mask & self.grid.expand_mask(part.territory, start, values.shape)
            if self._settings.max_hole_size:
                mask = close_holes(mask, self._settings.max_hole_size, self._spacing)
            if self.grid and part.cavity is not None:
                cavity = self.grid.expand_mask(part.cavity, start, values.shape)
                mask = mask | cavity if self._settings.surface == "outer" else cavity & ~mask
            masks.append(SlabMask(mask, boundaries))
            if self._settings.surface == "tissues":
                masks += self._split_tissues(values, mask)
        return masks

    def _split_tissues(self, values: Voxels, tooth: BoolArray) -> list[SlabMask]:
        """Return the enamel and the dentine of `tooth`.

        The blur from enamel to the background passes through the grey values of dentine. Two plain
        thresholds would coat the crown in false dentine, and make the enamel too thin.
        """
        thresholds, radii = self._thresholds, self._transition_radii
        enamel = tooth & (values >= np.float64(thresholds.enamel_dentine))
        intermediate = tooth & ~enamel
        transition = dilate_mask(enamel, radii) & dilate_mask(~tooth, radii)
        dentine = intermediate & ~transition
        # Growth one voxel at a time cannot cross the enamel.
        for step in range(radii.max()):
            dentine = intermediate & dilate_mask(dentine, radii > step)
        enamel |= intermediate & ~dentine & (values >= np.float64(thresholds.enamel_background))
        junction = thresholds.enamel_dentine
        return [
            SlabMask(enamel, [(junction, dentine), (thresholds.enamel_background, None)]),
            SlabMask(dentine, [(thresholds.specimen, None), (junction, None)]),
        ]
