"""Finding inconsistently typed labels in a long table, each of which would add a landmark."""

import re
from difflib import SequenceMatcher

import numpy as np

from morpho_core.io.common.read_context import ReadContext
from morpho_core.model.arrays import BoolArray, IntArray
from morpho_core.model.errors import format_list

from .categorical import CategoricalColumn, has_unique_pairs

_MIN_SIMILARITY = 0.75
_MAX_CHECKED_LABELS = 200
# Labels that differ only in these tokens are distinct landmarks.
_DISTINGUISHING_TOKEN = re.compile(
    r"[0-9]+|\b(l|r|left|right|sin|dex|upper|lower|ant\w*|post\w*|sup\w*|inf\w*|med\w*|lat\w*)\b"
)


def merge_spellings(
    context: ReadContext, codes: IntArray, labels: list[str], other_codes: IntArray
) -> tuple[IntArray, list[str]]:
    """Merge labels that differ only in case, spacing or punctuation into the commonest spelling.

    Nothing is merged if two such labels occur with the same one of `other_codes`.
    """
    keys = CategoricalColumn("")
    keys.add_cells(map(_normalize_label, labels))
    if keys.category_count == len(labels) or not has_unique_pairs(other_codes, keys.codes[codes]):
        return codes, labels
    merged_labels: dict[int, str] = {}
    corrections = []
    for index in np.argsort(-np.bincount(codes), kind="stable").tolist():
        spelling = merged_labels.setdefault(int(keys.codes[index]), labels[index])
        if spelling.casefold() != labels[index].casefold():
            corrections.append(f"“{labels[index]}” as “{spelling}”")
    if corrections:
        context.notes.append(f"Read {format_list(corrections)}.")
    return keys.codes[codes], [merged_labels[key] for key in range(keys.category_count)]


def _normalize_label(label: str) -> str:
    """Keep letters and digits, primes, signs, and a separator between two numbers."""
    text = re.sub(r"(?<=[0-9])[\W_]+(?=[0-9])", "|", label.casefold())
    return re.sub(r"[\s_.,;:]|-(?=[^\W\d])", "", text) or label


def check_spellings(
    context: ReadContext,
    specimen_indices: IntArray,
    landmark_indices: IntArray,
    names: list[str],
    labels: list[str],
    lines: IntArray,
) -> None:
    """Raise `FileError` if a landmark label or a specimen name appears to be mistyped."""
    is_present = np.zeros((specimen_indices.max() + 1, landmark_indices.max() + 1), bool)
    is_present[specimen_indices, landmark_indices] = True
    if is_present.all():
        return
    for noun, texts, indices, presence in (
        ("landmark", labels, landmark_indices, is_present.T),
        ("specimen", names, specimen_indices, is_present),
    ):
        # Catalogue numbers of distinct specimens are often similar.
        if texts and (pair := _find_misspelling(presence, texts, noun == "landmark")):
            rare_index, common_index = pair
            raise context.create_error(
                f"{noun} “{texts[rare_index]}” occurs only where “{texts[common_index]}” is "
                "absent. If they are the same, correct the spelling. If not, add a row of NA for "
                "each missing landmark.",
                int(lines[(indices == rare_index).argmax()]),
            )


def _find_misspelling(
    is_present: BoolArray, labels: list[str], compare_text: bool
) -> tuple[int, int] | None:
    """Return the indices of a rare label and of the commoner one that it replaces.

    `is_present` has one row per label. A label is suspect if it never occurs with the other, and
    either is similar to it or fills its only gap.
    """
    counts = is_present.sum(axis=1)
    column_count = is_present.shape[1]
    incomplete_indices = np.flatnonzero(counts < column_count)
    incomplete = is_present[incomplete_indices]
    rarest_first = incomplete_indices[np.argsort(counts[incomplete_indices], kind="stable")]
    for rare_index in rarest_first[:_MAX_CHECKED_LABELS].tolist():
        is_disjoint = ~incomplete[:, is_present[rare_index]].any(axis=1)
        for index in incomplete_indices[is_disjoint][:_MAX_CHECKED_LABELS].tolist():
            fills_only_gap = counts[rare_index] == 1 and counts[index] == column_count - 1 > 1
            if fills_only_gap or (compare_text and _is_similar(labels[rare_index], labels[index])):
                return rare_index, index
    return None


def _is_similar(first: str, second: str) -> bool:
    texts = [re.sub(r"[\W_]+", " ", label.casefold()) for label in (first, second)]
    first_tokens, second_tokens = (
        [match[0][:3] for match in _DISTINGUISHING_TOKEN.finditer(text)] for text in texts
    )
    if first_tokens != second_tokens:
        return False
    return SequenceMatcher(None, texts[0], texts[1]).ratio() >= _MIN_SIMILARITY
