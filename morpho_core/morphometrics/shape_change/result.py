"""The settings and the result of an analysis that has pictures of shape change."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from morpho_core.landmarks.procrustes import count_spanned_dimensions
from morpho_core.model.errors import MorphoError, format_count
from morpho_core.model.result import get_fingerprints
from morpho_core.model.sample import Sample
from morpho_core.model.settings import Settings, SettingSpec, declare_setting
from morpho_core.morphometrics.common.response import ResponseSpace
from morpho_core.morphometrics.common.result import StatisticalResult
from morpho_core.reconstruction.estimators.requirements import reorder_reference

from .change import ShapeChange


class PictureSettings(Settings):
    """A further base class for the settings of an analysis that has pictures."""

    picture: Literal["auto", "lollipops", "grid", "wireframe", "surface", "all"] = declare_setting(
        "picture",
        "auto",
        "Pictures of shape change",
        "Automatic is a warped surface if there is a scan, a grid in 2D, and otherwise lollipops.",
        labels={
            "auto": "Automatic",
            "lollipops": "Lollipops",
            "grid": "Deformation grids",
            "wireframe": "Wireframes",
            "surface": "Warped surfaces",
            "all": "All four",
        },
    )
    magnification: float | None = declare_setting(
        "magnification",
        None,
        "Magnification",
        "How many times the pictures exaggerate a difference. Each one states its factor.",
        ge=0.1,
        le=1000,
    )

    @classmethod
    def list_specs(cls) -> list[SettingSpec]:
        """List the pictures' settings after those of the analysis."""
        specs = super().list_specs()
        return sorted(specs, key=lambda spec: spec.name in PictureSettings.model_fields)


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeChangeResult(StatisticalResult):
    """A statistical result with `shape_changes`, which `plot_shape_change` draws."""

    @abstractmethod
    def build_shape_changes(self) -> list[ShapeChange]:
        """Return the changes, the main one first. It is called only if `space.has_shape`."""

    @cached_property
    def shape_changes(self) -> list[ShapeChange]:
        """The differences of shape that the analysis found. Measurements have none."""
        return self.build_shape_changes() if self.space.has_shape else []

    def with_scan(self, scan: Sample | None) -> Self:
        """Return a copy whose pictures warp `scan`, one specimen with a mesh and the landmarks."""
        if scan is None or not self.space.has_shape or self.space.faces is not None:
            return self
        inputs = self.inputs | get_fingerprints(scan=scan)
        return replace(self, space=attach_scan(self.space, scan), inputs=inputs)


def attach_scan(space: ResponseSpace, scan: Sample) -> ResponseSpace:
    """Return `space` with `scan` as the surface to warp. It may lack some landmarks."""
    assert space.consensus is not None and space.scheme is not None
    if len(scan) != 1 or not scan.has_meshes:
        raise MorphoError("The scan to warp must be one specimen with a mesh and its landmarks.")
    if scan.landmark_count != len(space.scheme) and set(space.scheme.names) < set(
        scan.scheme.names
    ):
        # The analysis used only the landmarks that every specimen preserves.
        indices = [scan.scheme.names.index(name) for name in space.scheme.names]
        scan = Sample(scan.coordinates[:, indices], scan.names, space.scheme, meshes=scan.meshes)
    if scan.coordinates.shape[1:] != space.consensus.shape:
        raise MorphoError(
            f"The scan to warp, {scan.names[0]}, has "
            f"{format_count(scan.landmark_count, 'landmark')} in {scan.dimensions}D; expected the "
            f"sample's {len(space.scheme)} in {space.consensus.shape[1]}D. Place or transfer them."
        )
    if count_spanned_dimensions(scan.coordinates[0, ~scan.missing[0]]) < 3:
        raise MorphoError(
            f"The scan to warp, {scan.names[0]}, needs 4 landmarks that are not all in one plane."
        )
    return replace(space, template=reorder_reference(space.scheme, scan))
