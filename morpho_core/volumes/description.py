"""The record of a surface's source and settings. It names no file, directory or person."""

from dataclasses import dataclass

from morpho_core.io.volumes.volume import Volume
from morpho_core.model.errors import format_count, format_list
from morpho_core.model.table import format_significant
from morpho_core.model.version import VERSION

from .segmentation import Segment, VolumeSegmentation
from .settings import DROPPED_PART, ExtractionSettings

METHODS_PREFIX, SETTINGS_PREFIX = "CT methods: ", "CT settings: "
# An endocast with more of its surface on caps is reported as uncertain.
_MAX_CAP_FRACTION = 0.15
_MAX_ADJACENT_CAVITY_FRACTION = 0.03


@dataclass(frozen=True, eq=False)
class ExtractionRecord:
    """`requested` is as the user gave it, and `settings` has each automatic value filled in."""

    volume: Volume
    checksum: str
    requested: ExtractionSettings
    settings: ExtractionSettings
    segmentation: VolumeSegmentation

    def list_notes(self, segment: Segment) -> tuple[str, ...]:
        """Return the methods paragraph, and the settings as the options that repeat the run."""
        return METHODS_PREFIX + self._describe_procedure(
            segment
        ), SETTINGS_PREFIX + self._format_options()

    def _describe_procedure(self, segment: Segment) -> str:
        volume, settings = self.volume, self.settings
        origin = "chosen by the user"
        if self.requested.threshold is None:
            origin = "the median half maximum height of sampled edges (Spoor et al. 1993)"
        sentences = [
            f"The surface was extracted in Morpho Workbench {VERSION} from a CT volume "
            f"({volume.source_format}; {volume.describe_grid()}; checksum of sampled voxels "
            f"{self.checksum}).",
            *volume.notes,
        ]
        if (box := settings.get_crop_box()) is not None:
            ranges = (
                f"{axis} {first}–{last}"
                for axis, (first, last) in zip("xyz", box[::-1], strict=True)
            )
            sentences.append(f"The volume was cropped to the voxels {format_list(ranges)}.")
        if settings.binning != 1:
            sentences.append(f"Voxels were averaged in blocks {settings.binning} wide.")
        sentences.append(
            "Grey values were contoured by flying edges (Schroeder et al. 2015), with linear "
            f"interpolation, at {settings.threshold:.10g}, {origin}."
        )
        return " ".join([*sentences, *self._describe_editing(segment), *describe_caveats(segment)])

    def _describe_editing(self, segment: Segment) -> list[str]:
        settings, sentences = self.settings, []
        parts = settings.get_seeds()[0]
        if len(set(parts)) > 1:
            removal = ", and the material to remove," if DROPPED_PART in parts else ""
            sentences.append(
                f"The parts to keep{removal} were separated by a watershed from "
                f"{format_count(len(parts), 'seed')}."
            )
        elif len(parts) and settings.surface != "endocast":
            sentences.append(f"Pieces were selected by {format_count(len(parts), 'seed')}.")
        if settings.max_hole_size:
            sentences.append(f"Holes up to {settings.max_hole_size:g} mm wide were closed.")
        match settings.surface:
            case "outer":
                sentences.append("Cavities wider than their openings were filled.")
            case "endocast":
                sentences.append(
                    "The endocast is the largest cavity, each opening capped at its narrowest "
                    "by a watershed of the distance from bone. Caps are "
                    f"{segment.constructed_fraction:.1%} of its vertices."
                )
            case "tissues":
                sentences.append(
                    f"Enamel was split from dentine at {settings.enamel_threshold:.10g}, and from "
                    "the background at the half maximum height that the two thresholds imply."
                )
        if cell_size := self.segmentation.cell_size:
            sentences.append(f"Cuts and caps were located on a grid of {cell_size:.3g} mm.")
        if settings.min_piece_voxels:
            sentences.append(
                f"Pieces and pores below {settings.min_piece_voxels} voxels were removed."
            )
        if (count := self.segmentation.omitted_count) and settings.surface != "endocast":
            sentences.append(f"Left out: {format_count(count, 'larger piece')}.")
        return sentences

    def _format_options(self) -> str:
        values, options = dict(self.settings), []
        for spec in self.settings.list_specs():
            if (value := values[spec.name]) != spec.default and spec.is_applicable(values):
                text = f"'{' '.join(map(str, value))}'" if spec.is_sequence else value
                options.append(f"--{spec.key.replace('_', '-')}={text}")
        return " ".join(options)


def format_enclosed_volume(cubic_millimetres: float) -> str:
    """Format a volume in mm³ or, from 10 cm³, in cm³."""
    if cubic_millimetres >= 1e4:
        return f"{format_significant(cubic_millimetres / 1000, 4)} cm³"
    return f"{format_significant(cubic_millimetres, 4)} mm³"


def describe_caveats(segment: Segment) -> list[str]:
    """Return what to know before relying on the surface or its volume."""
    caveats = []
    if segment.touches_border:
        caveats.append("The surface reaches the edge of the volume, and was closed flat there.")
    if segment.tissue == "endocast" and segment.constructed_fraction > _MAX_CAP_FRACTION:
        caveats.append(
            f"No bone bounds {segment.constructed_fraction:.0%} of the endocast, so its volume is "
            "uncertain."
        )
    if segment.adjacent_cavity_fraction > _MAX_ADJACENT_CAVITY_FRACTION:
        caveats.append(
            f"An adjoining cavity of {segment.adjacent_cavity_fraction:.0%} of the endocast's "
            "volume was left out. It may be the nose, or a part of the braincase behind a mount."
        )
    return caveats
