"""A sample's cells as checked sizes: one for each individual and variable, in groups."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from morpho_core.model.arrays import FloatArray, IntArray
from morpho_core.model.errors import MorphoError, format_count, format_list
from morpho_core.model.groups import index_groups, infer_groups_from_prefixes
from morpho_core.model.sample import Sample, make_names_unique

from .columns import SCORE_WORDS, ColumnKind, classify_columns, find_size_columns
from .confounders import find_confounders
from .elements import find_elements, find_side_column
from .groups import Grouping, assign_groups
from .individuals import index_individuals, list_identifier_columns
from .labels import list_levels, normalize_labels
from .logarithms import LOG_NAMES, has_log_title
from .options import InputOptions, Scale
from .sexes import SEX_FORMAT_HINT, find_sex_column, parse_sexes
from .sizes import SizeColumn, read_size_column
from .suspects import find_suspect_cells, resolve_suspect_cells
from .titles import has_keyword
from .variables import find_matching_columns

MAX_SIZE_CELLS = 20_000_000
_MIN_BLOCKING_FRACTION = 0.5
_MAX_CLASS_COUNT = 4
_NAME_PREFIX = "The start of each name"


@dataclass(frozen=True, eq=False)
class Measurements:
    """Sizes that are ready for an analysis.

    `sizes` and `source_rows` are (individuals, variables). `source_rows` is the first row of the
    sample behind each size, or -1 where the individual has no row for that tooth or bone.
    `individual_indices` has each row's individual, and `groups` each group's individuals.
    `steps` are sentences for the methods paragraph.
    """

    variables: tuple[str, ...]
    sizes: FloatArray
    source_rows: IntArray
    individual_indices: IntArray
    groups: dict[str, IntArray]
    steps: tuple[str, ...]
    warnings: tuple[str, ...]

    def select_sizes(self, variables: Sequence[str]) -> FloatArray:
        """Return (individuals, variables), matched ignoring case, and NaN for an absent one."""
        indices = {variable.casefold(): index for index, variable in enumerate(self.variables)}
        padded = np.column_stack([self.sizes, np.full(len(self.sizes), np.nan)])
        return padded[:, [indices.get(variable.casefold(), -1) for variable in variables]]


def prepare_measurements(
    sample: Sample, titles: Sequence[str], options: InputOptions
) -> Measurements:
    """Read the columns `titles`, or raise `MorphoError` where the user must decide."""
    columns = _read_columns(sample, titles, options.scale)
    grouping, element_columns, elements = _label_rows(sample, titles, options)
    strata = _select_strata(_pair_strata(grouping, elements), options)

    suspects = find_suspect_cells(sample, columns, strata)
    decision = resolve_suspect_cells(sample, suspects, options.suspect_values)
    row_sizes = np.column_stack([column.sizes for column in columns])
    row_sizes[[stratum is None for stratum in strata]] = np.nan
    if options.suspect_values == "exclude":
        for cell in suspects:
            row_sizes[cell.row, list(titles).index(cell.title)] = np.nan

    individual_indices = index_individuals(sample, grouping.labels, bool(element_columns))
    element_names = sorted(set(elements))
    element_indices = np.searchsorted(element_names, elements).astype(np.int64)
    sizes, source_rows, averaged_count = _average_rows(
        row_sizes, individual_indices, element_indices
    )
    if options.selected_elements:
        element_mask = np.isin(element_names, options.selected_elements)
        variable_mask = np.tile(element_mask, len(columns))
        sizes, source_rows = sizes[:, variable_mask], source_rows[:, variable_mask]
        element_names = list(compress(element_names, element_mask))
    variables = [
        f"{name} ({element or 'unspecified'})" if element_columns else name
        for name in make_names_unique(column.name for column in columns)
        for element in element_names or [""]
    ]
    first_rows = np.unique(individual_indices, return_index=True)[1].tolist()
    groups = _index_individuals_by_group([grouping.labels[row] for row in first_rows])

    steps = _describe_columns(columns)
    if len(groups) > 1:
        steps.append(f"Specimens were grouped by “{grouping.title}”.")
    if options.selected_groups:
        groups = {name: rows for name, rows in groups.items() if name in options.selected_groups}
    if element_columns:
        by = format_list(f"“{title}”" for title in element_columns)
        steps.append(f"Each element, by {by}, was a separate variable.")
    notices = [decision] if decision else []
    if averaged_count:
        notices.append(
            "Repeated values, such as left and right, were averaged in "
            f"{format_count(averaged_count, 'individual')}, so that each counts once."
        )
    skipped_titles = {*titles, *element_columns, grouping.title}
    labels = _collect_label_columns(sample, skipped_titles, first_rows)
    if not grouping.has_taxa:
        labels |= _collect_name_prefixes(sample, first_rows)
    confounding = _check_confounders(
        compute_residuals(sizes, groups), groups, labels, grouping, options
    )
    return Measurements(
        tuple(variables),
        sizes,
        source_rows,
        individual_indices,
        groups,
        steps=(*steps, *notices),
        warnings=(*grouping.warnings, *confounding, *notices),
    )


def list_groups_and_elements(
    sample: Sample, titles: Sequence[str], options: InputOptions
) -> tuple[list[str], list[str]]:
    """Return the names that `options.selected_groups` and `selected_elements` can hold."""
    grouping, _, elements = _label_rows(sample, titles, options)
    return sorted(set(filter(None, grouping.labels))), sorted(set(filter(None, elements)))


def _label_rows(
    sample: Sample, titles: Sequence[str], options: InputOptions
) -> tuple[Grouping, dict[str, tuple[str, ...]], list[str]]:
    """Return the rows' groups, the columns that name their elements, and those elements."""
    grouping = assign_groups(sample, options)
    element_columns = find_elements(sample, titles)
    # A column that the user groups by must not also divide the variables.
    element_columns.pop(grouping.title, None)
    return grouping, element_columns, _join_labels(element_columns, len(sample))


