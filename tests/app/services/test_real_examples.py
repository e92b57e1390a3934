import errno
import os
import shutil
import socket
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest
from PySide6.QtWidgets import QMessageBox

from morpho_app.services import real_examples
from morpho_core.model.errors import Cancelled, MorphoError
from morpho_core.model.progress import SILENT, Progress
from tests.shared_data import get_data_path

APES, GORILLA = real_examples.REAL_EXAMPLES


@pytest.fixture(autouse=True)
def publisher(tmp_path, monkeypatch):
    """A loopback server that serves `directory` and records `requested_paths`."""

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=server.directory)

        def log_message(self, *_):
            server.requested_paths.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.directory, server.requested_paths = tmp_path / "published", []
        server.directory.mkdir()
        for name in (*APES.files, *GORILLA.files):
            shutil.copyfile(get_data_path(f"landmarks/original/{name}"), server.directory / name)
        monkeypatch.setattr(real_examples, "_BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_example_downloads_once_after_confirmation(user, publisher, monkeypatch):
    answers, questions = [QMessageBox.StandardButton.No, QMessageBox.StandardButton.Yes], []

    def answer_question(window, title, question):
        questions.append(question)
        return answers.pop(0)

    monkeypatch.setattr(QMessageBox, "question", answer_question)
    action = user.window.menus.get_action("examples.ape_crania")
    action.trigger()
    user.wait_until_idle()
    assert not publisher.requested_paths and not user.document.project.items
    assert "SlicerMorph" in questions[0]

    for _ in range(2):
        action.trigger()
        user.wait_until_idle()
    assert len(publisher.requested_paths) == 1 and len(user.document.project.items) == 2
    apes = user.document.item.value
    assert apes.coordinates.shape == (51, 41, 3)
    assert sorted(map(len, apes.group_members.values())) == [11, 18, 22]
    assert "Smithsonian" in apes.notes[0] and "Smithsonian" in user.message


def test_gorilla_landmarks_lie_on_its_surface():
    (gorilla,) = GORILLA.load_samples(SILENT).values()
    vertices = gorilla.meshes[0].vertices
    assert gorilla.coordinates.shape == (1, 41, 3)
    assert max(abs(vertices - point).sum(1).min() for point in gorilla.coordinates[0]) < 5


def test_download_with_wrong_checksum_is_discarded(publisher, own_home):
    (publisher.directory / next(iter(APES.files))).write_text("<html>Please sign in</html>")
    with pytest.raises(MorphoError, match="not the published file"):
        APES.load_samples(SILENT)
    assert not any((own_home / "cache" / "examples").iterdir())


def test_http_error_message_gives_download_url(publisher):
    (publisher.directory / next(iter(APES.files))).unlink()
    with pytest.raises(MorphoError, match=r"could not be downloaded.*127\.0\.0\.1"):
        APES.load_samples(SILENT)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_cancelled_download_leaves_no_file(own_home):
    with pytest.raises(Cancelled):
        APES.load_samples(Progress(cancelled=lambda: True))
    assert not any((own_home / "cache" / "examples").iterdir())


@pytest.fixture
def set_proxy(monkeypatch):
    """Replace every inherited proxy setting with one URL."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return lambda url: monkeypatch.setenv("http_proxy", url)


@pytest.mark.parametrize(
    "proxy_template",
    ["http://", "ftp://127.0.0.1:{port}", "http://user:secret@127.0.0.1:port", "http://[127.0.0.1"],
)
def test_invalid_proxy_is_not_reported_as_wrong_checksum(publisher, set_proxy, proxy_template):
    set_proxy(proxy_template.format(port=publisher.server_port))
    with pytest.raises(MorphoError, match="proxy setting is invalid") as raised:
        APES.load_samples(SILENT)
    assert "secret" not in str(raised.value) and not publisher.requested_paths


def test_unreachable_proxy_is_named(set_proxy):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        set_proxy(f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}")
        with pytest.raises(MorphoError, match="proxy did not answer"):
            APES.load_samples(SILENT)


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), PermissionError("No errno")]
)
def test_disk_error_is_not_reported_as_network_error(monkeypatch, error):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(pooch.HTTPDownloader, "__call__", raise_error)
    with pytest.raises(MorphoError, match="could not be saved in"):
        APES.load_samples(SILENT)
