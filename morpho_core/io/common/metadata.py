"""Metadata that exports store in comments or spare cells, as `key: value` fields joined by `; `."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

import numpy as np

from morpho_core.model.arrays import IntArray
from morpho_core.model.sample import Sample, Status
from morpho_core.model.scheme import Scheme

STATUS_BY_NAME = {status.name.lower(): status for status in Status if status != Status.OBSERVED}
# MISSING is implied by the coordinates.
LISTED_STATUSES = {
    name: status for name, status in STATUS_BY_NAME.items() if status != Status.MISSING
}

_STATUS_KEY = rf"({'|'.join(LISTED_STATUSES)}) (?:landmarks|points)"
_STATUS_FIELD = re.compile(rf"\b{_STATUS_KEY}: ([0-9 ]+)")
_ANY_FIELD = re.compile(
    rf"\b(unit|frame|full name|image orientation|curves|surface points|{_STATUS_KEY}): [^;]*(; )?"
)
# These delimit fields, or are syntax to some reader of the enclosing format.
_RESERVED_CHARACTER = re.compile(r"""[%;:,=#"'<\[\]]|[^\S ]|[\x00-\x1f]""")


def format_field(key: str, value: str) -> str:
    """Return `key: value` with reserved characters percent-encoded, or "" for an empty value."""
    encoded = _RESERVED_CHARACTER.sub(lambda match: quote(match[0]), value)
    return f"{key}: {encoded}" if value else ""


def parse_field(comment: str, key: str) -> str:
    """Return the decoded value of the field `key` in `comment`, or ""."""
    match = re.search(rf"\b{key}: ([^;\n]+)", comment)
    return unquote(match[1].strip()) if match else ""


def join_fields(fields: Iterable[str]) -> str:
    """Join the non-empty `fields` into one comment."""
    return "; ".join(filter(None, fields))


def remove_fields(comment: str) -> str:
    """Return `comment` without the fields that this module writes."""
    return _ANY_FIELD.sub("", comment)


def format_landmark_numbers(status: IntArray, requested: Status) -> str:
    """Return the 1-based numbers of the landmarks whose status is `requested`, as `3 7 8`."""
    return _format_indices(np.flatnonzero(status == requested).tolist())


def assign_status(status: IntArray, numbers: str, value: Status) -> None:
    """Set `status` to `value` at the 1-based landmark `numbers`, ignoring those out of range."""
    status[[index for index in _parse_indices(numbers) if 0 <= index < len(status)]] = value


def format_status_comment(status: IntArray) -> str:
    """Return `mirrored points: 8; estimated points: 3 7`, or "".

    The word "landmarks" is avoided because geomorph takes it for a Morphologika section.
    """
    return join_fields(
        format_field(f"{name} points", format_landmark_numbers(status, value))
        for name, value in LISTED_STATUSES.items()
    )


def parse_status_comment(comment: str, landmark_count: int) -> IntArray:
    """Return the (landmark_count,) statuses that `comment` lists."""
    status = np.zeros(landmark_count, np.uint8)
    for name, numbers in _STATUS_FIELD.findall(comment):
        assign_status(status, numbers, LISTED_STATUSES[name])
    return status


def format_conventions_comment(sample: Sample) -> str:
    """Return `unit: mm; frame: LPS`, or ""."""
    return join_fields([format_field("unit", sample.unit), format_field("frame", sample.frame)])


def parse_conventions_comment(comment: str) -> tuple[str, str]:
    """Return the unit and the frame that `comment` states."""
    return parse_field(comment, "unit"), parse_field(comment, "frame")


def format_semilandmark_comment(scheme: Scheme) -> str:
    """Return `curves: 1 5 6 2 / 3 7 4; surface points: 8 9`, or ""."""
    curves = " / ".join(map(_format_indices, scheme.curves))
    surface_points = _format_indices(scheme.surface_points)
    return join_fields(
        [format_field("curves", curves), format_field("surface points", surface_points)]
    )


def parse_semilandmark_comment(comment: str, scheme: Scheme) -> Scheme:
    """Return `scheme` with the curves and surface points that `comment` lists."""

    def parse_index_lists(key: str) -> tuple[tuple[int, ...], ...]:
        text = parse_field(comment, key)
        lists = tuple(map(_parse_indices, text.split("/")))
        is_valid = all(0 <= index < len(scheme) for indices in lists for index in indices)
        return lists if is_valid and re.fullmatch(r"[0-9 /]+", text) else ()

    curves = tuple(curve for curve in parse_index_lists("curves") if len(curve) > 1)
    surface_points = next(iter(parse_index_lists("surface points")), ())
    return replace(scheme, curves=curves or scheme.curves, surface_points=surface_points)


def format_semilandmark_cell(scheme: Scheme) -> str:
    """Return `curves: 1 5-24 2; checksum: 1c291ca3`, or "".

    Ranges keep it within a spreadsheet's cell. The checksum is that of the landmarks' names.
    """

    def abbreviate_runs(match: re.Match[str]) -> str:
        numbers = np.array(match[0].split(), int)
        runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
        return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

    comment = re.sub(r"[0-9]+( [0-9]+)+", abbreviate_runs, format_semilandmark_comment(scheme))
    return comment and join_fields([comment, _format_checksum(scheme.names)])


def parse_semilandmark_cell(cell: str, labels: Sequence[str]) -> Scheme | None:
    """Return the scheme that `cell` describes, or `None` if it was written for other `labels`."""
    if not cell or not cell.endswith(_format_checksum(labels)):
        return None
    landmark_count = len(labels)

    def expand_run(match: re.Match[str]) -> str:
        return _format_indices(range(int(match[1]) - 1, min(int(match[2]), landmark_count + 1)))

    comment = re.sub(r"([0-9]{1,9})-([0-9]{1,9})", expand_run, cell)
    return parse_semilandmark_comment(comment, Scheme.from_count(landmark_count))


def _format_checksum(labels: Sequence[str]) -> str:
    text = ",".join(re.sub(r"[\W_]", "", label.casefold()) for label in labels)
    return f"checksum: {zlib.crc32(text.encode()):08x}"


def _format_indices(indices: Iterable[int]) -> str:
    return " ".join(str(index + 1) for index in indices)


def _parse_indices(numbers: str) -> tuple[int, ...]:
    return tuple(int(number) - 1 for number in re.findall(r"[0-9]{1,9}", numbers))
