"""Recognising the names of genera and species, which are set in italics."""

import re
from itertools import groupby, pairwise
from operator import itemgetter

from morpho_core.model.sample import Sample

_GENERA = frozenset(
    """Alouatta Aotus Ardipithecus Ateles Australopithecus Callithrix Cebus Cercocebus Cercopithecus
    Chlorocebus Colobus Eulemur Galago Gorilla Homo Hoolock Hylobates Indri Kenyanthropus Lagothrix
    Lemur Lepilemur Lophocebus Macaca Mandrillus Microcebus Mus Nasalis Nomascus Nycticebus Orrorin
    Pan Papio Paranthropus Piliocolobus Pithecia Pongo Presbytis Proconsul Saguinus Sahelanthropus
    Saimiri Sapajus Symphalangus Tarsius Tupaia Varecia""".split()  # noqa: SIM905
)
_GENUS_SUFFIXES = ("pithecus", "anthropus", "cebus", "adapis", "therium", "saurus")
_ABBREVIATION = re.compile(r"[A-Z][a-z]?\.")
_LATIN_GENUS = re.compile(r"[A-Z][a-z]+(a|us|um|is|on|o|es|[aeiy]x|ops|ys)")
_IRREGULAR_EPITHETS = ("ergaster", "antecessor", "lar", "moloch", "concolor")
_LATIN_EPITHET = re.compile(r"[a-z]\.|[a-z]{2,}(a|us|um|is|i|ae|[ae]ns|es|ps|[aei]x)")
# Words that are no epithet, though they follow a genus or have a Latin ending.
_OTHER_WORDS = frozenset(
    """males females juveniles samples series species sites cases apes primates bones crania cranium
    mandibles canines molars data area groups humans specimens africans asians europeans americans
    humerus radius ulna tibia pelvis talus maxilla male female adult adults juvenile hybrid hybrids
    fossil fossils recent modern early late wild captive indet. sp. spp. ssp. cf. aff. s.l. s.s.
    sp cf and from""".split()  # noqa: SIM905
)


def has_taxon_name(name: str) -> bool:
    """Return whether `name` clearly is or contains a genus, a binomial or a trinomial.

    >>> [has_taxon_name(name) for name in ("Pongo", "Canis lupus", "early H. sapiens", "Homo sp.")]
    [True, True, True, True]
    >>> [has_taxon_name(name) for name in ("Wild type", "Asia", "gor", "St. Helena", "Inca males")]
    [False, False, False, False, False]
    """
    words = name.replace("_", " ").split()
    if (start := _find_genus(words)) is not None:
        epithets = filter(_could_be_epithet, words[start + 1 :])
        return all(_is_latin(word) or word == words[start].lower() for word in epithets)
    is_binomial = len(words) in (2, 3) and _LATIN_GENUS.fullmatch(words[0])
    return bool(is_binomial and all(map(_is_latin, words[1:])))


def list_taxon_labels(sample: Sample) -> list[str]:
    """Return the one-word group labels that are taxa according to their column's title."""
    title = sample.group_by.casefold()
    has_genera = any(rank in title for rank in ("genus", "genera"))
    return [
        label
        for label in sample.group_members
        if label.isalpha()
        and label.casefold() not in (*_OTHER_WORDS, "indet", "unknown")
        and (has_genera if label.istitle() else "species" in title and _is_latin(label))
    ]


def list_italic_parts(name: str) -> list[str]:
    """Return the parts of `name` that are set in italics: its genus and epithets, or else all.

    >>> list_italic_parts("early Homo cf. erectus (Asia)"), list_italic_parts("Wild type")
    (['Homo', 'erectus'], ['Wild type'])
    """
    words = name.split()
    if (start := _find_genus(words)) is None:
        return [name]
    flagged = [
        (words[start], True),
        *((word, _could_be_epithet(word)) for word in words[start + 1 :]),
    ]
    return [
        " ".join(word for word, _ in run)
        for is_italic, run in groupby(flagged, itemgetter(1))
        if is_italic
    ]


def _find_genus(words: list[str]) -> int | None:
    """Return the index of a known genus, or of an abbreviation that an epithet follows."""
    for index, (word, next_word) in enumerate(pairwise([*words, ""])):
        is_known = word in _GENERA or (word.istitle() and word.endswith(_GENUS_SUFFIXES))
        if is_known or (_ABBREVIATION.fullmatch(word) and _could_be_epithet(next_word)):
            return index
    return None


def _could_be_epithet(word: str) -> bool:
    return word.islower() and word.rstrip(".").isalpha() and word not in _OTHER_WORDS


def _is_latin(word: str) -> bool:
    is_match = _LATIN_EPITHET.fullmatch(word) or word in _IRREGULAR_EPITHETS
    return bool(is_match) and word not in _OTHER_WORDS
