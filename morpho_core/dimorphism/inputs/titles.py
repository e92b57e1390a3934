"""Keywords in column titles, and titles as the user spells them."""

import re
import unicodedata
from functools import lru_cache

from morpho_core.model.errors import MorphoError, format_list
from morpho_core.model.sample import Sample

CENTROID_SIZE = "Centroid size"
BONE_WORDS = re.compile(
    r"(dist|prox)?(fem|hum|rad|tib)(head|shaft|tv)?|femur|femora|femoral|humer\w+|radius|radial"
    r"|tibia\w?|ulna\w?|fibula\w?|talus|talar|calcane\w+|patella\w?|clavic\w+|scapula\w?|elbow"
    r"|acetabul\w+|metacarp\w+|metatars\w+|cranium|cranial|skull"
)
TOOTH_WORDS = re.compile(r"canin\w*|incisors?|(pre)?molars?")

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[#%]")


@lru_cache(maxsize=4096)
def split_words(title: str) -> tuple[str, ...]:
    """Return the lowercase words of `title`, without accents, split at case changes too."""
    decomposed = unicodedata.normalize("NFKD", title)
    letters = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    return tuple(word.lower() for word in _WORD.findall(letters))


def has_keyword(title: str, keywords: re.Pattern[str]) -> bool:
    """Return whether a whole word of `title` matches `keywords`."""
    return any(map(keywords.fullmatch, split_words(title)))


def resolve_column_title(sample: Sample, requested: str) -> str:
    """Return the title in `sample` that equals `requested`, ignoring letter case if necessary."""
    titles = list(sample.columns)
    if sample.landmark_count:
        titles.append(CENTROID_SIZE)
    if requested in titles:
        return requested
    matches = [title for title in titles if title.casefold() == requested.strip().casefold()]
    if len(matches) != 1:
        raise MorphoError(f"There is no column “{requested}”. There are {format_list(titles, 20)}.")
    return matches[0]
