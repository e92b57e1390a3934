"""Saving a figure at publication size and resolution."""

from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from morpho_core.io.common.atomic import write_atomically
from morpho_core.model.errors import FileError, MorphoError

from .fonts import apply_fallback_fonts, has_cff_outlines
from .style import MM_PER_INCH, use_figure_style

FIGURE_FORMATS = {".pdf": "PDF", ".svg": "SVG", ".png": "PNG", ".tiff": "TIFF"}
MAX_PIXELS = 100_000_000


@use_figure_style()
def save_figure(
    figure: Figure,
    path: str | PathLike[str],
    width_mm: float | None = None,
    height_mm: float | None = None,
    dpi: int = 600,
) -> None:
    """Save a figure. Text keeps its size in points at any width, and a failure leaves no file.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The figure. It is resized in place if `width_mm` or `height_mm` is given.
    path : str or path-like
        The output file. Its suffix selects the format: .pdf, .svg, .png, .tif or .tiff.
    width_mm, height_mm : float, optional
        The size in millimetres. Each defaults to the figure's own.
    dpi : int, default 600
        The resolution of a raster format, or of the images embedded in a vector format.

    Returns
    -------
    None

    Raises
    ------
    MorphoError
        If the suffix is unknown, the image exceeds 100 million pixels, or writing fails.
    """
    suffix = Path(path).suffix.lower()
    suffix = ".tiff" if suffix == ".tif" else suffix
    if suffix not in FIGURE_FORMATS:
        raise FileError(path, "a figure's name must end in .pdf, .svg, .png or .tiff.")
    natural_width, natural_height = figure.get_size_inches()
    width = width_mm / MM_PER_INCH if width_mm else natural_width
    height = height_mm / MM_PER_INCH if height_mm else natural_height
    check_pixel_count(width * dpi, height * dpi)
    figure.set_size_inches(width, height)
    try:
        content = _encode_figure(figure, suffix[1:], dpi)
    except MemoryError as error:
        raise FileError(
            path,
            f"could not be written, because the computer ran out of memory at {dpi} dpi. Choose a "
            "smaller size or fewer dpi, or close other programs.",
        ) from error
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def _encode_figure(figure: Figure, file_format: str, dpi: int) -> bytes:
    """Encode in memory: after a failed write, the PDF backend raises an unrelated error."""
    options: dict[str, Any] = {}
    if file_format == "tiff":
        options["pil_kwargs"] = {"compression": "tiff_lzw"}
    needs_type_3 = file_format == "pdf" and any(map(has_cff_outlines, apply_fallback_fonts(figure)))
    buffer = BytesIO()
    with mpl.rc_context({"pdf.fonttype": 3} if needs_type_3 else {}):
        figure.savefig(buffer, format=file_format, dpi=dpi, **options)
    return buffer.getvalue()


def check_pixel_count(width: float, height: float) -> None:
    if width * height > MAX_PIXELS:
        raise MorphoError(
            f"{width:,.0f} × {height:,.0f} pixels is past the limit of {MAX_PIXELS:,}. "
            "Choose a smaller size or fewer dpi."
        )
