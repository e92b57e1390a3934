"""The draft caption of a plate, from what its panels show."""

from collections.abc import Mapping, Sequence

from morpho_core.model.errors import format_list
from morpho_core.model.plate import Plate

from ..staleness import OUT_OF_DATE_NOTICE
from .contents import PanelContent
from .footer import ScaleBar


def draft_caption(
    plate: Plate, contents: Sequence[PanelContent], scale_bars: Mapping[int, ScaleBar]
) -> str:
    """Describe each panel, then the bars. `scale_bars` are those of each `scale_group`."""
    sentences = []
    for index, content in enumerate(contents):
        if len(contents) > 1:
            sentences.append(f"({name_panel(plate, index)})")
        if title := content.panel.title:
            sentences.append(title if title[-1] in ".?!" else f"{title}.")
        sentences.append(content.problem or content.description)
        if content.conventions:
            first_index = [other.conventions for other in contents].index(content.conventions)
            repeat = f"Conventions as in {name_panel(plate, first_index)}."
            sentences.append(content.conventions if first_index == index else repeat)
        if content.is_out_of_date:
            sentences.append(OUT_OF_DATE_NOTICE)
    for content in contents:
        if content.color_bar and len(indices := content.color_bar.panel_indices) > 1:
            sentences.append(f"One colour scale applies to {_name_panels(plate, indices)}.")
    view_indices = [index for index, content in enumerate(contents) if content.pictures]
    for group in dict.fromkeys(contents[index].scale_group for index in view_indices):
        indices = tuple(index for index in view_indices if contents[index].scale_group == group)
        has_bar = any(contents[index].has_scale_bar for index in indices)
        names = _name_panels(plate, indices)
        if len(indices) > 1:
            bar = f" (scale bar, {scale_bars[group].label})" if has_bar else ""
            sentences.append(f"The views in {names} are at one scale{bar}.")
        elif has_bar:
            location = f" in {names}" if len(contents) > 1 else ""
            sentences.append(f"Scale bar{location}, {scale_bars[group].label}.")
    return " ".join(sentences)


def name_panel(plate: Plate, index: int) -> str:
    """Return the panel's letter or, without letters, its position."""
    if letter := plate.format_letter(index):
        return letter.strip("()")
    row_index, column_index = plate.locate_panel(index)
    has_neighbours = len(plate.rows[row_index].panels) > 1
    return f"row {row_index + 1}" + (f" column {column_index + 1}" if has_neighbours else "")


def _name_panels(plate: Plate, indices: Sequence[int]) -> str:
    return format_list((name_panel(plate, index) for index in indices), len(indices))
