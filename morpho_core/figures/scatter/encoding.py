"""What decides each point's colour or symbol: its group, or a column of the source sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from morpho_core.figures.common.appearance import get_drawing, get_group_styles
from morpho_core.figures.common.colors import GREY
from morpho_core.figures.common.group_styles import ResolvedGroupStyle, complete_group_styles
from morpho_core.io.common.numbers import is_mostly_numbers, parse_numbers
from morpho_core.model.arrays import FloatArray
from morpho_core.model.sample import Sample
from morpho_core.model.styles import GroupStyle
from morpho_core.morphometrics.common.columns import CENTROID_SIZE, Factor

# A column with more distinct numbers than this is a quantity.
_MAX_NUMERIC_LEVELS = 6
_MAX_LEVELS = 40
_NO_VALUE_STYLE = ResolvedGroupStyle("No value", GREY, "cross", False, 0)


@dataclass(frozen=True)
class Encoding:
    """Each point's level, and each level's style. `title` is the column's, or "" for the groups.

    A colour scale has `values`. Its levels are "" where there is no value, and else its `title`.
    """

    title: str
    levels: Sequence[str]
    styles: dict[str, ResolvedGroupStyle]
    values: FloatArray | None = None


def list_columns(samples: Sequence[Sample]) -> list[str]:
    """Return the titles that `color_by` and `symbol_by` accept."""
    titles = [title for sample in samples for title in sample.columns]
    has_landmarks = any(sample.landmark_count > 1 for sample in samples)
    return list(dict.fromkeys([*titles, *[CENTROID_SIZE] * has_landmarks]))


def encode_points(field: str, names: Sequence[str], groups: Sequence[str]) -> Encoding:
    """Return the encoding that the style's `field`, "color_by" or "symbol_by", asks for."""
    drawing = get_drawing()
    by_group = Encoding("", groups, get_group_styles(groups))
    if not (requested := getattr(drawing.style, field)):
        return by_group
    samples = drawing.appearance.samples
    matches = [title for title in list_columns(samples) if title.casefold() == requested.casefold()]
    title = requested if requested in matches or not matches else matches[0]
    cells_by_name = _read_column(samples, title)
    if not any(cells_by_name.get(name) for name in names):
        drawing.notes[field] = f"The plotted specimens have no values in a column “{title}”."
        return by_group
    all_cells = tuple(cells_by_name.values())
    factor = Factor.from_cells(all_cells)
    if len(factor.levels) > _MAX_NUMERIC_LEVELS and is_mostly_numbers(all_cells):
        numbers = dict(zip(cells_by_name, parse_numbers(all_cells).values.tolist(), strict=True))
        values = np.array([numbers.get(name, np.nan) for name in names])
        if np.isfinite(values).any():
            return _encode_scale(title, values) if field == "color_by" else _bin(title, values)
    labels = dict(zip(cells_by_name, factor.labels, strict=True))
    levels = [labels.get(name, "") for name in names]
    if (level_count := len(set(levels))) > _MAX_LEVELS:
        drawing.notes[field] = (
            f"“{title}” has {level_count} different values; at most {_MAX_LEVELS} can be shown."
        )
        return by_group
    if levels == list(groups):
        return by_group
    # Every level of the column takes part, so that none changes when specimens are left out.
    return _create_encoding(title, levels, get_group_styles(factor.levels))


def _read_column(samples: Sequence[Sample], title: str) -> dict[str, str]:
    """Return the cells by specimen, and by individual where its specimens agree."""
    cells: dict[str, str] = {}
    for sample in samples:
        column = sample.columns.get(title)
        if column is None and title == CENTROID_SIZE and sample.landmark_count > 1:
            centered = sample.coordinates - sample.coordinates.mean(axis=1, keepdims=True)
            sizes = np.linalg.norm(centered, axis=(1, 2))
            column = tuple(f"{size:.6e}" if size > 0 else "" for size in sizes.tolist())
        if column is not None:
            by_individual: dict[str, str] = {}
            for individual, cell in zip(sample.individuals, column, strict=True):
                if by_individual.setdefault(individual, cell) != cell:
                    by_individual[individual] = ""
            cells = by_individual | dict(zip(sample.names, column, strict=True)) | cells
    return cells


def _create_encoding(
    title: str, levels: Sequence[str], styles: dict[str, ResolvedGroupStyle]
) -> Encoding:
    present = set(levels)
    styles = styles | {"": _NO_VALUE_STYLE}
    return Encoding(title, levels, {level: styles[level] for level in styles if level in present})


def _encode_scale(title: str, values: FloatArray) -> Encoding:
    levels = [title if is_finite else "" for is_finite in np.isfinite(values)]
    encoding = _create_encoding(title, levels, {title: replace(_NO_VALUE_STYLE, name=title)})
    return replace(encoding, values=values)


def _bin(title: str, values: FloatArray) -> Encoding:
    """Divide `values` at their quartiles. Each level is named by its own range."""
    is_finite = np.isfinite(values)
    indices = np.searchsorted(np.quantile(values[is_finite], [0.25, 0.5, 0.75]), values)
    names = {}
    for index in np.unique(indices[is_finite]).tolist():
        members = values[is_finite & (indices == index)]
        limits = (
            np.format_float_positional(limit, 4, fractional=False, trim="-")
            for limit in (members.min(), members.max())
        )
        names[index] = " to ".join(dict.fromkeys(limits))
    levels = [
        names[index] if finite else "" for index, finite in zip(indices, is_finite, strict=True)
    ]
    positions = {name: GroupStyle(position=index) for index, name in names.items()}
    return _create_encoding(title, levels, complete_group_styles(positions, positions))
