"""From a project and a plate to a finished page, with its caption and notices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from morpho_core.figures.common.style import use_figure_style
from morpho_core.figures.plates.layout import (
    PlateLayout,
)
from morpho_core.figures.plates.page import Page
from morpho_core.model.errors import MorphoError
from morpho_core.model.plate import Panel, Plate
from morpho_core.model.progress import SILENT, Progress
from morpho_core.project.contents import Project

from .caption import draft_caption, name_panel
from .chart_panels import build_chart_content
from .contents import PanelContent, list_focus_choices
from .drawing import (
    choose_scale_bars,
    draw_image,
    draw_page,
    lay_out_contents,
    use_plate_appearance,
)
from .pictures import PictureRenderer
from .sharing import share_between_panels
from .view_panels import build_view_content


@dataclass(frozen=True)
class ComposedPlate:
    """`notices` name each panel that is missing or out of date, and a caption that may be."""

    page: Page
    layout: PlateLayout
    contents: Sequence[PanelContent]
    draft_caption: str
    notices: Sequence[str]


def compose_plate(
    project: Project,
    plate: Plate,
    renderer: PictureRenderer,
    dpi: float,
    progress: Progress = SILENT,
) -> ComposedPlate:
    """Draw `plate`, with its 3D views at `dpi`. A panel whose source is missing says so."""
    panels = progress.create_subrange(0, 0.2).track_items(plate.panels, "Reading the panels")
    contents = share_between_panels(plate, [_build_content(project, panel) for panel in panels])
    layout = lay_out_contents(plate, contents)
    with use_plate_appearance(project, plate):
        drawing = draw_page(plate, contents, layout, progress.create_subrange(0.2, 0.4))
    page, placements = drawing.page, drawing.placements
    for index, notice in drawing.notices.items():
        contents[index] = replace(contents[index], notice=notice)
    images = renderer.render_pictures(placements, dpi, progress.create_subrange(0.4, 1))
    with use_figure_style():
        for image, (_, box) in zip(images, placements, strict=True):
            draw_image(page, image, box)
    caption = draft_caption(plate, contents, choose_scale_bars(contents, layout))
    return ComposedPlate(page, layout, contents, caption, _list_notices(plate, contents, caption))


def _build_content(project: Project, panel: Panel) -> PanelContent:
    if (item := project.get(panel.item_id)) is None:
        return PanelContent(
            panel, problem=f"The source of “{panel.source_title}” has been removed."
        )
    if panel.focus and (names := list_focus_choices(item)) and panel.focus not in names:
        return PanelContent(panel, problem=f"{item.name} no longer has “{panel.focus}”.")
    build_content = build_chart_content if panel.kind == "chart" else build_view_content
    try:
        content = build_content(project, item, panel)
    except MorphoError as error:
        return PanelContent(panel, problem=str(error))
    return replace(content, is_out_of_date=project.is_out_of_date(item))


def _list_notices(plate: Plate, contents: Sequence[PanelContent], draft: str) -> list[str]:
    notices = []
    for index, content in enumerate(contents):
        name = f"Panel {name_panel(plate, index)}" if len(contents) > 1 else "The panel"
        if text := content.problem or content.notice:
            notices.append(f"{name}: {text}" if len(contents) > 1 else text)
        if content.is_out_of_date:
            notices.append(f"{name} is out of date: go to its source and run it again.")
    if plate.caption and plate.edited_draft != draft:
        notices.append("The plate has changed since you edited its caption: check the caption.")
    return notices
