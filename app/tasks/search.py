"""Finding an analysis by its title, a synonym, its description or its question."""

import re
from difflib import get_close_matches
from functools import cache

from . import load_task
from .questions import QUESTIONS

_MIN_TYPO_SIMILARITY = 0.75

type _Words = tuple[str, ...]


def search_tasks(query: str) -> list[str]:
    """Return the ids of the tasks that match every word of `query`, best first.

    A word matches by its start. If no task matches, misspelt words are corrected.
    """
    words = _split_words(query)
    if task_ids := _rank_tasks(words):
        return task_ids
    vocabulary = {
        word for phrases in _build_index().values() for phrase in phrases for word in phrase
    }
    corrections = (get_close_matches(word, vocabulary, 1, _MIN_TYPO_SIMILARITY) for word in words)
    return _rank_tasks(tuple(match for matches in corrections for match in matches))


def _split_words(text: str) -> _Words:
    """Split `text`, ignoring case, punctuation, and -ize against -ise."""
    return tuple(re.findall(r"[^\W_]+", text.casefold().replace("'", "").replace("z", "s")))


@cache
def _build_index() -> dict[str, list[_Words]]:
    """Return by task id the words of its title, of each synonym and id, and of its description."""
    index = {}
    for question, synonyms_by_id in QUESTIONS.items():
        for task_id, synonyms in synonyms_by_id.items():
            task = load_task(task_id)
            phrases = task.title, *synonyms.split(","), task_id, f"{task.help} {question}"
            index[task_id] = list(map(_split_words, phrases))
    return index


def _rank_tasks(words: _Words) -> list[str]:
    def matches(*phrases: _Words) -> bool:
        return bool(words) and all(
            any(other.startswith(word) for phrase in phrases for other in phrase) for word in words
        )

    ranks = {
        task_id: (words == title, words in synonyms, matches(title), any(map(matches, synonyms)))
        for task_id, (title, *synonyms, description) in _build_index().items()
        if matches(title, *synonyms, description)
    }
    return sorted(ranks, key=ranks.__getitem__, reverse=True)
