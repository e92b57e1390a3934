"""The table of landmark formats that are not plain tables."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from morpho_core.io.common.read_context import ReadContext
from morpho_core.io.common.sources import FileSource
from morpho_core.model.sample import Sample

from . import (
    amira,
    checkpoint,
    morphologika,
    nts,
    picked_points,
    pts,
    r_data,
    slicer_fcsv,
    slicer_markups,
    stereomorph,
    tps,
)


@dataclass(frozen=True)
class LandmarkReader:
    """`signature` is searched in the ASCII text of a file's head; `suffixes` are the fallback.

    `read` returns one sample, or several by name.
    """

    signature: re.Pattern[str]
    suffixes: tuple[str, ...]
    read: Callable[[ReadContext], Sample | dict[str, Sample]]

    def read_samples(self, context: ReadContext) -> list[tuple[FileSource, Sample]]:
        """Read the file. Each of several samples gets a source of its own, as a sheet does."""
        source, content = context.source, self.read(context)
        if isinstance(content, Sample):
            return [(source, content)]
        return [
            (replace(source, path=f"{source.path}/{name}{source.suffix}"), sample)
            for name, sample in content.items()
        ]


LANDMARK_READERS = (
    LandmarkReader(slicer_fcsv.SIGNATURE, (".fcsv",), slicer_fcsv.read_fcsv),
    LandmarkReader(slicer_markups.SIGNATURE, (".mrk.json",), slicer_markups.read_markups),
    LandmarkReader(tps.SIGNATURE, (".tps",), tps.read_tps),
    LandmarkReader(amira.SIGNATURE, (".landmarkascii", ".landmarkbin"), amira.read_amira),
    LandmarkReader(checkpoint.SIGNATURE, (".ckpt",), checkpoint.read_checkpoint),
    LandmarkReader(picked_points.SIGNATURE, (".pp",), picked_points.read_picked_points),
    LandmarkReader(stereomorph.SIGNATURE, (), stereomorph.read_stereomorph),
    LandmarkReader(r_data.SIGNATURE, (".rda", ".rds", ".rdata"), r_data.read_r_data),
    LandmarkReader(morphologika.SIGNATURE, (), morphologika.read_morphologika),
    LandmarkReader(pts.SIGNATURE, (), pts.read_pts),
    LandmarkReader(nts.SIGNATURE, (".nts", ".dta"), nts.read_nts),
)
