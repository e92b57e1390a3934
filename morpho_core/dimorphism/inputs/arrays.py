"""Plain arrays of sizes, as samples."""

import numpy as np
from numpy.typing import ArrayLike

from morpho_core.model.errors import MorphoError
from morpho_core.model.sample import Sample, as_sample, fill_masked_values


def as_measurements(data: Sample | ArrayLike) -> Sample:
    """Convert (specimens,) or (specimens, variables) sizes, or 3D arrays of landmarks."""
    if isinstance(data, Sample):
        return data
    try:
        sizes = np.asarray(fill_masked_values(data), float)
    except (TypeError, ValueError) as error:
        raise MorphoError(f"Every size must be a number, or NaN where missing: {error}.") from None
    if sizes.ndim == 3:
        return as_sample(sizes)
    if sizes.ndim not in (1, 2):
        raise MorphoError(
            f"Sizes must have the shape (specimens,) or (specimens, variables), not {sizes.shape}."
        )
    columns = np.atleast_2d(sizes.T).tolist()
    titles = (
        ["Size"] if len(columns) == 1 else [f"Size {index + 1}" for index in range(len(columns))]
    )
    cells = (tuple("" if np.isnan(size) else repr(size) for size in column) for column in columns)
    return Sample(columns=dict(zip(titles, cells, strict=True)))