def _select_strata(
    strata: list[tuple[str, str] | None], options: InputOptions
) -> list[tuple[str, str] | None]:
    """Replace each (group, element) pair that `options` does not select by None."""
    selections = {"group": options.selected_groups, "tooth or bone": options.selected_elements}
    selected_strata = strata
    for index, (noun, names) in enumerate(selections.items()):
        labels = sorted({stratum[index] for stratum in strata if stratum})
        if unknown := [name for name in names if name not in labels]:
            choices = format_list(filter(None, labels), 12) or "none"
            raise MorphoError(f"There is no {noun} “{unknown[0]}”. The table has {choices}.")
        if names:
            selected_strata = [s if s and s[index] in names else None for s in selected_strata]
    if strata and any(selections.values()) and not any(selected_strata):
        raise MorphoError("The selected groups have none of the selected teeth or bones.")
    return selected_strata


def prepare_comparative_measurements(
    sample: Sample, titles: Sequence[str], options: InputOptions, role: str
) -> Measurements | None:
    """Read a second table's counterparts of `titles`, if it has any. `role` prefixes errors."""
    own_titles = find_matching_columns(sample, titles)
    if not own_titles or not len(sample):
        return None
    own_options = replace(
        options,
        pool=False,
        selected_elements=(),
        group=options.group if options.group in sample.columns else "",
        scale=options.scale if set(own_titles) <= set(titles) else "auto",
    )
    try:
        return prepare_measurements(sample, own_titles, own_options)
    except MorphoError as error:
        raise MorphoError(f"{role}: {error}") from None


def compute_residuals(sizes: FloatArray, groups: dict[str, IntArray]) -> FloatArray:
    """Return each individual's mean deviation in log size from its group; NaN if it has none."""
    residuals = np.full(len(sizes), np.nan)
    for indices in groups.values():
        logs = np.ma.masked_invalid(np.log(sizes[indices]))
        residuals[indices] = (logs - logs.mean(axis=0)).mean(axis=1).filled(np.nan)
    return residuals


def find_cell_problems(sample: Sample) -> dict[tuple[int, str], str]:
    """Return a message for each suspect size or invalid sex, by row and column title."""
    columns = []
    for title in find_size_columns(sample):
        # An unstated log base concerns the whole column, and is reported by the analysis.
        with suppress(MorphoError):
            columns.append(read_size_column(sample, title))
    element_columns = find_elements(sample, [column.title for column in columns])
    elements = _join_labels(element_columns, len(sample))
    strata = _pair_strata(assign_groups(sample, InputOptions()), elements)
    # Each column is tested alone, so every cell that can stop an analysis is marked.
    problems = {
        (cell.row, cell.title): f"“{cell.text}” {cell.reason}."
        for column in columns
        for cell in find_suspect_cells(sample, [column], strata)
    }
    if title := find_sex_column(sample):
        cells = sample.columns[title]
        for row in parse_sexes(cells).invalid_rows:
            problems[row, title] = f"“{cells[row]}” is not a sex. {SEX_FORMAT_HINT}."
    return problems


def _read_columns(sample: Sample, titles: Sequence[str], scale: Scale) -> list[SizeColumn]:
    """A stated log base applies to the columns titled as logs, or to all if none is."""
    has_log_titles = any(map(has_log_title, titles))
    columns = []
    for title in titles:
        is_exempt = scale in LOG_NAMES and has_log_titles and not has_log_title(title)
        columns.append(read_size_column(sample, title, "auto" if is_exempt else scale))
    return columns


def _join_labels(columns: dict[str, tuple[str, ...]], row_count: int) -> list[str]:
    if not columns:
        return [""] * row_count
    return [" ".join(filter(None, labels)) for labels in zip(*columns.values(), strict=True)]


def _pair_strata(grouping: Grouping, elements: list[str]) -> list[tuple[str, str] | None]:
    pairs = zip(grouping.labels, elements, strict=True)
    return [None if group is None else (group, element) for group, element in pairs]


