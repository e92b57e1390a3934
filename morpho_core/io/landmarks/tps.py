"""TPS files, from tpsDig and geomorph."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from morpho_core.io.common.metadata import (
    format_conventions_comment,
    format_field,
    format_semilandmark_comment,
    format_status_comment,
    join_fields,
    parse_conventions_comment,
    parse_field,
    parse_semilandmark_comment,
    parse_status_comment,
    remove_fields,
)
from morpho_core.io.common.read_context import ReadContext, split_tokens
from morpho_core.io.common.sample_builder import build_sample, make_specimen_names
from morpho_core.io.common.sources import get_stem
from morpho_core.io.common.writing import format_points, join_lines, write_lines
from morpho_core.io.photographs.scales import PIXEL_UNIT, get_pixel_positions, is_in_pixels
from morpho_core.io.photographs.tps_images import match_orientations, read_named_photographs
from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import format_count
from morpho_core.model.photograph import Photograph
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

from .scales import apply_scales

SIGNATURE = re.compile(r"^[ \t]*LM3?[ \t]*=[ \t]*\d", re.IGNORECASE | re.MULTILINE)

# A leading newline makes the search several times faster than ^ does.
_KEY = re.compile(r"\n[ \t]*([A-Za-z][A-Za-z0-9_]*)[ \t]*=(.*)")
_FIRST_KEY = re.compile(_KEY.pattern.removeprefix(r"\n"))
_POINT_COUNT = re.compile(r"\s*([0-9]{1,18})(?![0-9])(.*)")
_RESAMPLE_HINT = "Resample them to equal counts in tpsDig."
_ORIENTATION_FIELD = "image orientation"
_PIXEL_DECIMALS = 8

type _Curves = tuple[tuple[int, ...], ...]


@dataclass
class _TpsRecord:
    """One specimen. `blocks` holds its landmarks, then each curve."""

    line: int
    blocks: list[FloatArray] = field(default_factory=list)
    outlines: list[FloatArray] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)


def read_tps(context: ReadContext) -> Sample:
    """Read landmarks and curves, or outlines if there are neither, multiplied by SCALE."""
    records = _parse_records(context)
    names = _choose_names(records)
    photographs = read_named_photographs(
        context, [record.keys.get("IMAGE", "") for record in records]
    )
    if any(len(block) for record in records for block in record.blocks):
        coordinates, curves = _stack_coordinates(context, records, names)
        if any("OUTLINES" in record.keys for record in records):
            context.notes.append("Outlines were left out, since their points do not correspond.")
    elif photographs and not any("OUTLINES" in record.keys for record in records):
        sample = Sample(np.empty((len(records), 0, 2)), make_specimen_names(context, names))
        return _apply_record_scales(
            context, _add_photographs(context, sample, records, photographs), records
        )
    else:
        coordinates, curves = _stack_outlines(context, records)
    landmark_count = coordinates.shape[1]
    comments = [record.keys.get("COMMENT", "") for record in records]
    unit, frame = parse_conventions_comment(comments[0])
    scheme = replace(Scheme.from_count(landmark_count), curves=curves)
    sample = build_sample(
        context,
        coordinates,
        [
            parse_field(text, "full name") or name
            for text, name in zip(comments, names, strict=True)
        ],
        scheme=parse_semilandmark_comment(comments[0], scheme),
        status=np.array([parse_status_comment(text, landmark_count) for text in comments]),
        columns=_collect_columns(records, names),
        unit=unit,
        frame=frame,
    )
    if photographs and sample.dimensions == 2:
        sample = _add_photographs(context, sample, records, photographs)
    return _apply_record_scales(context, sample, records)


def _add_photographs(
    context: ReadContext,
    sample: Sample,
    records: list[_TpsRecord],
    photographs: tuple[Photograph, ...],
) -> Sample:
    """Attach `photographs` to a sample whose coordinates are not yet multiplied by SCALE."""
    comments = [record.keys.get("COMMENT", "") for record in records]
    orientations = [parse_field(comment, _ORIENTATION_FIELD) for comment in comments]
    photographs = match_orientations(context, photographs, sample.coordinates, orientations)
    return replace(sample, photographs=photographs, notes=tuple(context.notes))


def _parse_records(context: ReadContext) -> list[_TpsRecord]:
    text = context.text
    if first := re.search(r"(?im)^[ \t]*(LM3?=)([0-9]{1,18})", text[:10_000]):
        context.check_counts(1 + text.count(f"\n{first[1]}", first.end()), int(first[2]))
    keys = [*filter(None, [_FIRST_KEY.match(text)]), *_KEY.finditer(text)]
    ends = [*(key.start() for key in keys[1:]), len(text)]
    records: list[_TpsRecord] = []
    leading_keys: dict[str, str] = {}
    line, offset, is_outline = 1, 0, False
    for key, end in zip(keys, ends, strict=False):
        line += text.count("\n", offset, key.end())
        offset = key.end()
        name = key[1].upper()
        if name in ("LM", "LM3"):
            records.append(_TpsRecord(line))
            context.check_counts(len(records), len(records[0].blocks[0]) if records[1:] else 0)
        if not records:
            leading_keys[name] = key[2].strip()
            continue
        if name in ("LM", "LM3", "CURVES", "OUTLINES"):
            is_outline = name == "OUTLINES"
        record = records[-1]
        if name not in ("LM", "LM3", "POINTS"):
            record.keys[name] = key[2].strip()
        elif not is_outline:
            record.blocks.append(_parse_points(context, records, key, end, line))
        elif not any(map(len, record.blocks)):
            record.outlines.append(_parse_points(context, records, key, end, line))
    if not records:
        raise context.create_error("has no line such as LM=12, so it is not a TPS file.")
    for name in leading_keys.keys() - records[-1].keys.keys():
        # A key at the start of the file, and not at its end, precedes each specimen's points.
        values = [leading_keys[name], *(record.keys.get(name, "") for record in records)]
        for record, value in zip(records, values, strict=False):
            record.keys[name] = value
    return records


def _parse_points(
    context: ReadContext, records: list[_TpsRecord], key: re.Match[str], end: int, line: int
) -> FloatArray:
    """Parse the points between `key` and `end`. Text after the count is the last record's ID."""
    header = _POINT_COUNT.match(key[2])
    if not header:
        raise context.create_error(f"{key[1]}= needs the number of points after it.", line)
    point_count, is_3d_key = int(header[1]), key[1].endswith("3")
    context.check_counts(1, point_count)
    if name := header[2].strip():
        records[-1].keys["ID"] = name
    values = context.parse_text_range(key.end(), end)
    first_row = context.text[key.end() : min(end, key.end() + 500)].lstrip().partition("\n")[0]
    width = len(split_tokens(first_row))
    if width not in (2, 3):
        width = 3 if is_3d_key or values.size == 3 * point_count else 2
    if values.size != point_count * width or (point_count and is_3d_key and width != 3):
        raise context.create_error(
            f"specimen {len(records)} declares {key[1]}={point_count}, but {values.size} numbers "
            "follow. Correct the count or the coordinates.",
            line,
        )
    return values.reshape(point_count, width)


