"""A sample: named specimens with any of landmarks, surfaces and columns of text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .arrays import BoolArray, FloatArray, IntArray, freeze_array
from .errors import MorphoError, format_list
from .groups import index_groups
from .mesh import Mesh
from .photograph import Photograph
from .scheme import Scheme
from .stored import Stored, to_strings
from .versioning import stored_as


class Status(IntEnum):
    """The origin of a landmark's position. The numbers are stored in projects.

    `OBSERVED` was digitised, and `PLACED` was placed automatically on preserved bone. `MIRRORED`
    and `ESTIMATED` are estimates where bone is missing. `MISSING` and `DISTORTED` have no position.
    """

    OBSERVED = 0
    MIRRORED = 1
    ESTIMATED = 2
    MISSING = 3
    DISTORTED = 4
    PLACED = 5


_UNKNOWN_INDIVIDUALS = ("", "na", "n/a", "nan", "?", "-", "–", "unknown", "indet", "indet.")


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Stored):
    """Named specimens with any of landmarks, surfaces and columns of text. It is immutable.

    Every parameter is optional, so `Sample(coordinates)` and `Sample(meshes=...)` both work.

    Parameters
    ----------
    coordinates : (specimens, landmarks, 2 or 3) array
        NaN where a landmark is missing or distorted.
    names : sequence of str
        One unique name for each specimen. By default, the meshes' names or "Specimen 1" onward.
    scheme : Scheme
        The landmarks' names, pairs and curves. By default they are numbered from 1.
    status : (specimens, landmarks) array of Status
        By default, observed wherever there is a position.
    masked_coordinates : array like `coordinates`, or None
        The observed positions of landmarks that were marked missing or distorted.
    meshes : sequence of Mesh or None
        One entry for each specimen.
    columns : dict of str to sequence of str
        Groups, covariates and measurements as they were typed, by title.
    group_by : str
        The title of the column that groups the specimens, or "".
    unit, frame : str
        Such as "mm" and "LPS", or "" when unknown.
    notes : sequence of str
        The assumptions made in reading the sample.
    individual_by : str
        The title of the column that names each specimen's individual, or "". Repeated
        digitisations and left and right sides of one individual are not independent.
    photographs : sequence of Photograph or None
        Empty, or one entry for each specimen of a 2D sample.

    Examples
    --------
    >>> import morpho_core as mc
    >>> mc.Sample([[[0, 0], [1, 0], [0, float("nan")]]]).missing.tolist()
    [[False, False, True]]
    """

    kind: ClassVar[str] = "sample"

    coordinates: Annotated[FloatArray, stored_as("coordinates")] = field(
        default_factory=lambda: np.empty(0)
    )
    names: Annotated[tuple[str, ...], stored_as("names")] = ()
    scheme: Annotated[Scheme, stored_as("scheme")] = field(default_factory=Scheme)
    status: Annotated[IntArray, stored_as("status")] = field(
        default_factory=lambda: np.empty(0, np.uint8)
    )
    masked_coordinates: Annotated[FloatArray | None, stored_as("withheld")] = None
    meshes: Annotated[tuple[Mesh | None, ...], stored_as("meshes")] = ()
    columns: Annotated[dict[str, tuple[str, ...]], stored_as("columns")] = field(
        default_factory=dict
    )
    group_by: Annotated[str, stored_as("group_by")] = ""
    unit: Annotated[str, stored_as("unit")] = ""
    frame: Annotated[str, stored_as("frame")] = ""
    notes: Annotated[tuple[str, ...], stored_as("notes")] = ()
    individual_by: Annotated[str, stored_as("individual_by")] = ""
    photographs: Annotated[tuple[Photograph | None, ...], stored_as("photographs")] = ()

    def __post_init__(self) -> None:
        coordinates = freeze_array(fill_masked_values(self.coordinates), np.float64)
        if coordinates.shape == (0,):
            specimen_count = max(map(len, (self.names, self.meshes, *self.columns.values())))
            coordinates = np.empty((specimen_count, 0, 3))
        if coordinates.ndim != 3 or coordinates.shape[2] not in (2, 3):
            raise MorphoError(
                "Coordinates must have the shape (specimens, landmarks, 2 or 3), "
                f"not {coordinates.shape}."
            )
        specimen_count, landmark_count, _ = coordinates.shape
        self._set_field("meshes", tuple(self.meshes) or (None,) * specimen_count)
        self._set_field("photographs", tuple(self.photographs) if any(self.photographs) else ())
        self._set_field("names", to_strings(self.names) or self._make_default_names())
        self._set_field(
            "scheme", self.scheme if len(self.scheme) else Scheme.from_count(landmark_count)
        )
        self._set_field(
            "columns", {str(title): to_strings(cells) for title, cells in self.columns.items()}
        )
        self._check_lengths(specimen_count, landmark_count)

        status = np.zeros((specimen_count, landmark_count), np.uint8)
        if np.size(self.status):
            status[:] = self.status
        absent = np.zeros((specimen_count, landmark_count), bool)
        if not np.isfinite(coordinates).all():
            absent = ~np.isfinite(coordinates).all(axis=2)
            coordinates = np.where(absent[..., None], np.nan, coordinates)
        is_marked_absent = _is_absent(status)
        status[absent & ~is_marked_absent] = Status.MISSING
        status[~absent & is_marked_absent] = Status.OBSERVED
        self._set_field("coordinates", coordinates)
        self._set_field("status", status)
        super().__post_init__()

    def _make_default_names(self) -> tuple[str, ...]:
        return make_names_unique(
            (mesh and mesh.name) or f"Specimen {number}"
            for number, mesh in enumerate(self.meshes, 1)
        )

    def _check_lengths(self, specimen_count: int, landmark_count: int) -> None:
        entries = [("names", self.names), ("meshes", self.meshes), *self.columns.items()]
        for title, cells in [*entries, ("photographs", self.photographs or self.names)]:
            if len(cells) != specimen_count:
                raise MorphoError(
                    f"There are {specimen_count} specimens, but {len(cells)} of “{title}”."
                )
        if len(self.scheme) != landmark_count:
            raise MorphoError(
                f"There are {landmark_count} landmarks, but {len(self.scheme)} names."
            )
        if len(set(self.names)) < specimen_count:
            repeated = (name for name, count in Counter(self.names).items() if count > 1)
            raise MorphoError(
                f"Two specimens are called {format_list(repeated)}. Rename one of them."
            )
        if self.group_by and self.group_by not in self.columns:
            raise MorphoError(f"There is no column “{self.group_by}” to take groups from.")
        if self.individual_by and self.individual_by not in self.columns:
            raise MorphoError(
                f"There is no column “{self.individual_by}” to take individuals from."
            )

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Sample: {len(self)} specimens, {self.landmark_count} landmarks>"

    @property
    def landmark_count(self) -> int:
        return len(self.scheme)

    @property
    def dimensions(self) -> int:
        return int(self.coordinates.shape[2])

    @cached_property
    def missing(self) -> BoolArray:
        """(specimens, landmarks): true where there is no position to use."""
        return freeze_array(_is_absent(self.status))

    @cached_property
    def observed_mask(self) -> BoolArray:
        """(specimens, landmarks): true where the position was digitised."""
        return freeze_array(self.status == Status.OBSERVED)

    @cached_property
    def preserved_mask(self) -> BoolArray:
        """(specimens, landmarks): true where the position is on preserved bone."""
        return freeze_array(self.observed_mask | (self.status == Status.PLACED))

    @cached_property
    def estimated_mask(self) -> BoolArray:
        """(specimens, landmarks): true where the position is mirrored or estimated."""
        return freeze_array((self.status == Status.MIRRORED) | (self.status == Status.ESTIMATED))

    @cached_property
    def complete(self) -> BoolArray:
        """(specimens,): true where every landmark is on preserved bone."""
        return freeze_array(self.preserved_mask.all(axis=1))

    @cached_property
    def has_meshes(self) -> bool:
        return any(mesh is not None for mesh in self.meshes)

    @property
    def groups(self) -> tuple[str, ...]:
        """Each specimen's group: empty where it has none."""
        return self.columns[self.group_by] if self.group_by else ("",) * len(self)

    @cached_property
    def group_members(self) -> dict[str, list[int]]:
        """The specimens of each named group, in order of first appearance."""
        return index_groups(self.groups)

    @cached_property
    def individuals(self) -> tuple[str, ...]:
        """Each specimen's individual, or its own name where none is given.

        Labels that differ only in letter case or spacing take the first one's spelling.
        """
        if not self.individual_by:
            return self.names
        labels = [" ".join(cell.split()) for cell in self.columns[self.individual_by]]
        spellings = {label.casefold(): label for label in reversed(labels)}
        return tuple(
            name if label.casefold() in _UNKNOWN_INDIVIDUALS else spellings[label.casefold()]
            for name, label in zip(self.names, labels, strict=True)
        )

    @cached_property
    def individual_indices(self) -> IntArray:
        """(specimens,): each specimen's individual, numbered from 0 by first appearance."""
        indices: dict[str, int] = {}
        return freeze_array(
            [indices.setdefault(label, len(indices)) for label in self.individuals], np.intp
        )

    def index(self, name: str) -> int:
        """Return the index of the specimen called `name`."""
        if name not in self._indices_by_name:
            raise MorphoError(
                f"There is no specimen “{name}”. There are {format_list(self.names)}."
            )
        return self._indices_by_name[name]

    @cached_property
    def _indices_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def select(self, specimens: ArrayLike) -> Sample:
        """Return the sample of `specimens`, given as an index, indices or a mask."""
        selector = np.atleast_1d(specimens)
        rows = np.arange(len(self))[selector if selector.size else []].tolist()
        return replace(
            self,
            coordinates=self.coordinates[rows],
            names=tuple(self.names[row] for row in rows),
            status=self.status[rows],
            masked_coordinates=None
            if self.masked_coordinates is None
            else self.masked_coordinates[rows],
            meshes=tuple(self.meshes[row] for row in rows),
            photographs=self.photographs and tuple(self.photographs[row] for row in rows),
            columns={
                title: tuple(cells[row] for row in rows) for title, cells in self.columns.items()
            },
        )

    def marked(self, specimen: int, landmarks: Sequence[int], status: Status) -> Sample:
        """Return a copy in which these `landmarks` of one `specimen` have `status`.

        An observed landmark that is marked missing or distorted keeps its position aside, and gets
        it back when marked observed. Any other position is discarded, so that an estimate cannot
        come back as an observation.
        """
        index = specimen, list(landmarks)
        coordinates, statuses = self.coordinates.copy(), self.status.copy()
        masked = self.get_masked_coordinates().copy()
        if status in (Status.MISSING, Status.DISTORTED):
            is_observed = self.observed_mask[index][:, None]
            masked[index] = np.where(is_observed, coordinates[index], masked[index])
            coordinates[index] = np.nan
        elif status == Status.OBSERVED:
            coordinates[index] = np.where(
                np.isnan(masked[index]), coordinates[index], masked[index]
            )
            masked[index] = np.nan
        statuses[index] = status
        return replace(
            self,
            coordinates=coordinates,
            status=statuses,
            masked_coordinates=None if np.isnan(masked).all() else masked,
        )

    def get_masked_coordinates(self) -> FloatArray:
        """Return `masked_coordinates`, or NaN of the same shape where there are none."""
        if self.masked_coordinates is None:
            return np.full_like(self.coordinates, np.nan)
        return self.masked_coordinates

    def without_estimates(self) -> Sample:
        """Return the sample with its mirrored and estimated landmarks missing again."""
        if not self.estimated_mask.any():
            return self
        coordinates = np.where(self.estimated_mask[..., None], np.nan, self.coordinates)
        return replace(self, coordinates=coordinates)

    def with_column(self, title: str, cells: Iterable[str]) -> Sample:
        """Return a copy in which the column `title` holds `cells`, one for each specimen."""
        return replace(self, columns={**self.columns, title: tuple(cells)})

    def with_mesh(self, specimen: int, mesh: Mesh | None) -> Sample:
        """Return a copy in which the specimen at index `specimen` has `mesh`."""
        return replace(self, meshes=(*self.meshes[:specimen], mesh, *self.meshes[specimen + 1 :]))

    def with_photograph(self, specimen: int, photograph: Photograph | None) -> Sample:
        """Return a copy in which the specimen at index `specimen` has `photograph`."""
        photographs = list(self.photographs or (None,) * len(self))
        photographs[specimen] = photograph
        return replace(self, photographs=tuple(photographs))


