"""A subsampled copy of a volume in memory, on which settings are tried interactively."""

from dataclasses import dataclass, field, replace

import numpy as np

from morpho_core.io.volumes.volume import Volume, Voxels
from morpho_core.model.arrays import IntArray
from morpho_core.model.progress import Progress

from .extraction import resolve_settings
from .resampling import (
    bin_volume,
    choose_steps,
    crop_volume,
    load_samples,
    sample_volume,
    wrap_samples,
)
from .segmentation import Segment, segment_volume
from .settings import ExtractionSettings
from .thresholds import GreyProfiles
from .working_grid import MAX_GRID_CELLS

_MAX_REFINED_VOXELS = 130_000_000


@dataclass(frozen=True, eq=False)
class VolumePreview:
    """`samples` holds every `steps` voxels of `volume`, and `profiles` those of the whole of it."""

    volume: Volume
    samples: Voxels | None = None
    steps: IntArray = field(default_factory=lambda: np.ones(3, int))
    profiles: GreyProfiles | None = None
    _crop_profiles: dict[tuple[int, ...], GreyProfiles] = field(default_factory=dict)

    def refine_samples(self, progress: Progress) -> VolumePreview:
        """Return a preview with coarse samples or, if this one has those, with finer ones."""
        steps = choose_steps(
            self.volume, MAX_GRID_CELLS if self.samples is None else _MAX_REFINED_VOXELS
        )
        samples = load_samples(self.volume, steps, progress)
        profiles = self.profiles or GreyProfiles.from_volume(self.volume)
        return replace(self, samples=samples, steps=steps, profiles=profiles)

    def sample_profiles(
        self, requested: ExtractionSettings, progress: Progress
    ) -> tuple[GreyProfiles, list[float]]:
        """Return the profiles within the crop, and the thresholds that extraction uses."""
        profiles = self._crop_profiles.get(requested.crop) if requested.crop else self.profiles
        if profiles is None:
            cropped = crop_volume(self.volume, requested.get_crop_box())
            profiles = GreyProfiles.from_volume(cropped, progress)
            self._crop_profiles.clear()
            self._crop_profiles[requested.crop] = profiles
        thresholds = resolve_settings(requested, profiles)[1]
        values = [thresholds.specimen, thresholds.enamel_dentine]
        return profiles, values if requested.surface == "tissues" else values[:1]

    def segment_samples(
        self, requested: ExtractionSettings, profiles: GreyProfiles, progress: Progress
    ) -> tuple[list[Segment], bool]:
        """Return the segments of the samples, and whether those skip voxels."""
        assert self.samples is not None
        settings, thresholds = resolve_settings(requested, profiles)
        volume = crop_volume(
            wrap_samples(self.volume, self.samples, self.steps), settings.get_crop_box()
        )
        if self.steps.max() == 1:
            volume = bin_volume(volume, settings.binning or 1)
        sampled = sample_volume(volume, MAX_GRID_CELLS)
        is_subsampled = bool(self.steps.max() > 1 or sampled.shape != volume.shape)
        return segment_volume(sampled, settings, thresholds, progress).segments, is_subsampled
