"""Thresholds at the half maximum height of edges (Spoor et al. 1993; Fajardo et al. 2002)."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.io.volumes.volume import Volume, Voxels
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.progress import SILENT, Progress

_SAMPLE_SLICE_COUNT = 32
_MAX_SAMPLE_VOXELS = 2_000_000
# The range of grey values ends at this quantile of the strong edges' tops, which excludes metal and
# dense inclusions.
_TOP_EDGE_QUANTILE = 0.9
# The next three are fractions of that range.
_MIN_EDGE_AMPLITUDE = 0.25
_MAX_BACKGROUND_LEVEL = 0.2
_MIN_DENSE_LEVEL = 0.65
# As a fraction of the median edge's height.
_MIN_PEAK_LEVEL = 0.4
# The densest material is embedded in another if fewer of its edges rise from the background.
_MIN_EXPOSED_FRACTION = 0.3
# In Hounsfield units. Scanners pad the outside of the field of view with lower values.
_AIR_RANGE, _MAX_PADDING_VALUE = (-1024, -950), -1500


@dataclass(frozen=True)
class Thresholds:
    """The grey values at the boundaries of the specimen and, for teeth, of the enamel."""

    specimen: float
    enamel_dentine: float = np.inf
    enamel_background: float = np.inf


@dataclass(frozen=True, eq=False)
class GreyProfiles:
    """Rows and columns of evenly spaced slices, at full resolution, each as a (lines, n) array."""

    rows: Voxels
    columns: Voxels
    # The number of grid edges, with those between slices weighted by their relative length.
    weighted_edge_count: float

    @classmethod
    def from_volume(cls, volume: Volume, progress: Progress = SILENT) -> GreyProfiles:
        slice_count, row_count, column_count = volume.shape
        fractions = (np.arange(_SAMPLE_SLICE_COUNT) + 0.5) / _SAMPLE_SLICE_COUNT
        indices = np.unique((fractions * slice_count).astype(int)).tolist()
        step = -(-2 * len(indices) * row_count * column_count // _MAX_SAMPLE_VOXELS)

        def read_lines(index: int) -> tuple[Voxels, Voxels]:
            values = volume.read_slices(index, index + 1)[0]
            rows, columns = (
                lines[index % min(step, len(lines)) :: step] for lines in (values, values.T)
            )
            return rows.astype(np.float32), columns.astype(np.float32)

        rows, columns = zip(*map_in_parallel(read_lines, indices, progress), strict=True)
        edges_per_voxel = 2 + volume.spacing[0] / volume.spacing[1:].mean()
        return cls(np.vstack(rows), np.vstack(columns), edges_per_voxel * math.prod(volume.shape))

    @cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.rows.astype("<f4").tobytes()).hexdigest()[:16]

    @cached_property
    def min_value(self) -> float:
        """The lowest grey value, or that of air if lower values are a CT scanner's padding."""
        min_value = float(self.rows.min())
        air_mask = (self.rows >= _AIR_RANGE[0]) & (self.rows <= _AIR_RANGE[1])
        return (
            _AIR_RANGE[0]
            if min_value <= _MAX_PADDING_VALUE and air_mask.mean() > 0.02
            else min_value
        )

    @cached_property
    def values(self) -> FloatArray:
        """The sorted sample of grey values."""
        return np.sort(np.maximum(self.rows, self.min_value), axis=None)

    def get_display_limits(self) -> tuple[float, float]:
        """Return the grey values to show as black and as white."""
        low, high = float(self.values[0]), float(self.values[-1 - len(self.values) // 20_000])
        return low, high if high > low else max(float(self.values[-1]), low + 1)

    @cached_property
    def _edges(self) -> tuple[FloatArray, FloatArray]:
        """The lowest and the highest value of each monotonic run along the lines."""
        lows, highs = [], []
        for lines in (self.rows, self.columns):
            lines = np.maximum(lines, self.min_value)
            signs = np.sign(np.diff(lines, axis=1))
            is_extremum = np.ones(lines.shape, bool)
            is_extremum[:, 1:-1] = signs[:, 1:] != signs[:, :-1]
            line_indices, extrema = np.nonzero(is_extremum)[0], lines[is_extremum]
            is_run = (line_indices[1:] == line_indices[:-1]) & (extrema[1:] != extrema[:-1])
            lows.append(np.minimum(extrema[1:], extrema[:-1])[is_run])
            highs.append(np.maximum(extrema[1:], extrema[:-1])[is_run])
        return np.concatenate(lows), np.concatenate(highs)

    def suggest_threshold(self) -> float:
        """Return the median half maximum height of the specimen's edges.

        If the densest material is embedded in another, as bone in flesh or resin, it is the
        specimen. Otherwise the specimen is all that stands out from the background.
        """
        lows, highs = self._edges
        if len(lows) == 0:
            raise MorphoError(
                f"The volume has the grey value {self.min_value:g} throughout, so it has no edge "
                "from which to choose a threshold."
            )
        amplitudes = highs - lows
        strong_amplitude = np.sort(amplitudes)[-min(len(lows), 50)]
        is_strong = amplitudes >= strong_amplitude / 3
        background = np.quantile(lows[is_strong], 0.1)
        value_range = np.quantile(highs[is_strong], _TOP_EDGE_QUANTILE) - background
        is_edge = amplitudes >= min(_MIN_EDGE_AMPLITUDE * value_range, strong_amplitude)
        lows, highs = lows[is_edge], highs[is_edge]
        is_exposed = lows <= background + _MAX_BACKGROUND_LEVEL * value_range
        is_dense = highs >= min(background + _MIN_DENSE_LEVEL * value_range, highs.max())
        if is_exposed[is_dense].mean() < _MIN_EXPOSED_FRACTION:
            return _round_threshold(np.median((lows + highs)[~is_exposed]) / 2, value_range)
        low, high = np.median(lows[is_exposed]), np.median(highs[is_exposed])
        # Thin parts do not reach the material's grey value, and a tooth's edges mix two materials.
        # A peak in the histogram is free of both effects.
        contrast = high - low
        if (
            peak := self._find_peak(low + _MIN_PEAK_LEVEL * contrast, np.inf, contrast)
        ) is not None:
            low, high = self._get_median(low - 0.15 * contrast, low + 0.15 * contrast), peak
        return _round_threshold((low + high) / 2, value_range)

    def _find_peak(self, low: float, high: float, contrast: float) -> float | None:
        """Return the mode of the values from `low` up to `high`, if it is a distinct peak."""
        starts = np.arange(
            low, min(high, self.values[-1] + contrast / 50, low + 3 * contrast), contrast / 50
        )
        if len(starts) == 0:
            return None
        width = contrast / 10
        edges = starts + np.array([[-2], [-1], [0], [1]]) * width
        flank_counts, _, counts = np.diff(
            np.searchsorted(self.values, edges.astype(np.float32)), axis=0
        )
        counts = np.where(counts > 2 * flank_counts, counts, 0)
        if counts.max() < 0.1 * np.count_nonzero((self.values >= low) & (self.values < high)) + 1:
            return None
        start = starts[counts.argmax()]
        return self._get_median(start - width / 2, start + 1.5 * width)

    def _get_median(self, low: float, high: float = np.inf) -> float:
        """Return the median of the values from `low` up to `high`, or `low` if there are none."""
        start, stop = np.searchsorted(self.values, np.array([low, high], np.float32))
        return float(self.values[(start + stop) // 2]) if stop > start else float(low)

    def suggest_enamel_threshold(self, threshold: float) -> float:
        """Return the value halfway between the medians of the two materials above `threshold`."""
        specimen_values = self.values[self.values >= threshold]
        if len(specimen_values) == 0:
            return threshold
        low, high = np.quantile(specimen_values, [0.25, 0.99]).tolist()
        for _ in range(20):
            middle = (low + high) / 2
            low, high = self._get_median(threshold, middle), self._get_median(middle)
        if high > low:
            peaks = (
                self._find_peak(start, stop, high - threshold)
                for start, stop in ((threshold, middle), (middle, np.inf))
            )
            low, high = (
                median if peak is None else peak
                for peak, median in zip(peaks, (low, high), strict=True)
            )
        return _round_threshold((low + high) / 2, high - threshold)

    def build_tissue_thresholds(self, threshold: float, enamel_threshold: float) -> Thresholds:
        """Derive the half maximum height of enamel against the background from the other two."""
        if enamel_threshold <= threshold:
            raise MorphoError(
                f"The enamel threshold, {enamel_threshold:g}, must be above the threshold, "
                f"{threshold:g}."
            )
        dentine = self._get_median(threshold, enamel_threshold)
        return Thresholds(threshold, enamel_threshold, threshold + enamel_threshold - dentine)

    def estimate_face_count(self, threshold: float) -> int:
        """Return the approximate face count of the full-resolution surface at `threshold`."""
        rates = [
            np.diff(lines >= threshold).sum() / lines.size for lines in (self.rows, self.columns)
        ]
        # Each crossed edge is a vertex, and each vertex has two faces.
        return round(2 * self.weighted_edge_count * float(np.mean(rates)))


def _round_threshold(value: float | np.floating, value_range: float) -> float:
    """Round to about a thousandth of `value_range`, so that the displayed value is the used one."""
    return round(float(value), max(3 - int(np.floor(np.log10(value_range or 1))), 1))


def suggest_threshold(volume: Volume) -> float:
    """Return the half maximum height of the specimen's edges in a CT volume.

    Edges are sampled along the rows and columns of up to 32 slices.

    Parameters
    ----------
    volume : Volume
        From `read_volume`.

    Returns
    -------
    float
        The grey value halfway between the specimen and what surrounds it.

    References
    ----------
    Spoor CF, Zonneveld FW, Macho GA (1993). Linear measurements of cortical bone and dental enamel
    by computed tomography: applications and problems. Am J Phys Anthropol 91:469-484.
    """
    return GreyProfiles.from_volume(volume).suggest_threshold()
