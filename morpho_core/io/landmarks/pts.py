"""Landmark Editor's .pts: one specimen, with single points (S), curves (C) and patches (P)."""

import re
from collections import defaultdict

import numpy as np

from morpho_core.io.common.read_context import ReadContext, split_tokens
from morpho_core.io.common.sample_builder import build_sample
from morpho_core.model.errors import format_count
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

SIGNATURE = re.compile(r"\A\s*Version[ \t]+1[.,]0\s+(\d{1,18})[ \t]*\n", re.IGNORECASE)

_CURVE_LABEL = re.compile(r"(C\d+)-\d+")


def read_pts(context: ReadContext) -> Sample:
    """Read the points, with a curve for each set of labels such as C000-001."""
    header = SIGNATURE.match(context.text)
    if not header:
        raise context.create_error("does not start with “Version 1.0” and a count of points.")
    point_count = int(header[1])
    context.check_declared_count(point_count, "point", 6)
    context.check_counts(1, point_count)
    first_line = context.get_line_number(header.end())
    numbered_rows = enumerate(context.text[header.end() :].split("\n"), first_line)
    rows = {line: split_tokens(row) for line, row in numbered_rows if row.strip()}
    if len(rows) != point_count:
        raise context.create_error(
            f"declares {point_count} points, but has {len(rows)}.", first_line - 1
        )
    for line, row in rows.items():
        if len(row) < 4:
            raise context.create_error("a point needs a label and three coordinates.", line)
    points = context.parse_cells(
        [cell for row in rows.values() for cell in row[-3:]], list(rows), "."
    )
    labels = tuple(" ".join(row[:-3]) for row in rows.values())
    curves = defaultdict(list)
    for index, label in enumerate(labels):
        if match := _CURVE_LABEL.fullmatch(label):
            curves[match[1]].append(index)
    digitised = points.reshape(-1, 3)[np.abs(points[::3]) != 9999]
    if duplicate_count := len(digitised) - len(np.unique(digitised, axis=0)):
        context.notes.append(
            f"{format_count(duplicate_count, 'point')} repeat others exactly, as curve ends do."
        )
    scheme = Scheme(labels, curves=tuple(map(tuple, curves.values())))
    return build_sample(context, points.reshape(1, point_count, 3), labels=labels, scheme=scheme)
