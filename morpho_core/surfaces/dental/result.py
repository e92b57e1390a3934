"""The result of dental topography, with its tables and methods text."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.groups import index_groups
from morpho_core.model.mesh import Mesh
from morpho_core.model.result import Result
from morpho_core.model.table import UNSTATED_UNIT, Cell, SelectionKey, Table, format_significant
from morpho_core.model.versioning import stored_as
from morpho_core.surfaces.processing.cleaning import describe_cleaning
from morpho_core.surfaces.processing.mesh_batches import describe_exclusions, format_count_range

from .settings import TopographySettings

AxisSource = Literal["found", "guessed", "z", "set by hand", "registered"]

_AXIS_PHRASES: dict[AxisSource, str] = {
    "found": "taken at right angles to the rim of the crown",
    "guessed": "taken from the principal axes of a surface without a rim",
    "z": "the z axis of the scan",
    "set by hand": "set by hand",
    "registered": "taken from the registration of a damaged crown to an intact one",
}
_OUTLIER_PHRASES = {
    "density": "boundary faces, slivers and the top 0.1% by energy density",
    "energy": "boundary faces, slivers and the top 0.1% by energy density times area",
    "none": "boundary faces and slivers",
}
_CITATIONS = [
    "Boyer D (2008). Relief index of second mandibular molars is a correlate of diet among "
    "prosimian primates and other euarchontan mammals. Journal of Human Evolution 55:1118–1137.",
    "Bunn J, Boyer D, Lipman Y, St. Clair E, Jernvall J, Daubechies I (2011). Comparing Dirichlet "
    "normal surface energy of tooth crowns, a new technique of molar shape quantification for "
    "dietary inference, with previous methods in isolation and in combination. American Journal "
    "of Physical Anthropology 145:247–261.",
    "Shan S, Kovalsky S, Winchester J, Boyer D, Daubechies I (2019). ariaDNE: a robustly "
    "implemented algorithm for Dirichlet energy of the normal. Methods in Ecology and Evolution "
    "10:541–552.",
    "Winchester J (2016). MorphoTester: an open source application for morphological topographic "
    "analysis. PLoS One 11:e0147649.",
]


@dataclass(frozen=True, eq=False, kw_only=True)
class ToothTopography:
    """One tooth's measures, and the surface on which each is mapped.

    The rows of `frame` are the x, y and z of the occlusal view, in the scan's coordinates. Only a
    damaged crown has a `registered_axis`.
    """

    ariadne_positive: Annotated[float, stored_as("ariadne_positive")]
    ariadne_negative: Annotated[float, stored_as("ariadne_negative")]
    dne: Annotated[float, stored_as("dne")]
    area: Annotated[float, stored_as("area")]
    outline_area: Annotated[float, stored_as("outline_area")]
    patch_counts: Annotated[tuple[int, ...], stored_as("patch_counts")]
    frame: Annotated[FloatArray, stored_as("frame")]
    axis_source: Annotated[AxisSource, stored_as("axis_source")]
    topology_description: Annotated[str, stored_as("form")]
    repairs: Annotated[tuple[str, ...], stored_as("repairs")]
    mesh: Annotated[Mesh, stored_as("mesh")]
    curvature: Annotated[FloatArray, stored_as("curvature")]
    dne_mesh: Annotated[Mesh, stored_as("dne_mesh")]
    dne_density: Annotated[FloatArray, stored_as("dne_density")]
    patch_mesh: Annotated[Mesh, stored_as("patch_mesh")]
    aspects: Annotated[IntArray, stored_as("aspects")]
    preserved_fraction: Annotated[float, stored_as("preserved_fraction")] = 1.0
    registered_axis: Annotated[FloatArray | None, stored_as("registered_axis")] = None

    @property
    def is_damaged(self) -> bool:
        return self.registered_axis is not None


MEASURES: dict[str, Callable[[ToothTopography], float]] = {
    "ariaDNE": lambda tooth: tooth.ariadne_positive + tooth.ariadne_negative,
    "DNE": lambda tooth: tooth.dne,
    "RFI": lambda tooth: tooth.area / tooth.outline_area,
    "OPCR": lambda tooth: float(np.mean(tooth.patch_counts)),
    "Convex ariaDNE": lambda tooth: tooth.ariadne_positive,
    "Concave ariaDNE": lambda tooth: tooth.ariadne_negative,
    "Log RFI": lambda tooth: float(np.log(tooth.area / tooth.outline_area) / 2),
}
MAIN_MEASURES = ("ariaDNE", "DNE", "RFI", "OPCR")


@dataclass(frozen=True, eq=False, kw_only=True)
class Topography(Result):
    """The result of `topography`.

    Attributes
    ----------
    names, groups : tuple of str
        The name and group of each specimen that could be measured.
    teeth : tuple of ToothTopography
        Their measures and per-vertex or per-face maps.
    unit : str
        The scans' length unit, or "" if unknown.
    along_z : bool
        Whether z was the default occlusal axis.
    excluded_names : tuple of str
        The specimens that had no usable scan.
    is_screened : bool
        Whether the crowns were compared with each other to find damage.
    """

    kind: ClassVar[str] = "topography"

    settings: Annotated[TopographySettings, stored_as("settings")]
    names: Annotated[tuple[str, ...], stored_as("names")]
    groups: Annotated[tuple[str, ...], stored_as("groups")]
    teeth: Annotated[tuple[ToothTopography, ...], stored_as("teeth")]
    unit: Annotated[str, stored_as("unit")]
    along_z: Annotated[bool, stored_as("along_z")]
    excluded_names: Annotated[tuple[str, ...], stored_as("excluded")] = ()
    is_screened: Annotated[bool, stored_as("is_screened")] = False

    def values(self, measure: str) -> FloatArray:
        """Return one measure for all teeth.

        Parameters
        ----------
        measure : str
            "ariaDNE", "DNE", "RFI", "OPCR", "Convex ariaDNE", "Concave ariaDNE" or "Log RFI".

        Returns
        -------
        ndarray, shape (teeth,)
            The values, in the order of `names`. A damaged crown has NaN.
        """
        if measure not in MEASURES:
            raise MorphoError(f"Unknown measure “{measure}”; expected {format_list(MEASURES, 10)}.")
        return np.array(
            [np.nan if tooth.is_damaged else MEASURES[measure](tooth) for tooth in self.teeth]
        )

    def get_group_rows(self) -> dict[str, list[int]]:
        """Return the intact teeth's row indices by group. Those without one come last, under ""."""
        rows = index_groups(self.groups)
        rows[""] = [row for row, group in enumerate(self.groups) if not group]
        return {
            group: intact_rows
            for group, members in rows.items()
            if (intact_rows := [row for row in members if not self.teeth[row].is_damaged])
        }

    def headline(self) -> str:
        if len(self.teeth) == 1:
            measures = (
                f"{name} {format_significant(self.values(name)[0], 3)}" for name in MAIN_MEASURES
            )
            return f"{self.names[0]} has {format_list(measures)}."
        values = self.values("ariaDNE")
        members = {group: rows for group, rows in self.get_group_rows().items() if group}
        intact_rows = np.flatnonzero(np.isfinite(values)).tolist()
        if not intact_rows:
            return f"All {len(self.teeth)} teeth are damaged, so none was measured."
        statistic = "mean ariaDNE"
        if len(members) < 2:
            statistic, members = "ariaDNE", {self.names[row]: [row] for row in intact_rows}
        means = {name: float(values[rows].mean()) for name, rows in members.items()}
        low, high = (
            f"{format_significant(means[name], 3)} in {name}"
            for name in (min(means, key=means.__getitem__), max(means, key=means.__getitem__))
        )
        teeth = format_count(len(intact_rows), "tooth", "teeth")
        return f"{teeth} measured; {statistic} runs from {low} to {high}."

    def explain_result(self) -> str:
        return "Higher ariaDNE and DNE mean sharper, higher RFI taller, higher OPCR more complex."

    def tables(self) -> list[Table]:
        if any(self.groups):
            return [self.tabulate_specimens(), self.tabulate_groups(), self.tabulate_surfaces()]
        return [self.tabulate_specimens(), self.tabulate_surfaces()]

    def tabulate_specimens(self) -> Table:
        columns: dict[str, Sequence[Cell]] = {"Specimen": self.names}
        if any(self.groups):
            columns["Group"] = self.groups
        for measure, compute_value in MEASURES.items():
            columns[measure] = [
                None if tooth.is_damaged else float(compute_value(tooth)) for tooth in self.teeth
            ]
        if any(tooth.is_damaged for tooth in self.teeth):
            columns["Preserved (%)"] = [100 * tooth.preserved_fraction for tooth in self.teeth]
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        return Table("By specimen", list(columns), rows, self._list_selection_keys())

    def tabulate_groups(self) -> Table:
        values = np.column_stack([self.values(measure) for measure in MEASURES])
        rows = []
        for group, members in self.get_group_rows().items():
            row: list[Cell] = [group or "No group", len(members)]
            for column in values[members].T:
                row += [column.mean(), column.std(ddof=1) if len(members) > 1 else None]
            rows.append(row)
        summaries = [f"{measure} {summary}" for measure in MEASURES for summary in ("mean", "SD")]
        return Table("By group", ["Group", "Teeth", *summaries], rows)

    def tabulate_surfaces(self) -> Table:
        area_unit = f"{self.unit or UNSTATED_UNIT}²"
        columns = [
            "Specimen",
            "Topology",
            "Faces",
            "Faces for DNE, RFI, OPCR",
            f"Area ({area_unit})",
            f"Outline ({area_unit})",
            "Occlusal axis",
            "Axis x",
            "Axis y",
            "Axis z",
            "Repairs",
        ]
        rows: list[tuple[Cell, ...]] = [
            (
                name,
                tooth.topology_description,
                len(tooth.mesh.faces),
                len(tooth.patch_mesh.faces),
                None if tooth.is_damaged else tooth.area,
                None if tooth.is_damaged else tooth.outline_area,
                tooth.axis_source,
                *tooth.frame[2].tolist(),
                "; ".join(tooth.repairs),
            )
            for name, tooth in zip(self.names, self.teeth, strict=True)
        ]
        return Table("Surfaces and axes", columns, rows, self._list_selection_keys())

    def _list_selection_keys(self) -> list[SelectionKey]:
        return [SelectionKey(name) for name in self.names]

    def describe_procedure(self) -> str:
        settings = self.settings
        surfaces = format_count(len(self.teeth), "surface")
        distances = "Euclidean distances" if settings.distance == "euclidean" else "edge paths"
        sentences = [
            f"Dental topography was measured on {surfaces}.",
            describe_exclusions(self.excluded_names),
            describe_cleaning([tooth.repairs for tooth in self.teeth]),
            f"ariaDNE (Shan et al. 2019) used {distances} and a bandwidth of "
            f"{settings.bandwidth:g} at unit area, and was split into convex and concave parts by "
            "the side of the surface on which each neighbourhood's centroid lay.",
            self._describe_resolution(),
            f"DNE (Bunn et al. 2011) left out {_OUTLIER_PHRASES[settings.outliers]}, and OPCR "
            "averaged 8 rotations with patches of at least "
            f"{format_count(settings.smallest_patch, 'face')}, both as in Winchester (2016).",
            "RFI is the surface's area over the exact area of its occlusal outline, and log RFI "
            "(Boyer 2008) is half the natural logarithm of that ratio.",
            self._describe_axes(),
            self._describe_damage(),
        ]
        return " ".join(filter(None, sentences))

    def _describe_damage(self) -> str:
        if not self.is_screened:
            return ""
        text = "The crowns were fitted onto each other to find missing, broken and extra regions"
        names = [
            name for name, tooth in zip(self.names, self.teeth, strict=True) if tooth.is_damaged
        ]
        if not names:
            return f"{text}, and none was found."
        return (
            f"{text}, and no values are given for those that have any ({format_list(names, 10)})."
        )

    def _describe_resolution(self) -> str:
        face_counts = format_count_range([len(tooth.patch_mesh.faces) for tooth in self.teeth])
        text = f"The other measures used {face_counts} faces"
        decimated_count = sum(
            len(tooth.patch_mesh.faces) < len(tooth.mesh.faces) for tooth in self.teeth
        )
        if decimated_count:
            text += f", after quadric decimation of {format_count(decimated_count, 'surface')}"
        unfilled_count = sum(
            len(tooth.dne_mesh.faces) < len(tooth.patch_mesh.faces) for tooth in self.teeth
        )
        if unfilled_count:
            surfaces = format_count(unfilled_count, "surface")
            text += f"; for DNE, the small holes of {surfaces} were left open"
        return f"{text}."

    def _describe_axes(self) -> str:
        source_counts = Counter(tooth.axis_source for tooth in self.teeth)
        if len(source_counts) == 1:
            return f"The occlusal axis was {_AXIS_PHRASES[self.teeth[0].axis_source]}."
        phrases = [
            f"{phrase} ({format_count(source_counts[source], 'tooth', 'teeth')})"
            for source, phrase in _AXIS_PHRASES.items()
            if source in source_counts
        ]
        return f"The occlusal axis was {format_list(phrases)}."

    def list_citations(self) -> list[str]:
        return _CITATIONS
