"""Which role a table can have in an analysis: fossils, living species or known-sex taxa."""

import re

import numpy as np

from morpho_core.model.sample import Sample

from .columns import find_length_columns, find_size_columns, parse_column
from .groups import assign_groups
from .individuals import exclude_shared_rows
from .labels import normalize_labels
from .options import InputOptions
from .sexes import find_sex_column, parse_sexes
from .titles import CENTROID_SIZE, has_keyword
from .variables import find_matching_columns

_LIVING_TAXON_WORDS = re.compile(
    r"pan|gorillas?|pongo|hylobates|symphalangus|nomascus|papio|macaca|sapiens|troglodytes"
    r"|paniscus|humans?|chimp(anzee)?s?|bonobos?|orang(utan)?s?|gibbons?|extant|living|modern"
)
_MAX_LIVING_MISSING_FRACTION = 0.5


def compute_missing_fraction(sample: Sample) -> float:
    """Return the fraction of empty cells in the columns of lengths."""
    masks = [parse_column(sample.columns[title]).empty for title in find_length_columns(sample)]
    return float(np.mean(masks)) if masks else 0.0


def compute_sexed_fraction(sample: Sample) -> float:
    """Return the fraction of specimens with a certain sex or a numeric code for one."""
    title = find_sex_column(sample)
    if not title or not len(sample):
        return 0.0
    cells = sample.columns[title]
    coded_mask = np.isin(parse_column(cells).values, (0, 1, 2))
    return float(np.mean(coded_mask | np.isin(parse_sexes(cells).probabilities, (0, 1))))


def has_both_sexes(sample: Sample) -> bool:
    """Return whether both sexes are recorded, as words or as numeric codes."""
    title = find_sex_column(sample)
    if not title:
        return False
    parsed = parse_sexes(tuple(set(normalize_labels(sample.columns[title]))))
    return len(parsed.unresolved_codes) == 2 or bool(np.isin([0, 1], parsed.probabilities).all())


def is_probably_living(sample: Sample) -> bool:
    """Return whether the table is well filled, and names only living taxa or records most sexes."""
    if compute_missing_fraction(sample) > _MAX_LIVING_MISSING_FRACTION:
        return False
    groups = set(filter(None, assign_groups(sample, InputOptions()).labels))
    if groups and all(has_keyword(group, _LIVING_TAXON_WORDS) for group in groups):
        return True
    return compute_sexed_fraction(sample) >= 0.8


def can_represent_living(sample: Sample, fossils: Sample) -> bool:
    """Return whether `sample` is comparable, and not mostly empty beside fuller `fossils`."""
    max_fraction = max(_MAX_LIVING_MISSING_FRACTION, compute_missing_fraction(fossils))
    return is_comparable(sample, fossils) and compute_missing_fraction(sample) <= max_fraction


def is_comparable(sample: Sample, other: Sample) -> bool:
    """Return whether `sample` has a variable of `other`, and specimens of its own."""
    if sample is other:
        return False
    titles = find_size_columns(other)
    if other.landmark_count > 1 and other.landmark_count == sample.landmark_count:
        titles.append(CENTROID_SIZE)
    return (
        bool(find_matching_columns(sample, titles)) and len(exclude_shared_rows(sample, other)) > 0
    )
