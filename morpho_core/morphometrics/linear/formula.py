"""Model formulas, in the notation of Wilkinson and Rogers (1973)."""

import re
from collections.abc import Callable, Sequence

from morpho_core.model.errors import MorphoError

type Terms = list[tuple[str, ...]]

MAX_TERMS = 64
_MAX_FORMULA_LENGTH = 1000
_MAX_PARENTHESES = 50
_OPERATORS = "+*/:()"
_TOKEN = re.compile(r"\s*((?:log|factor)\((?:`[^`]+`|[^()]+)\)|`[^`]+`|[+*/:()]|[^+*/:()`]+|`)")


def parse_formula(formula: str) -> Terms:
    """Return the terms of `formula`, by degree, each as a tuple of variable names.

    `a * b` is `a + b + a:b`, and `a / b` is `a + a:b`. Text before a `~` is ignored.
    """
    if len(formula) > _MAX_FORMULA_LENGTH or formula.count("(") > _MAX_PARENTHESES:
        raise MorphoError(
            f"The formula is too long; expected at most {_MAX_FORMULA_LENGTH:,} characters and "
            f"{_MAX_PARENTHESES} parentheses."
        )
    tokens = [token.strip() for token in _TOKEN.findall(formula.split("~")[-1].strip())]
    names = [token.replace("`", "") for token in tokens]
    terms = _FormulaParser(formula, tokens).parse_all()
    return sorted((tuple(sorted(term, key=names.index)) for term in terms), key=len)


def _merge_terms(terms: Sequence[tuple[str, ...]]) -> Terms:
    unique = {frozenset(term): tuple(dict.fromkeys(term)) for term in terms}
    if len(unique) > MAX_TERMS:
        raise MorphoError(f"The model has more than {MAX_TERMS} terms. Use fewer interactions.")
    return list(unique.values())


def _multiply_terms(left: Terms, right: Terms) -> Terms:
    return _merge_terms([first + second for second in right for first in left])


def _cross_terms(left: Terms, right: Terms) -> Terms:
    return _merge_terms([*left, *right, *_multiply_terms(left, right)])


def _nest_terms(left: Terms, right: Terms) -> Terms:
    parent = tuple(name for term in left for name in term)
    return _merge_terms([*left, *_multiply_terms([parent], right)])


# The operators, from the lowest precedence.
_PRECEDENCE: tuple[dict[str, Callable[[Terms, Terms], Terms]], ...] = (
    {"+": lambda left, right: _merge_terms(left + right)},
    {"*": _cross_terms, "/": _nest_terms},
    {":": _multiply_terms},
)


class _FormulaParser:
    def __init__(self, formula: str, tokens: Sequence[str]) -> None:
        self._formula, self._tokens = formula, ["", *reversed(tokens)]

    def parse_all(self) -> Terms:
        terms = self._parse_expression(0)
        self._expect_token("")
        return terms

    def _parse_expression(self, level: int) -> Terms:
        if level == len(_PRECEDENCE):
            return self._parse_operand()
        terms = self._parse_expression(level + 1)
        while operation := _PRECEDENCE[level].get(self._tokens[-1]):
            self._tokens.pop()
            terms = operation(terms, self._parse_expression(level + 1))
        return terms

    def _parse_operand(self) -> Terms:
        token = self._tokens[-1]
        if token == "(":
            self._tokens.pop()
            terms = self._parse_expression(0)
            self._expect_token(")")
            return terms
        if token in (*_OPERATORS, "", "`"):
            raise self._create_error("a column's title")
        self._tokens.pop()
        return [] if token == "1" else [(token.replace("`", ""),)]

    def _expect_token(self, expected: str) -> None:
        if self._tokens[-1] != expected:
            raise self._create_error(f"“{expected}”" if expected else "+, *, : or /")
        self._tokens.pop()

    def _create_error(self, expected: str) -> MorphoError:
        position = f"before “{self._tokens[-1]}”" if self._tokens[-1] else "at its end"
        return MorphoError(
            f"The formula “{self._formula}” needs {expected} {position}. "
            "Put a title with such characters in backticks: `Mass (kg)`."
        )