def _choose_names(records: list[_TpsRecord]) -> list[str]:
    """Use the image names if the IDs are only counters, and the IDs otherwise."""
    ids = [record.keys.get("ID", "") for record in records]
    images = [get_stem(record.keys.get("IMAGE", "")) for record in records]
    max_counter = 2 * len(ids) + 100
    are_counters = all(
        text.isdecimal() and len(text) < 9 and int(text) <= max_counter for text in ids if text
    )
    if are_counters and all(images) and (len(set(images)) > 1 or len(images) == 1):
        return images
    if ids in (["0"], ["1"]):
        return [""]
    return [text or image for text, image in zip(ids, images, strict=True)]


def _collect_columns(records: list[_TpsRecord], names: list[str]) -> dict[str, list[str]]:
    ids = [record.keys.get("ID", "") for record in records]
    comments = [remove_fields(record.keys.get("COMMENT", "")) for record in records]
    columns = {"ID": ids if ids != names and len(ids) > 1 else [], "comment": comments}
    return {title: cells for title, cells in columns.items() if any(cells)}


def _stack_coordinates(
    context: ReadContext, records: list[_TpsRecord], names: list[str]
) -> tuple[FloatArray, _Curves]:
    """Return each specimen's landmarks and curve points. A record without points is all NaN."""
    digitised = {i: record for i, record in enumerate(records) if any(map(len, record.blocks))}
    shapes = {
        index: (len(record.blocks[0]), *{block.shape[1] for block in record.blocks if len(block)})
        for index, record in digitised.items()
    }
    expected_shape = Counter(shapes.values()).most_common(1)[0][0]
    for index, shape in shapes.items():
        if shape != expected_shape or len(shape) > 2:
            raise context.create_error(
                f"specimen {names[index] or index + 1} has {format_count(shape[0], 'landmark')} "
                f"in {shape[-1]}D, but the others have {expected_shape[0]} in "
                f"{expected_shape[1]}D. Write -1 for each coordinate of a missing landmark.",
                records[index].line,
            )
    sizes, *other_sizes = {tuple(map(len, record.blocks)) for record in digitised.values()}
    if other_sizes:
        if not expected_shape[0]:
            raise context.create_error(
                f"has curves whose numbers of points differ. {_RESAMPLE_HINT}"
            )
        context.notes.append(
            f"Curves were left out: their numbers of points differ. {_RESAMPLE_HINT}"
        )
        sizes = sizes[:1]
    elif sizes[1:]:
        context.notes.append(
            f"The {format_count(sizes[0], 'landmark')} are followed by {sum(sizes[1:])} points on "
            f"{format_count(len(sizes) - 1, 'curve')}."
        )
    context.check_counts(len(records), sum(sizes))
    coordinates = np.full((len(records), sum(sizes), expected_shape[1]), np.nan)
    for index, record in digitised.items():
        blocks = [block for block in record.blocks[: len(sizes)] if len(block)]
        coordinates[index] = np.concatenate(blocks)
    bounds = pairwise(accumulate(sizes))
    return coordinates, tuple(tuple(range(start, stop)) for start, stop in bounds if stop > start)