def _is_absent(status: IntArray) -> BoolArray:
    return np.asarray((status == Status.MISSING) | (status == Status.DISTORTED))


def make_names_unique(names: Iterable[str]) -> tuple[str, ...]:
    """Return `names`, with `(2)`, `(3)` and so on appended to repeats."""
    unique: dict[str, None] = {}
    repeat_counts: Counter[str] = Counter()
    for name in names:
        candidate = name
        while candidate in unique:
            repeat_counts[name] += 1
            candidate = f"{name} ({repeat_counts[name] + 1})"
        unique[candidate] = None
    return tuple(unique)


def fill_masked_values(values: ArrayLike) -> ArrayLike:
    """Replace a masked array's masked elements with NaN: `np.asarray` would drop the mask."""
    # Asking for the class itself would import numpy.ma at start-up.
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        return np.where(values.mask, np.nan, np.asarray(values))
    return values


def as_sample(landmarks: Sample | ArrayLike) -> Sample:
    """Convert an array of shape (landmarks, d) or (specimens, landmarks, d) to a sample."""
    if isinstance(landmarks, Sample):
        return landmarks
    try:
        coordinates = np.asarray(fill_masked_values(landmarks), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise MorphoError(
            "Every specimen needs the same number of landmarks, given as numbers. "
            "Put NaN where one is missing."
        ) from error
    return Sample(coordinates[None] if coordinates.ndim == 2 else coordinates)
