"""Joining a directory of one-point files, as Avizo can save, into one specimen."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morpho_core.io.common.sample_builder import make_landmark_names
from morpho_core.io.common.sources import get_natural_sort_key
from morpho_core.model.sample import Sample
from morpho_core.model.scheme import Scheme

from .pooling import SourceSample


def merge_single_point_files(parts: Sequence[SourceSample]) -> list[SourceSample]:
    parts_by_directory = defaultdict(list)
    for part in parts:
        if part.sample.coordinates.shape == (1, 1, 3):
            parts_by_directory[part.source.directory].append(part)
    groups = [group for group in parts_by_directory.values() if len(group) > 1]
    merged_ids = {id(part) for group in groups for part in group}
    all_labels = {part.source.stem for group in groups for part in group}
    # If the directories use the same file names, an absent file is a missing landmark.
    has_shared_labels = len(all_labels) < 2 * max(map(len, groups), default=0)
    specimens = []
    for group in groups:
        points = {part.source.stem: part.sample.coordinates[0, 0] for part in group}
        labels = sorted(all_labels if has_shared_labels else points, key=get_natural_sort_key)
        first = group[0]
        sample = Sample(
            np.array([[points.get(label, np.full(3, np.nan)) for label in labels]]),
            (first.source.directory_name.removesuffix("-files") or "Specimen",),
            Scheme(make_landmark_names(labels, len(labels))),
            unit=first.sample.unit,
            frame=first.sample.frame,
            notes=("The one-point files in a folder were taken as one specimen, by their names.",),
        )
        source = replace(first.source, path=first.source.directory, sheet="")
        specimens.append(SourceSample(source, sample))
    return [part for part in parts if id(part) not in merged_ids] + specimens
