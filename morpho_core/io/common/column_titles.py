"""Patterns of the column titles that have a conventional meaning. Use them with `fullmatch`."""

import re

_IDENTIFIER_SUFFIX = r"s?[ _.]?(id|name|number|no|nr|code|#)?\.?"
_SPECIES_WORDS = "species|espèce|espece|especie|espécie|specie"


def _compile_title(words: str, suffix: str = _IDENTIFIER_SUFFIX) -> re.Pattern[str]:
    return re.compile(f"({words}){suffix}", re.IGNORECASE)


SPECIMEN_TITLE = _compile_title("specimen|spec|voucher|catalog|catalogue|museum number|accession")
INDIVIDUAL_TITLE = _compile_title("individual|indiv|ind|individu|individuo|individuum")
GENERIC_NAME_TITLE = _compile_title("id|identifier|name|label|file.?name|file|sample(.?id)?", "")
# These title a column of individuals only if its cells look like identifiers.
POSSIBLE_INDIVIDUAL_TITLE = _compile_title("skeleton|subject|animal|person|patient")
# What distinguishes several rows of one individual.
REPLICATE_TITLE = _compile_title(
    "side|tooth|teeth|element|bone|jaw|replicate|replica|rep|repeat|repetition|trial|session"
    "|observer|rater|operator|digiti[sz]er|digiti[sz]ation"
)
# In order of preference for grouping.
GROUP_TITLES = tuple(
    _compile_title(words, "([ _.]?name)?")
    for words in (
        "groupe?|grupo|gruppe|gruppo",
        "genus|gattung",
        _SPECIES_WORDS,
        "taxon|taxa",
        "population",
        "folder",
    )
)
# Such as SpeciesExpanded or Assigned taxon. It titles groups only if its cells are not numbers.
QUALIFIED_TAXON_TITLE = _compile_title(f".*({_SPECIES_WORDS}|taxon).*", "")
# Categories within which specimen numbers may restart.
CATEGORY_TITLE = _compile_title(
    f"group|genus|genera|(sub)?({_SPECIES_WORDS})|sp|taxon|taxa|family|population|pop|site"
    "|locality|location|museum|institution|inst|collection|sample"
)
SEX_TITLE = _compile_title("sex|gender", "")
