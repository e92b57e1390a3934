"""A model's terms and variables, from a formula or from ticked columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from morpho_core.model.arrays import FloatArray
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.morphometrics.common.columns import (
    CENTROID_SIZE,
    Factor,
    find_column,
    is_measurement_column,
    read_factor,
    read_numbers,
)
from morpho_core.morphometrics.common.response import Response
from morpho_core.statistics.cells import is_constant_within

from .formula import MAX_TERMS, parse_formula

LOG_SIZE = "log_size"
InteractionKind = Literal["factors", "slopes", "covariates", "higher"]
type Values = Mapping[str, Factor | FloatArray]

_FUNCTION = re.compile(r"(log|factor)\((.+)\)")
_MIN_RELATIVE_RANGE = 1e-9
# Centroid sizes that differ by less than this on the log scale were scaled away, up to rounding.
_MIN_LOG_SIZE_RANGE = 1e-3


@dataclass(frozen=True)
class Variable:
    """A variable of a model, which reads `column`. That is empty for log centroid size."""

    name: str
    column: str = ""
    is_factor: bool = False
    is_logarithm: bool = False


@dataclass(frozen=True)
class Term:
    """`variables` are those in `name`, and the factors that they are nested in."""

    name: str
    variables: tuple[str, ...]

    def contains(self, other: Term) -> bool:
        return set(other.variables) <= set(self.variables)


@dataclass(frozen=True)
class Model:
    variables: tuple[Variable, ...]
    terms: tuple[Term, ...]

    @property
    def formula(self) -> str:
        return " + ".join(term.name for term in self.terms)

    @property
    def columns(self) -> list[str]:
        return [variable.column for variable in self.variables if variable.column]

    @property
    def factor_columns(self) -> list[str]:
        return [variable.column for variable in self.variables if variable.is_factor]

    @property
    def needs_size(self) -> bool:
        return not all(variable.column for variable in self.variables)

    def read_values(self, response: Response) -> Values:
        return {variable.name: _read_variable(variable, response) for variable in self.variables}


def _read_variable(variable: Variable, response: Response) -> Factor | FloatArray:
    if variable.is_factor:
        factor = read_factor(response.sample, variable.column)
        if len(factor.levels) < 2:
            raise MorphoError(
                f"Every specimen has “{factor.levels[0]}” as its “{variable.column}”, so that "
                "cannot be tested. Leave it out of the model."
            )
        return factor
    if variable.column:
        values = read_numbers(response.sample, variable.column, logarithm=variable.is_logarithm)
        min_range = _MIN_RELATIVE_RANGE * np.abs(values).max()
    elif response.log_sizes is None:
        raise MorphoError("Centroid size needs landmarks or meshes. Choose a column as the size.")
    elif response.space.kind in ("size", "form") or CENTROID_SIZE in response.space.measurements:
        raise MorphoError("Centroid size is part of the response, so it cannot also be a term.")
    else:
        values, min_range = response.log_sizes, _MIN_LOG_SIZE_RANGE
    if np.ptp(values) <= min_range:
        raise MorphoError(
            f"Every specimen has the same {variable.column or 'centroid size'}, so that cannot "
            "be tested. Leave it out of the model."
        )
    return values


def _find_variable(sample: Sample, name: str) -> Variable:
    if name == LOG_SIZE and (sample.landmark_count or name not in sample.columns):
        return Variable(name)
    if name not in sample.columns and (match := _FUNCTION.fullmatch(name)):
        column = find_column(sample, match[2].strip())
        return Variable(name, column, match[1] == "factor", match[1] == "log")
    column = find_column(sample, name)
    return Variable(name, column, not is_measurement_column(sample, column))


def create_model(variables: Sequence[Variable], terms: Sequence[Sequence[str]]) -> Model:
    return Model(tuple(variables), tuple(Term(":".join(term), tuple(term)) for term in terms))


def parse_model(sample: Sample, formula: str) -> Model:
    """Return the model of `formula`. Columns of numbers are covariates, and others factors."""
    if not (terms := parse_formula(formula)):
        raise MorphoError(f"The formula “{formula}” has no term to test.")
    names = dict.fromkeys(name for term in terms for name in term)
    return create_model([_find_variable(sample, name) for name in names], terms)


def create_covariate(sample: Sample, title: str, is_logarithm: bool = False) -> Variable:
    """Return the covariate of a column. Centroid size is always on the log scale."""
    if title in ("", CENTROID_SIZE, LOG_SIZE) and title not in sample.columns:
        return Variable(LOG_SIZE)
    column = find_column(sample, title)
    return Variable(f"log({column})" if is_logarithm else column, column, False, is_logarithm)


def create_factor(sample: Sample, title: str) -> Variable:
    column = find_column(sample, title)
    return Variable(column, column, is_factor=True)


def combine_variables(
    variables: Sequence[Variable],
    interactions: Sequence[InteractionKind] = (),
    nesting: tuple[str, str] | None = None,
) -> Model:
    """Return the model of `variables` and their `interactions`. `nesting` is (parent, child)."""
    for first, second in combinations(variables, 2):
        if first.column == second.column:
            raise MorphoError(f"“{first.column}” is both a factor and a covariate. Untick one.")
    kinds = ("covariates", "slopes", "factors")
    crossed = [variable for variable in variables if not nesting or variable.name != nesting[1]]
    terms: list[tuple[str, ...]] = [(variable.name,) for variable in crossed]
    if nesting:
        terms.append(nesting)
    for degree in range(2, len(crossed) + 1 if "higher" in interactions else 3):
        previous_count = len(terms)
        for subset in combinations(crossed, degree):
            pairs = combinations(subset, 2)
            if all(kinds[a.is_factor + b.is_factor] in interactions for a, b in pairs):
                terms.append(tuple(variable.name for variable in subset))
        if len(terms) > MAX_TERMS:
            raise MorphoError(f"The model has more than {MAX_TERMS} terms. Use fewer interactions.")
        if len(terms) == previous_count:
            break
    return create_model(variables, terms)


def infer_nesting(terms: Sequence[Term], values: Values) -> tuple[list[Term], list[str]]:
    """Nest each factor in those that its levels subdivide, as species do genera.

    Returns the terms, with parents before their children, and a sentence on each nesting.
    """
    factors = {name: value for name, value in values.items() if isinstance(value, Factor)}
    parents = {
        name: [
            other_name
            for other_name, other in factors.items()
            if len(other.levels) < len(factor.levels)
            and is_constant_within(other.codes, factor.codes)
        ]
        for name, factor in factors.items()
    }
    nested: dict[frozenset[str], Term] = {}
    for term in terms:
        implied = [parent for name in term.variables for parent in parents.get(name, [])]
        variables = tuple(dict.fromkeys([*implied, *term.variables]))
        nested.setdefault(frozenset(variables), Term(term.name, variables))
    notes = [f"{name} was nested in {' and '.join(p)}." for name, p in parents.items() if p]
    return sorted(nested.values(), key=lambda term: len(term.variables)), notes


def format_term(name: str) -> str:
    """Return a term's name as it reads in a sentence or on a figure."""
    return " × ".join("log size" if part == "log_size" else part for part in name.split(":"))


def format_formula(formula: str) -> str:
    return " + ".join(map(format_term, formula.split(" + ")))
