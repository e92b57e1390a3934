"""The groups that are estimated separately: two species pooled would pass for two sexes."""

import re
from dataclasses import dataclass

from morpho_core.model.errors import format_count, format_list
from morpho_core.model.sample import Sample

from .caching import cache_by_sample
from .columns import MEASURED_KINDS, classify_columns
from .elements import find_side_column
from .labels import list_levels, normalize_labels
from .options import InputOptions
from .sexes import find_sex_column
from .titles import has_keyword, resolve_column_title, split_words

NO_GROUP = "No group"

_SPECIES_WORDS = re.compile(r"species|specie|especes?|especies?|taxon\w*|taxa|binomial|binomen")
_SPECIES_ABBREVIATIONS = re.compile(r"sp|spp|art")
_GENUS_WORDS = re.compile(r"genus|genera|gattung")
_PRIMATE_NAMES = re.compile(
    r"homo|pan|gorillas?|pongo|hylobates|symphalangus|nomascus|papio|macaca|mandrillus|colobus"
    r"|\w+pithecus|\w+anthropus|\w*cebus|alouatta|ateles|proconsul|humans?|chimp(anzee)?s?"
    r"|bonobos?|orang(utan)?s?|gibbons?|siamangs?|baboons?|macaques?|neanderth?als?"
)
_ABBREVIATED_BINOMIAL = re.compile(r"[A-Z][a-z]?\. ?[a-z]{3,}")


@dataclass(frozen=True)
class Grouping:
    """`labels` has each row's group: None if it is left out, and "" if there are no groups."""

    labels: tuple[str | None, ...]
    title: str = ""
    has_taxa: bool = False
    warnings: tuple[str, ...] = ()


def assign_groups(sample: Sample, options: InputOptions) -> Grouping:
    """Group by `options.group`, or else by taxon or by the sample's groups, whichever is finer."""
    taxon_title, taxa = _find_taxa(sample)
    title = "" if options.pool else _select_group_column(sample, options)
    labels = normalize_labels(sample.columns.get(title, ("",) * len(sample)))
    taxon_counts = _count_taxa_by_group(labels, taxa)
    mixed_groups = [group or "all specimens" for group, count in taxon_counts.items() if count > 1]

    warnings = []
    if options.pool or options.group:
        if mixed_groups:
            warnings.append(
                f"Taxa of “{taxon_title}” are pooled in {format_list(mixed_groups)}. Their "
                "differences in size count as dimorphism."
            )
    elif taxon_title and (mixed_groups or title in ("", taxon_title)):
        title, labels = taxon_title, taxa
        if len(list_levels(taxa)) > 1 and "" in taxa:
            count = format_count(taxa.count(""), "specimen")
            warning = (
                f"Left out: {count} with an empty cell in “{title}”, which may be of any taxon."
            )
            return Grouping(tuple(taxon or None for taxon in taxa), title, True, (warning,))
    if not any(labels):
        return Grouping(labels, "", bool(taxon_title), tuple(warnings))
    named_labels = tuple(label or NO_GROUP for label in labels)
    return Grouping(named_labels, title, bool(taxon_title), tuple(warnings))


def _select_group_column(sample: Sample, options: InputOptions) -> str:
    if options.group:
        return resolve_column_title(sample, options.group)
    if sample.group_by in (find_sex_column(sample), find_side_column(sample)):
        return ""
    return sample.group_by


def _count_taxa_by_group(labels: tuple[str, ...], taxa: tuple[str, ...]) -> dict[str, int]:
    counts = dict.fromkeys(labels, 0)
    for label, taxon in set(zip(labels, taxa, strict=True)):
        counts[label] += bool(taxon)
    return counts


@cache_by_sample
def _find_taxa(sample: Sample) -> tuple[str, tuple[str, ...]]:
    """Return the title of the finest taxonomic column, and each row's taxon with its genus."""
    kinds = classify_columns(sample)
    columns = {
        title: labels
        for title, cells in sample.columns.items()
        if kinds.get(title) not in MEASURED_KINDS
        and _is_taxon_column(title, labels := normalize_labels(cells))
    }
    if not columns:
        return _find_taxa_in_names(sample)
    genus_title = next((title for title in columns if has_keyword(title, _GENUS_WORDS)), "")
    genera = columns.get(genus_title, ("",) * len(sample))
    taxa = {title: _join_genera(genera, labels) for title, labels in columns.items()}

    def rank_column(title: str) -> tuple[int, bool, bool]:
        is_species = has_keyword(title, _SPECIES_WORDS)
        return len(list_levels(taxa[title])), title == sample.group_by, is_species

    title = max(taxa, key=rank_column)
    return title, taxa[title]


def _find_taxa_in_names(sample: Sample) -> tuple[str, tuple[str, ...]]:
    """Return the primate that each specimen's name mentions, if all do and there are several."""
    taxa = tuple(
        next(filter(_PRIMATE_NAMES.fullmatch, split_words(name)), "").capitalize()
        for name in sample.names
    )
    if all(taxa) and len(set(taxa)) > 1:
        return "specimen name", taxa
    return "", ("",) * len(sample)


def _is_taxon_column(title: str, labels: tuple[str, ...]) -> bool:
    levels = list_levels(labels)
    if not levels:
        return False
    if has_keyword(title, _SPECIES_WORDS) or has_keyword(title, _GENUS_WORDS):
        return True
    # Otherwise it could be a column of specimen names, which have digits and do not repeat.
    if len(levels) > len(labels) / 2 or any(re.search(r"\d", level) for level in levels):
        return False
    if has_keyword(title, _SPECIES_ABBREVIATIONS):
        return True
    return "subspecies" not in split_words(title) and 2 * sum(map(_is_taxon_name, levels)) > len(
        levels
    )


def _is_taxon_name(label: str) -> bool:
    return has_keyword(label, _PRIMATE_NAMES) or bool(_ABBREVIATED_BINOMIAL.match(label))


def _join_genera(genera: tuple[str, ...], labels: tuple[str, ...]) -> tuple[str, ...]:
    """Prefix the genus to a bare epithet, and to any label that occurs in several genera."""
    genus_counts = _count_taxa_by_group(labels, genera)
    names = {}
    for genus, label in set(zip(genera, labels, strict=True)):
        needs_genus = not label[:1].isupper() or genus_counts[label] > 1
        names[genus, label] = (
            f"{genus} {label}".strip() if needs_genus and genus != label else label
        )
    return tuple(names[pair] for pair in zip(genera, labels, strict=True))
