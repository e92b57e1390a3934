from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from matplotlib.figure import Figure

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.features.export import pdf_layout
from morpho_app.features.export.pdf_report import write_report
from morpho_app.rendering import report
from morpho_app.rendering.report_layout import ReportLayout
from morpho_app.rendering.staleness import OUT_OF_DATE_NOTICE
from morpho_app.tasks import load_task
from morpho_app.tasks.project_runs import run_in_project
from morpho_core.model.progress import SILENT
from morpho_core.model.styles import FigureStyle
from morpho_core.project.contents import Item, Project, Ref
from morpho_core.project.styles import set_figure_style
from tests.full_disk import limit_file_size


@pytest.fixture(scope="module")
def project():
    scans = Item("Molars", mc.simulated_molars(2, vertices=300))
    task = load_task("prepare_meshes")
    sources = {"scans": Ref(scans.id)}
    (result,) = run_in_project(Project((scans,)), task, sources, task.settings(), SILENT)
    return Project((scans, result))


@pytest.fixture(autouse=True)
def stub_view_rendering(monkeypatch):
    def render_noise(view_states, *_):
        figures = [Figure((2, 1)) for _ in view_states]
        for figure in figures:
            figure.figimage(np.random.default_rng(0).random((200, 400)))
        return figures

    monkeypatch.setattr(report, "render_view_figures", render_noise)


@pytest.mark.parametrize("is_out_of_date", [False, True])
def test_report_marks_every_output_of_out_of_date_result(project, tmp_path, is_out_of_date):
    scans, result = project.items
    if is_out_of_date:
        project = project.with_item(replace(scans, value=scans.value.select(0)))
    layout = Mock(ReportLayout)
    report.ReportWriter(layout, project, [result], "", tmp_path).write_report("", "", "", SILENT)

    texts = [call.args[0] for call in layout.add_text.call_args_list]
    assert texts.count(OUT_OF_DATE_NOTICE) == (2 if is_out_of_date else 0)
    figures = [call.args[1] for call in layout.add_figure.call_args_list]
    assert [bool(figure.texts) for figure in figures] == [is_out_of_date] * 2
    assert ("out of date" in layout.add_table.call_args.args[0]) == is_out_of_date
    assert ("Out of date" in (tmp_path / "table-1-scans.csv").read_text("utf-8")) == is_out_of_date
    assert len(list(tmp_path.glob("geomorph/*out-of-date*"))) == is_out_of_date


@pytest.mark.parametrize("max_bytes", [200, 20_000], ids=["data directory", "PDF"])
def test_failed_write_names_report_and_keeps_earlier_one(qapp, project, tmp_path, max_bytes):
    path = tmp_path / "Report.pdf"
    path.write_text("Earlier")
    expected_message = r"Report\.pdf: could not be written"
    with pytest.raises(mc.MorphoError, match=expected_message), limit_file_size(max_bytes):
        write_report(project, project.items[1:], path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "Earlier"


def test_failed_image_allocation_is_reported(qapp, project, tmp_path, monkeypatch):
    monkeypatch.setattr(pdf_layout.QImage, "copy", lambda _: pdf_layout.QImage())
    with pytest.raises(mc.MorphoError, match="ran out of memory"):
        write_report(project, project.items[1:], tmp_path / "Report.pdf")
    assert not list(tmp_path.iterdir())


def test_command_draws_charts_with_their_saved_style(qapp, tmp_path, monkeypatch, capsys):
    crania = Item("Crania", mc.Sample(np.random.default_rng(0).normal(size=(6, 5, 2))))
    task = load_task("components")
    sources = {task.inputs[0].role: Ref(crania.id)}
    (result,) = run_in_project(Project((crania,)), task, sources, task.settings(), SILENT)
    style_key = task.list_charts(result.value, "")[0].style_key
    project = set_figure_style(
        Project((crania, result)), result, style_key, FigureStyle(width_mm=85)
    )
    mc.save_project(project, tmp_path / "a.morpho")
    widths = []
    monkeypatch.setattr(
        pdf_layout.PdfLayout,
        "add_figure",
        lambda self, caption, figure: widths.append(round(figure.get_figwidth() * 25.4)),
    )
    arguments = ["report", str(tmp_path / "a.morpho"), "--out", str(tmp_path / "Out.pdf")]
    assert main([*arguments, "--result", "absent"]) == 1
    assert f"There are “{result.name}”" in capsys.readouterr().err
    assert main(arguments) == 0
    assert widths.count(85) == 1
    assert (tmp_path / "Out.pdf").read_bytes().startswith(b"%PDF")
    assert list((tmp_path / "Out files").glob("table-1-*.csv"))
