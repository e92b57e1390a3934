import subprocess
import sys

import numpy as np
import pytest

import morpho_core as mc
from morpho_app.cli import main
from morpho_app.tasks import list_task_ids
from tests.simulated import mask_landmarks, simulate_population


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    specimens = simulate_population(np.random.default_rng(0), 7)
    groups = {"group": ("Pan",) * 4 + ("Homo",) * 2}
    mc.write_landmarks(mc.Sample(mask_landmarks(specimens[:1], [0, 13]), ("Sts 5",)), "fossil.tps")
    mc.write_landmarks(mc.Sample(specimens[1:], columns=groups, group_by="group"), "apes.csv")
    return specimens


def test_a_batch_run_gives_what_the_library_gives(files, capsys, tmp_path):
    command = "reconstruct fossil.tps --reference apes.csv --reference-only Pan --method tps"
    assert main([*command.split(), "--out", "out"]) == 0
    expected = mc.reconstruct(mask_landmarks(files[:1], [0, 13]), files[1:5], "tps")
    assert capsys.readouterr().out.startswith(expected.headline())
    saved = mc.read_landmarks("out/coordinates.csv")
    assert saved.coordinates == pytest.approx(expected.coordinates)
    assert (tmp_path / "out/figure-error-by-landmark.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("reconstruct", "Name the files"),
        ("reconstruct absent.tps", "absent.tps"),
        ("reconstruct fossil.tps absent.tps apes.csv", "absent.tps"),
        ("convert apes.csv absent.tps all.tps", "absent.tps"),
        ("reconstruct fossil.tps", "serve as the reference"),
        ("reconstruct fossil.tps apes.csv --method best", "Method: Input should be"),
        ("reconstruct fossil.tps apes.csv --reference-only Gorilla", "no group or specimen"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(files, capsys, command, expected_message):
    assert main(command.split()) == 1
    assert expected_message in capsys.readouterr().err


def test_batch_run_reports_an_outlying_landmark(files, capsys):
    points = mc.read_landmarks("fossil.tps").coordinates.copy()
    points[0, 5, 0] += 321
    mc.write_landmarks(mc.Sample(points, ("Sts 5",)), "fossil.tps")
    assert main(["reconstruct", "fossil.tps", "apes.csv", "--method", "ms"]) == 0
    assert "Check Sts 5. Landmark 6 lies" in capsys.readouterr().err


def test_results_never_replace_a_file_that_was_read(files, capsys, tmp_path):
    source = (tmp_path / "fossil.tps").rename("methods.txt")
    before = source.read_bytes()
    assert main(["reconstruct", "methods.txt", "apes.csv", "--method", "ms", "--out", "."]) == 1
    assert "one of the input files" in capsys.readouterr().err
    assert source.read_bytes() == before


def test_a_template_tells_which_landmarks_slide(files, capsys):
    names = mc.read_landmarks("apes.csv").scheme.names
    mc.write_template(
        mc.LandmarkTemplate("Apes", mc.Scheme(names, curves=[(0, 1, 2)])), "apes.json"
    )
    assert main(["slide", "apes.csv"]) == 1
    assert main(["slide", "apes.csv", "--landmark-template", "apes.json"]) == 0


def test_without_a_display_it_names_a_batch_command(monkeypatch, capsys):
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert main([]) == 1
    assert "reconstruct --example" in capsys.readouterr().err


@pytest.mark.parametrize("task", list_task_ids())
def test_every_task_is_a_command(task, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([task.replace("_", "-"), "--help"])
    assert "--example" in capsys.readouterr().out


def test_tasks_import_no_drawing_library():
    code = (
        "import sys, morpho_app.batch.analysis, morpho_app.tasks as tasks; tasks.load_all_tasks();"
        "print(*{'matplotlib', 'scipy.stats', 'pyvista', 'PySide6'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