def _stack_outlines(context: ReadContext, records: list[_TpsRecord]) -> tuple[FloatArray, _Curves]:
    """Return outlines of equal point counts as closed curves."""
    outlines = [[block for block in record.outlines if len(block)] for record in records]
    layouts = {tuple(block.shape for block in blocks) for blocks in outlines if blocks}
    if not layouts:
        if any(record.keys.get("OUTLINES", "0") != "0" for record in records):
            raise context.create_error(
                "holds only outlines, without coordinates. Save them as x, y points in tpsDig."
            )
        raise context.create_error("holds no landmarks yet. Digitise them in tpsDig first.")
    sizes, widths = zip(*next(iter(layouts)), strict=True)
    if len(layouts) > 1 or len(set(widths)) > 1:
        raise context.create_error(
            f"holds only outlines, whose numbers of points differ. {_RESAMPLE_HINT}"
        )
    context.check_counts(len(records), sum(sizes))
    coordinates = np.full((len(records), sum(sizes), widths[0]), np.nan)
    for index, blocks in enumerate(outlines):
        if blocks:
            coordinates[index] = np.concatenate(blocks)
    context.notes.append(
        "The file holds only outlines. They were read as closed curves, whose first points are "
        "assumed to correspond."
    )
    bounds = pairwise(accumulate(sizes, initial=0))
    return coordinates, tuple((*range(start, stop), start) for start, stop in bounds)


def _apply_record_scales(context: ReadContext, sample: Sample, records: list[_TpsRecord]) -> Sample:
    context.scales = []
    in_pixels = replace(sample, unit=sample.unit or PIXEL_UNIT) if sample.photographs else sample
    if not any("SCALE" in record.keys for record in records):
        return in_pixels
    if context.settings.scale == "ignore":
        return replace(sample, unit="px", notes=(*sample.notes, "SCALE was ignored."))
    cells = [record.keys.get("SCALE", "").replace(",", ".") for record in records]
    scales = ReadContext(context.source).parse_cells(cells, [record.line for record in records])
    context.scales = scales[scales > 0].tolist()
    if sample.photographs and not context.scales:
        return in_pixels
    return apply_scales(context, sample, scales, context.scales)


def write_tps(sample: Sample, path: Path, *, use_curve_blocks: bool = True) -> None:
    """Write a TPS file. Curves that CURVES blocks cannot express are listed in a comment.

    A specimen with a photograph is written as tpsDig does: in pixels, with IMAGE and SCALE.
    """
    scheme = sample.scheme
    curve_indices = [index for curve in scheme.curves for index in curve]
    fixed_count = len(scheme) - len(curve_indices)
    # Blocks follow the landmarks, and cannot share points with them or with each other.
    are_trailing = fixed_count > 0 and curve_indices == list(range(fixed_count, len(scheme)))
    if use_curve_blocks and are_trailing:
        block_curves, scheme = scheme.curves, replace(scheme, curves=())
    else:
        block_curves, fixed_count = (), len(scheme)
    key = "LM3" if sample.dimensions == 3 else "LM"
    # geomorph parses the first line of a record that contains SCALE, even if it is the ID.
    needs_scale = any("SCALE" in name.upper() for name in sample.names)
    is_scaled = bool(sample.photographs) and not is_in_pixels(sample)
    if sample.photographs:
        needs_scale = is_scaled
    conventions = format_conventions_comment(sample)

    def format_record(index: int) -> str:
        points, name = sample.coordinates[index], sample.names[index]
        photograph = sample.photographs[index] if sample.photographs else None
        missing_text = "-1" if sample.photographs else "NA"
        if photograph:
            points = get_pixel_positions(sample, index).round(_PIXEL_DECIMALS)
        lines = [f"{key}={fixed_count}", *format_points(points[:fixed_count], missing_text)]
        if block_curves:
            lines.append(f"CURVES={len(block_curves)}")
        for curve in block_curves:
            lines += [f"POINTS={len(curve)}", *format_points(points[list(curve)], missing_text)]
        if photograph:
            # geomorph applies no SCALE unless every record has one, undigitised ones included.
            if photograph.scale or (is_scaled and np.isnan(points).all()):
                lines.append(f"SCALE={np.format_float_positional(photograph.scale, trim='-')}")
            if photograph.file_name:
                lines.append(f"IMAGE={join_lines(photograph.file_name)}")
        elif needs_scale:
            lines.append("SCALE=1")
        # geomorph finds keys such as LM= anywhere in a line.
        identifier = join_lines(name).replace("=", "-")
        lines.append(f"ID={identifier}")
        fields = [conventions, format_status_comment(sample.status[index])]
        if identifier != name:
            fields.append(format_field("full name", name))
        if photograph and photograph.orientation != 1:
            fields.append(format_field(_ORIENTATION_FIELD, str(photograph.orientation)))
        if index == 0:
            fields.append(format_semilandmark_comment(scheme))
        if comment := join_fields(fields):
            lines.append(f"COMMENT={comment}")
        return "\n".join(lines)

    write_lines(path, map(format_record, range(len(sample))))
