"""Construction of a sample from parsed values: the last step of every landmark reader."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import format_list
from morpho_core.model.sample import Sample, make_names_unique
from morpho_core.model.scheme import Scheme

from .conventions import convert_to_lps, resolve_unit
from .missing_codes import mask_missing_codes
from .read_context import ReadContext

_DIGITS = "0123456789"
_MIN_COMMON_STEM_FRACTION = 0.8


def build_sample(
    context: ReadContext,
    coordinates: FloatArray,
    names: Sequence[str] = (),
    labels: Sequence[str] = (),
    *,
    scheme: Scheme | None = None,
    status: IntArray | None = None,
    columns: Mapping[str, Sequence[str]] | None = None,
    unit: str = "",
    frame: str = "",
    missing_codes: Sequence[float] = (),
) -> Sample:
    """Validate (specimens, landmarks, dimensions) `coordinates`, mask codes and convert to LPS.

    `names` are the specimens' and `labels` the landmarks'. `unit`, `frame` and `missing_codes`
    are those that the file declares; the context's settings override them.
    """
    specimen_count, landmark_count, dimension_count = coordinates.shape
    if not coordinates.size:
        raise context.create_error("holds no landmarks.")
    if dimension_count not in (2, 3):
        raise context.create_error(
            f"has {dimension_count} coordinates for each landmark, not 2 or 3."
        )
    if (names and len(names) != specimen_count) or (labels and len(labels) != landmark_count):
        raise context.create_error(
            "has more or fewer labels than rows. Correct the header or the data."
        )
    context.check_counts(specimen_count, landmark_count)
    lacks_z = dimension_count == 3 and np.isnan(coordinates[..., 2]).all()
    if lacks_z and not np.isnan(coordinates).all():
        context.notes.append("No landmark has a z, so they were read as 2D.")
        coordinates = coordinates[..., :2]
    coordinates = mask_missing_codes(context, coordinates, missing_codes)
    coordinates, frame = convert_to_lps(context, coordinates, frame)
    return Sample(
        coordinates,
        make_specimen_names(context, names or [""] * specimen_count),
        replace(scheme or Scheme(), names=make_landmark_names(labels, landmark_count)),
        np.empty(0, np.uint8) if status is None else status,
        columns={title: tuple(cells) for title, cells in (columns or {}).items()},
        unit=resolve_unit(context, unit),
        frame=frame,
        notes=tuple(context.notes),
    )


def make_specimen_names(context: ReadContext, raw_names: Sequence[str]) -> tuple[str, ...]:
    """Return unique names. Empty names default to the file's stem, and duplicates are numbered."""
    stem = context.source.stem
    names = [
        name.strip() or (f"{stem} {number}" if len(raw_names) > 1 else stem)
        for number, name in enumerate(raw_names, 1)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        context.notes.append(
            f"Names that occur more than once were numbered: {format_list(repeated)}."
        )
    return make_names_unique(names)


def make_landmark_names(labels: Sequence[str], landmark_count: int) -> tuple[str, ...]:
    """Return unique landmark names, replacing counter labels such as `skull7-3` with numbers."""
    labels = [label.strip() for label in labels]
    if not any(labels) or _are_counters(labels):
        return tuple(map(str, range(1, landmark_count + 1)))
    return make_names_unique(label or str(number) for number, label in enumerate(labels, 1))


def _are_counters(labels: Sequence[str]) -> bool:
    stems = Counter([label.rstrip(_DIGITS) for label in labels])
    if not stems.keys().isdisjoint(filter(None, labels)):
        return False
    if set(stems) == {""}:
        # Bare numbers may be those of a published scheme, unless they count from 0 or repeat.
        return labels[0].startswith("0") or len(set(labels)) < len(labels)
    if len(stems) == 1:
        return True
    numbers = {re.sub(r".*\D", "", label) for label in labels}
    has_common_stem = max(stems.values()) >= _MIN_COMMON_STEM_FRACTION * len(labels)
    return has_common_stem and len(numbers) == len(labels)
