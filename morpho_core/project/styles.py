"""The styles that a project stores. It does not import matplotlib.

The project's style sheet holds the groups and the default figure style. An item's holds its charts.
"""

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

from morpho_core.figures.common.appearance import Appearance
from morpho_core.figures.common.group_styles import ResolvedGroupStyle, complete_group_styles
from morpho_core.model.sample import Sample
from morpho_core.model.styles import FigureStyle, GroupStyle, StyleSheet

from .contents import Item, Project

_ATTACHMENT_KEY = "styles"
_resolved_styles: WeakKeyDictionary[Project, dict[str, ResolvedGroupStyle]] = WeakKeyDictionary()


def get_style_sheet(owner: Project | Item) -> StyleSheet:
    sheet = owner.attachments.get(_ATTACHMENT_KEY)
    return sheet if isinstance(sheet, StyleSheet) else StyleSheet()


def resolve_group_styles(project: Project) -> Mapping[str, ResolvedGroupStyle]:
    """Return the style of every group in `project`, by label, in order of position.

    Groups that are left out or were removed since import count too, so the rest keep their colours.
    """
    if project not in _resolved_styles:
        samples = [
            sample
            for item in project.items
            for sample in (item.imported, item.value)
            if isinstance(sample, Sample)
        ]
        labels = (label for sample in samples for label in sample.group_members)
        styles = get_style_sheet(project).groups
        _resolved_styles[project] = complete_group_styles(labels, styles, samples)
    return _resolved_styles[project]


def list_group_labels(project: Project) -> list[str]:
    """Return the labels that the project's samples have now."""
    samples = (item.value for item in project.items if isinstance(item.value, Sample))
    return list(dict.fromkeys(label for sample in samples for label in sample.group_members))


def get_figure_style(project: Project, item: Item, chart_key: str) -> FigureStyle:
    return get_style_sheet(item).charts.get(chart_key) or get_style_sheet(project).figure


def get_appearance(project: Project, item: Item | None = None, chart_key: str = "") -> Appearance:
    """Return how a chart of `item` looks. Without an `item`, it has only the group styles."""
    resolved = resolve_group_styles(project)
    groups = get_style_sheet(project).groups | {
        label: style.to_group_style() for label, style in resolved.items()
    }
    if item is None:
        return Appearance(groups=groups)
    sources = (source.value for source in project.list_ancestors(item.sources))
    samples = tuple(value for value in sources if isinstance(value, Sample))
    return Appearance(get_figure_style(project, item, chart_key), groups, samples)


def set_figure_style(project: Project, item: Item, chart_key: str, style: FigureStyle) -> Project:
    """Return `project` with the style of one chart of `item`."""
    charts = get_style_sheet(item).charts | {chart_key: style}
    return project.with_attachment(_ATTACHMENT_KEY, StyleSheet(charts=charts), item.id)


def set_group_styles(project: Project, styles: Mapping[str, GroupStyle]) -> Project:
    """Return `project` with `styles` set. Every other group keeps its colour and symbol."""
    sheet = get_style_sheet(project)
    pinned = {
        label: sheet.groups.get(label, GroupStyle()).model_copy(
            update={"color": style.color, "symbol": style.symbol}
        )
        for label, style in resolve_group_styles(project).items()
    }
    groups = {**sheet.groups, **pinned, **styles}
    return project.with_attachment(_ATTACHMENT_KEY, replace(sheet, groups=groups))


def copy_group_style(project: Project, old_label: str, new_label: str) -> Project:
    """Return `project` with `new_label` styled like `old_label`, but shown under its own name."""
    pinned = set_group_styles(project, {})
    style = get_style_sheet(pinned).groups[old_label].model_copy(update={"name": ""})
    return set_group_styles(pinned, {new_label: style})


def share_general_style(project: Project, style: FigureStyle) -> Project:
    """Return `project` with the general values of `style`, such as its fonts, in every chart."""
    values, sheet = style.get_general_values(), get_style_sheet(project)
    for item in project.items:
        if charts := get_style_sheet(item).charts:
            updated = {key: chart.with_values(**values) for key, chart in charts.items()}
            project = project.with_attachment(_ATTACHMENT_KEY, StyleSheet(charts=updated), item.id)
    return project.with_attachment(
        _ATTACHMENT_KEY, replace(sheet, figure=sheet.figure.with_values(**values))
    )


def extract_style_sheet(project: Project, item: Item, chart_key: str) -> StyleSheet:
    """Return the groups' styles and those of `item`. Other charts get the fonts of `chart_key`."""
    default = get_style_sheet(project).figure
    values = get_figure_style(project, item, chart_key).get_general_values()
    groups = dict(get_appearance(project).groups)
    return StyleSheet(groups, default.with_values(**values), get_style_sheet(item).charts)


def apply_style_sheet(project: Project, item: Item, sheet: StyleSheet) -> Project:
    """Return `project` with the groups and default style of `sheet`, and its charts in `item`."""
    values = sheet.figure.get_general_values()
    charts = {
        key: style.with_values(**values) for key, style in get_style_sheet(item).charts.items()
    }
    groups = get_style_sheet(project).groups | sheet.groups
    project = project.with_attachment(_ATTACHMENT_KEY, StyleSheet(groups, sheet.figure))
    return project.with_attachment(
        _ATTACHMENT_KEY, StyleSheet(charts=charts | sheet.charts), item.id
    )
