"""Writing a directory that tpsDig opens: a TPS file, and its photographs without metadata."""

from dataclasses import replace
from pathlib import Path

from morpho_core.io.common.atomic import write_directory_atomically
from morpho_core.io.common.sources import PathName
from morpho_core.io.exporting import find_unused_path, make_file_names
from morpho_core.io.landmarks.tps import write_tps
from morpho_core.model.errors import FileError
from morpho_core.model.progress import SILENT, Progress
from morpho_core.model.sample import Sample

from .photographs.file_types import JPEG_SUFFIXES
from .photographs.images import decode_photograph, encode_pixels


def write_photographs(
    sample: Sample, output_directory: PathName, progress: Progress = SILENT
) -> Path:
    """Write `landmarks.tps` and the photographs that it names into a new directory.

    Each image is written as it is displayed, in 8 bits, under its specimen's name. It has no EXIF
    or other metadata. A JPEG is encoded again at quality 95, and other formats as PNG.

    Parameters
    ----------
    sample : Sample
        A sample with photographs.
    output_directory : str or path-like
        If it exists, it is left untouched, and ``(2)`` or the next free number is appended.
    progress : Progress, optional
        Receives progress and can cancel. Silent by default.

    Returns
    -------
    pathlib.Path
        The directory that was written.
    """
    if not sample.photographs:
        raise FileError(output_directory, "was not written, since the sample has no photographs.")
    output_directory = find_unused_path(Path(output_directory))
    photographs, stems = list(sample.photographs), make_file_names(sample.names)
    with write_directory_atomically(output_directory) as directory:
        for index in progress.track_items(range(len(sample)), "Writing photographs"):
            if (photograph := photographs[index]) and photograph.has_image:
                is_jpeg = photograph.file_name.lower().endswith(JPEG_SUFFIXES)
                file_name = stems[index] + (".jpg" if is_jpeg else ".png")
                encoded = encode_pixels(decode_photograph(photograph), is_jpeg)
                (directory / file_name).write_bytes(encoded)
                photographs[index] = replace(photograph, file_name=file_name, orientation=1)
        write_tps(replace(sample, photographs=tuple(photographs)), directory / "landmarks.tps")
    return output_directory
