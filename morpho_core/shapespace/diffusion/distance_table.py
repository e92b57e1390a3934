"""A table of distances, as read from a spreadsheet."""

import numpy as np

from morpho_core.io.common.numbers import parse_numbers
from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample
from morpho_core.shapespace.comparison.distance_matrix import DistanceMatrix


def is_distance_table(table: Sample) -> bool:
    """Return whether `table` has a column named after each of its specimens."""
    return len(table) > 1 and all(name in table.columns for name in table.names)


def parse_distance_table(table: Sample) -> DistanceMatrix:
    """Return the distances of a table with a column per specimen. One triangle is enough."""
    if not is_distance_table(table):
        raise MorphoError("A table of distances needs a column named after each of its specimens.")
    cells = [cell for name in table.names for cell in table.columns[name]]
    values = np.array(parse_numbers(cells).values).reshape(len(table), -1).T
    values = np.where(np.isnan(values), values.T, values)
    np.fill_diagonal(values, np.nan_to_num(values.diagonal()))
    return DistanceMatrix("Distance", values, table.names, table.groups, table.individuals)