def _average_rows(
    row_sizes: FloatArray, individual_indices: IntArray, element_indices: IntArray
) -> tuple[FloatArray, IntArray, int]:
    """Return `sizes` and `source_rows`, and the number of individuals with averaged values."""
    row_count, column_count = row_sizes.shape
    individual_count = int(individual_indices.max(initial=-1)) + 1
    shape = individual_count, int(element_indices.max(initial=0)) + 1, column_count
    if np.prod(shape) > MAX_SIZE_CELLS:
        raise MorphoError(
            f"{shape[0]:,} individuals by {shape[1] * shape[2]:,} variables are past the limit of "
            f"{MAX_SIZE_CELLS:,} values. Use fewer variables or specimens."
        )
    index = individual_indices, element_indices
    present_mask = ~np.isnan(row_sizes)
    totals, counts = np.zeros(shape), np.zeros(shape, np.int64)
    np.add.at(totals, index, np.nan_to_num(row_sizes))
    np.add.at(counts, index, present_mask)
    sizes = np.divide(totals, counts, out=np.full(shape, np.nan), where=counts > 0)

    # Rows with a value rank before rows without, and 2 × row_count stands for no row.
    ranks = np.full(shape, 2 * row_count)
    np.minimum.at(
        ranks, index, np.arange(row_count)[:, None] + np.where(present_mask, 0, row_count)
    )
    source_rows = np.where(ranks < 2 * row_count, ranks % max(row_count, 1), -1)

    flat_shape = individual_count, shape[1] * column_count
    return (
        sizes.transpose(0, 2, 1).reshape(flat_shape),
        source_rows.transpose(0, 2, 1).reshape(flat_shape),
        int((counts > 1).any(axis=(1, 2)).sum()),
    )


def _index_individuals_by_group(labels: list[str | None]) -> dict[str, IntArray]:
    groups = index_groups(label or "" for label in labels) or {"": list(range(len(labels)))}
    return {name: np.array(indices, np.int64) for name, indices in groups.items()}


def _describe_columns(columns: list[SizeColumn]) -> list[str]:
    steps = []
    for scale, name in LOG_NAMES.items():
        if titles := [f"“{column.title}”" for column in columns if column.scale == scale]:
            steps.append(f"The {name} in {format_list(titles, 12)} were converted back to sizes.")
    if zero_count := sum(column.zero_count for column in columns):
        steps.append(f"Zeros were read as missing values ({format_count(zero_count, 'cell')}).")
    return steps


def _collect_label_columns(
    sample: Sample, skipped_titles: set[str], first_rows: list[int]
) -> dict[str, list[str]]:
    """Return each individual's label in each categorical column that is not otherwise used."""
    kinds = classify_columns(sample)
    skipped_titles = skipped_titles | {find_sex_column(sample), find_side_column(sample)}
    skipped_titles.update(list_identifier_columns(sample))
    columns = {}
    for title, cells in sample.columns.items():
        # Taxa are often coded as 0 and 1, or as 1, 2, 3.
        is_coded = (
            kinds.get(title) in (ColumnKind.SCORE, ColumnKind.FLAG)
            and not has_keyword(title, SCORE_WORDS)
            and len(list_levels(normalize_labels(cells))) <= _MAX_CLASS_COUNT
        )
        is_categorical = is_coded or kinds.get(title) in (None, ColumnKind.LABEL)
        if is_categorical and title not in skipped_titles:
            labels = normalize_labels(cells)
            columns[title] = [labels[row] for row in first_rows]
    return columns


def _collect_name_prefixes(sample: Sample, first_rows: list[int]) -> dict[str, list[str]]:
    """Return the names' prefixes as a column, if they could be codes of taxa rather than sexes."""
    prefixes = infer_groups_from_prefixes(sample.names)
    if not prefixes or not all(len(prefix) > 1 and prefix.isupper() for prefix in prefixes):
        return {}
    return {_NAME_PREFIX: [prefixes[row] for row in first_rows]}


def _check_confounders(
    residuals: FloatArray,
    groups: dict[str, IntArray],
    columns: dict[str, list[str]],
    grouping: Grouping,
    options: InputOptions,
) -> list[str]:
    """Warn of the strongest confounder, or raise if it may hold taxa or age classes."""
    warnings = []
    for confounder in find_confounders(residuals, groups, columns):
        title, fraction = confounder.title, confounder.explained_fraction
        scope = f" in {confounder.group}" if confounder.group else ""
        is_column = title != _NAME_PREFIX
        subject = f"“{title}”" if is_column else title
        finding = f"{subject} explains {fraction:.0%} of the variation in size{scope}"
        # Within known taxa, a column of many classes is a site or a source, not another taxon.
        may_hold_taxa = (
            not grouping.has_taxa or len(list_levels(columns[title])) <= _MAX_CLASS_COUNT
        )
        if fraction >= _MIN_BLOCKING_FRACTION and may_hold_taxa and not options.groups_confirmed:
            override = (
                f"choose “{grouping.title}” there"
                if grouping.title
                else "tick Advanced ▸ Pool the groups (--pool)"
            )
            advice = "Choose it under Groups (--group)" if is_column else "Add a Species column"
            raise MorphoError(
                f"{finding}, so its classes would pass for sexes. {advice}. To ignore it, "
                f"{override}."
            )
        if is_column:
            warnings.append(f"{finding}, which counts as dimorphism. Consider it under Groups.")
    return warnings[:1]
