from PySide6.QtCore import QPointF

import morpho_core as mc
from morpho_core.examples.broken_molars import chip_crown
from morpho_core.shapespace.damage.marks import MARKS_COLUMN

MOLARS = chip_crown(mc.simulated_molars(10, vertices=900).select([0, 3, 6, 9]), 2)


def test_brushes_correct_damage_and_result_follows(user):
    user.add_samples({"Molars": MOLARS})
    before, viewport = user.run_task("find_damage"), user.window.viewport
    assert list(before.collection.damage) == ["Molar 07"]
    center = QPointF(viewport.canvas.plotter.rect().center())
    offset, fractions = QPointF(viewport.canvas.height() / 6, 0), []
    for title in ("Mark damaged", "Mark intact"):
        user.use_tool(title)
        user.drag_in_3d(center - offset, center + offset)
        fractions.append(user.document.item.value.preserved_fractions[2])
    assert fractions[0] < before.preserved_fractions[2] - 0.005
    assert fractions[1] > fractions[0] + 0.005
    marks = user.document.project["Molars"].columns[MARKS_COLUMN]
    assert [bool(cell) for cell in marks] == [False, False, True, False]
