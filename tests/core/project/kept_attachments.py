"""The attachments of the kept project: one of every kind, with values that are not defaults."""

import numpy as np

import morpho_core as mc
from morpho_core.model import view_settings as views
from morpho_core.model.orientation import AnatomicalOrientation, Anatomy
from morpho_core.model.plate import Panel, PanelRow, Plate
from morpho_core.model.review_marks import AcceptedLandmarks, DismissedFindings, FindingKey
from morpho_core.project.styles import set_figure_style, set_group_styles

VIEW_KEY = "Along PC 2"


def add_attachments(project):
    pca = next(item for item in project.items if item.task == "pca")
    crania = project.get(pca.sources["sample"].item)
    sample, name = crania.value, crania.value.names[0]
    group_style = mc.GroupStyle(name="Côte", color="#882255", symbol="star", italic=True)
    project = set_group_styles(project, {"Coast": group_style})
    style = mc.FigureStyle(outline="ellipse", y_axis=3, label_offsets={name: (4, -6)}, width_mm=85)
    project = set_figure_style(project, pca, "scores", style)

    origin, frame = (0.0, 0.0, 0.0), ((0.0, 1.0, 0.0), (0.0, 0.0, 1.0), (1.0, 0.0, 0.0))
    options = views.DisplayOptions(show_names=True)
    viewpoint = views.Viewpoint("", frame, origin, 120.0, "PCA")
    panels = (
        Panel(pca.id, "chart", "scores", title="Scores", axis_shapes="wireframe"),
        Panel(pca.id, "view", VIEW_KEY, viewpoint=viewpoint, options=options, slider_value=1.5),
    )
    plate = Plate(
        "Plate 1", (PanelRow(panels, (2.0, 1.0), 80.0),), letter_style="(a)", caption="Text."
    )
    project = project.with_attachment("plate 1", plate)

    landmark_names = sample.scheme.names[:1]
    view_style = views.ViewStyle(
        {"Wireframe": views.ObjectStyle(color="#000000", opacity=0.5, size=2.5)},
        views.ClippingPlane(frame[0], 0.25),
        views.OverlaySettings((views.SpecimenRef(crania.id, name),), show_distances=True),
        rulers=(views.Ruler(name, origin, frame[1]),),
    )
    for item, attachment in (
        (pca, views.ViewNavigation(VIEW_KEY, "", {VIEW_KEY: 1.5}, {"PCA": viewpoint}, options)),
        (crania, view_style),
        (crania, AnatomicalOrientation(Anatomy(sample.coordinates[0]), np.eye(3))),
        (crania, DismissedFindings((FindingKey(name, "outlier", landmark_names),))),
        (crania, AcceptedLandmarks({name: landmark_names})),
    ):
        project = project.with_attachment(attachment.kind, attachment, item.id)
    return project
