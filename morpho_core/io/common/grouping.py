"""Choosing the columns that assign specimens to groups and to individuals."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from morpho_core.model.errors import format_count, format_list
from morpho_core.model.groups import index_groups, infer_groups_from_prefixes
from morpho_core.model.sample import Sample, make_names_unique

from . import column_titles
from .numbers import is_empty, is_mostly_numbers

PREFIX_COLUMN = "name prefix"
NO_INDIVIDUAL_COLUMN = "none"

_GROUP_NOTE = "Groups were taken from "
_INDIVIDUAL_NOTE = "Individuals were taken from "
_REPEAT_SUFFIX = re.compile(r" \([0-9]+\)$")
_PLACEHOLDER = re.compile(
    r"unknown|unnumbered|uncatalog(u)?ed|none|indet\.?|no (id|number)|n\.?d\.?|s\.?n\.?|0",
    re.IGNORECASE,
)


def find_group_column(sample: Sample) -> str:
    """Return the title of the column that conventionally holds groups, or ""."""
    titles = [
        title
        for pattern in column_titles.GROUP_TITLES
        for title in sample.columns
        if pattern.fullmatch(title.strip())
    ]
    titles += [
        title
        for title, cells in sample.columns.items()
        if column_titles.QUALIFIED_TAXON_TITLE.fullmatch(title) and not is_mostly_numbers(cells)
    ]
    group_counts = {
        title: len({cell for cell in sample.columns[title] if not is_empty(cell)})
        for title in titles
    }
    for title, group_count in group_counts.items():
        if group_count > 1 and (group_count < len(sample) or title == "group"):
            return title
    return next((title for title in titles if group_counts[title] == 1), "")


def group_by_column(sample: Sample, title: str) -> Sample:
    """Group by the column `title`, in which `Pan`, `pan` and `Pan ` are equal and `NA` is blank."""
    groups = _unify_spellings(sample.columns[title])
    notes = _replace_note(sample, _GROUP_NOTE, f"“{title}”.")
    return replace(sample.with_column(title, groups), group_by=title, notes=notes)


def infer_groups(sample: Sample) -> Sample:
    """Group an ungrouped sample by a column, by name prefixes, or by source file."""
    if sample.group_by:
        return sample
    if title := find_group_column(sample):
        return group_by_column(sample, title)
    prefixes = infer_groups_from_prefixes(sample.names)
    # Upper-case prefixes are museums (AMNH, USNM), and single letters are codes.
    if prefixes and all(len(p) > 1 and p.isalpha() and not p.isupper() for p in prefixes):
        origin = f"the start of each name: {format_list(dict.fromkeys(prefixes))}."
        notes = _replace_note(sample, _GROUP_NOTE, origin)
        grouped = sample.with_column(PREFIX_COLUMN, prefixes)
        return replace(grouped, group_by=PREFIX_COLUMN, notes=notes)
    file_count = len(set(sample.columns.get("file", ())))
    return group_by_column(sample, "file") if 1 < file_count < len(sample) else sample


def find_individual_column(sample: Sample, requested_title: str = "") -> str:
    """Return the column that matches `requested_title`, or else one titled like `individual`."""
    for title, cells in sample.columns.items():
        if requested_title:
            if title.strip().casefold() == requested_title.strip().casefold():
                return title
        elif column_titles.INDIVIDUAL_TITLE.fullmatch(title.strip()) or (
            column_titles.POSSIBLE_INDIVIDUAL_TITLE.fullmatch(title.strip())
            and _are_identifiers(cells)
        ):
            return title
    return ""


def infer_individuals(sample: Sample, requested_title: str = "") -> Sample:
    """Set `individual_by` from `requested_title`, a conventional title, or repeated names."""
    if requested_title.strip().casefold() == NO_INDIVIDUAL_COLUMN:
        return replace(sample, individual_by="")
    if requested_title and (title := find_individual_column(sample, requested_title)):
        return _assign_individuals(sample, title, sample.columns[title])
    if sample.individual_by:
        return sample
    if title := find_individual_column(sample):
        return _assign_individuals(sample, title, _qualify_labels(sample, sample.columns[title]))
    if labels := _find_repeated_names(sample):
        qualified_labels = _qualify_labels(sample, labels)
        if _count_repeats(qualified_labels):
            title = next((t for t, cells in sample.columns.items() if list(cells) == labels), "")
            return _assign_individuals(sample, title, qualified_labels)
    return sample


def _assign_individuals(sample: Sample, source_title: str, labels: Sequence[str]) -> Sample:
    """Use the column `source_title` if it equals the normalized `labels`, or else add a column."""
    labels = _unify_spellings(labels)
    title = source_title
    if _unify_spellings(sample.columns.get(title, ())) != labels:
        title = make_names_unique([*sample.columns, "individual"])[-1]
        sample = sample.with_column(title, labels)
    origin = f"“{source_title}”" if source_title else "the repeated names"
    summary = (
        f"{origin}: {format_count(len(sample) - _count_repeats(labels), 'individual')} "
        f"among {format_count(len(sample), 'specimen')}."
    )
    notes = _replace_note(sample, _INDIVIDUAL_NOTE, summary)
    return replace(sample, individual_by=title, notes=notes)


def _find_repeated_names(sample: Sample) -> list[str]:
    """Return the names without the ` (2)` that made them unique, if repeats are individuals."""
    known_names = set(sample.names)
    stems = [_REPEAT_SUFFIX.sub("", name) for name in sample.names]
    labels = [s if s in known_names else name for s, name in zip(stems, sample.names, strict=True)]
    if any(column_titles.REPLICATE_TITLE.fullmatch(title.strip()) for title in sample.columns):
        return labels
    # Without such a column, only landmarks under a distinctive name are a second digitization:
    # counters restart in concatenated files, and measurement tables reuse catalogue numbers.
    is_counter = all(label.isdecimal() for label in labels)
    return labels if sample.landmark_count and not is_counter and len(set(labels)) > 1 else []


def _qualify_labels(sample: Sample, labels: Sequence[str]) -> list[str]:
    """Separate equal labels that differ in taxon, collection or sex, and blank the placeholders."""
    categories = [
        _unify_spellings(cells)
        for title, cells in sample.columns.items()
        if column_titles.CATEGORY_TITLE.fullmatch(title.strip())
        or column_titles.SEX_TITLE.fullmatch(title.strip())
    ]
    # A column that is unique to each row identifies specimens, not categories.
    categories = [cells for cells in categories if len(set(cells)) < len(cells) or len(cells) < 3]
    qualified = _unify_spellings(labels)
    zero_is_number = qualified.count("0") <= qualified.count("1")
    for label, rows in index_groups(qualified).items():
        if _PLACEHOLDER.fullmatch(label) and not (label == "0" and zero_is_number):
            for row in rows:
                qualified[row] = ""
            continue
        conflicts = [cells for cells in categories if len({cells[row] for row in rows} - {""}) > 1]
        for row in rows:
            qualified[row] = " ".join([*(cells[row] for cells in conflicts), label]).strip()
    return qualified


def _are_identifiers(cells: Sequence[str]) -> bool:
    labels = {cell for cell in cells if not is_empty(cell)}
    return len(labels) > 2 and all(re.search("[0-9]", label) for label in labels)


def _count_repeats(labels: Sequence[str]) -> int:
    return sum(count - 1 for label, count in Counter(labels).items() if label)


def _unify_spellings(cells: Sequence[str]) -> list[str]:
    """Replace each cell by its commonest spelling in case and spacing, and `NA` by a blank."""

    def get_key(label: str) -> str:
        # The case of a single letter may be all that distinguishes two labels.
        return label.casefold() if len(label) > 1 else label

    labels = [" ".join(cell.split()) for cell in cells]
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(get_key(label), "" if is_empty(label) else label)
    return [spellings[get_key(label)] for label in labels]


def _replace_note(sample: Sample, prefix: str, text: str) -> tuple[str, ...]:
    return (*(note for note in sample.notes if not note.startswith(prefix)), prefix + text)
