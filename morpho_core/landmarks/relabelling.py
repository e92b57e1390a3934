"""Correcting the recorded origin of landmarks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.model.sample import Sample, Status


def relabel_estimated_as_placed(sample: Sample, specimen_indices: Sequence[int]) -> Sample:
    """Return `sample` with the `ESTIMATED` landmarks of these specimens labelled `PLACED`.

    No position changes, and mirrored landmarks keep their status.
    """
    specimen_mask = np.isin(np.arange(len(sample)), specimen_indices)
    status = sample.status.copy()
    status[specimen_mask[:, None] & (status == Status.ESTIMATED)] = Status.PLACED
    return replace(sample, status=status)
