from dataclasses import replace

import morpho_core as mc
from morpho_core.figures.common.appearance import get_group_styles, use_appearance
from morpho_core.figures.common.group_styles import complete_group_styles
from morpho_core.project import styles
from morpho_core.project.contents import Item, Project
from morpho_core.project.group_edits import merge_groups, relabel_group

SAMPLE = mc.Sample(columns={"Genus": ("pon", "gor", "pan", "pon")}, group_by="Genus")
ITEM = Item("Apes", SAMPLE, imported=SAMPLE)
PROJECT = Project((ITEM,))


def get_colors(project):
    return {label: style.color for label, style in styles.resolve_group_styles(project).items()}


def test_group_keeps_default_color_when_another_is_left_out_or_removed():
    removed = PROJECT.with_item(replace(ITEM, value=SAMPLE.select([2])))
    for project in (PROJECT, removed):
        with use_appearance(styles.get_appearance(project)):
            assert get_group_styles(["pan"])["pan"].color == get_colors(PROJECT)["pan"]
    assert len(set(get_colors(PROJECT).values())) == 3


def test_setting_one_color_changes_no_other():
    colors = get_colors(PROJECT)
    project = styles.set_group_styles(PROJECT, {"pon": mc.GroupStyle(color=colors["pan"])})
    assert get_colors(project) == colors | {"pon": colors["pan"]}


def test_default_order_and_italics_follow_display_name():
    project = styles.set_group_styles(PROJECT, {"pon": mc.GroupStyle(name="Ateles geoffroyi")})
    resolved = styles.resolve_group_styles(project)
    assert [(label, style.italic) for label, style in resolved.items()] == [
        ("pon", True),
        ("gor", False),
        ("pan", False),
    ]


def test_color_follows_relabelling_and_survives_merge():
    colors = get_colors(PROJECT)
    assert get_colors(relabel_group(PROJECT, ITEM, "gor", "G")) == colors | {"G": colors["gor"]}
    merged = merge_groups(PROJECT, ["pon", "gor"], "pan")
    assert merged["Apes"].groups == ("pan",) * 4 and get_colors(merged)["pan"] == colors["pan"]


def test_shared_style_keeps_values_particular_to_chart():
    project = styles.set_figure_style(PROJECT, ITEM, "scores", mc.FigureStyle(y_axis=3))
    project = styles.share_general_style(project, mc.FigureStyle(font_size=9, x_title="Size"))
    scores, other = (
        styles.get_figure_style(project, project.items[0], key) for key in ("scores", "other")
    )
    assert (scores, other) == (mc.FigureStyle(y_axis=3, font_size=9), mc.FigureStyle(font_size=9))


def test_labels_of_genus_column_are_italic():
    labels = ("Cantius", "Avahi", "gor", "Unknown")
    sample = mc.Sample(names=tuple("abcd"), columns={"Genus": labels, "Site": labels})
    for title, expected in (("Genus", {"Cantius", "Avahi"}), ("Site", set())):
        styles = complete_group_styles(labels, {}, [replace(sample, group_by=title)])
        assert {label for label, style in styles.items() if style.italic} == expected
