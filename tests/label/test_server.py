"""The server's guards and its answers to bad input, on an instance of our own."""

import io
import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
from labelling import box, draw_photos, serving
from PIL import Image
from support import command_line, run


def ask(address, path, change=None, **headers):
    url = urlsplit(address)
    connection = HTTPConnection(url.hostname, url.port)
    body = change if isinstance(change, bytes | None) else json.dumps(change)
    connection.request(
        "POST" if body else "GET", path.replace("TOKEN", url.query.removeprefix("token=")), body, headers
    )
    with connection.getresponse() as answer:
        content = answer.read()
    connection.close()
    return answer.status, content


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    draw_photos(folder := (root := tmp_path_factory.mktemp("served")) / "photos", 2)
    Image.new("L", (8, 8)).save(root / "private.png")
    (folder / "link.png").symlink_to(root / "private.png")
    (folder / "notes.txt").write_text("private")
    (folder / "text.png").write_text("private")
    with serving(folder) as served:
        yield served


@pytest.mark.parametrize("path", ["/?token=TOKEN", "/TOKEN/main.js", "/TOKEN/state", "/TOKEN/photos/0/picture"])
def test_all_needs_the_token_our_host_and_our_origin(served, path):
    address, port = served[0], urlsplit(served[0]).port
    assert ask(address, path)[0] == ask(address, path, Host=f"localhost:{port}")[0] == 200
    for wrong in "", "0" * 32, "TOKEN0", "%ff":
        assert ask(address, path.replace("TOKEN", wrong))[0] == 403
    for host in f"example.test:{port}", f"localhost.example.test:{port}", "127.0.0.1":
        assert ask(address, path, Host=host)[0] == 403
    for origin in "http://example.test", "null", f"http://127.0.0.1:{port + 1}":
        assert ask(address, path, Origin=origin)[0] == 403


def test_another_site_changes_nothing(served):
    address, store = served
    assert ask(address, "/TOKEN/photos/0/edit", {"done": True}, Origin="http://example.test")[0] == 403
    assert not store.revision


@pytest.mark.parametrize(
    "path",
    [
        "notes.txt",
        "../private.png",
        "%2e%2e/routes.py",
        "photos/..%2f..%2fprivate.png/picture",
        "photos/-1",
        "photos/3",
    ],
)
def test_no_path_leads_to_a_file(served, path):
    assert ask(served[0], f"/TOKEN/{path}")[0] == 404


def test_only_the_pixels_of_the_folders_own_images_are_served(served):
    address, store = served
    assert store.names == ["00.png", "01.png", "text.png"]
    assert "link.png" in store.notes[-1]
    shown = np.asarray(Image.open(io.BytesIO(ask(address, "/TOKEN/photos/0/picture")[1])), int)
    assert np.abs(shown - np.asarray(Image.open(store.folder / "00.png"))).mean() < 3
    status, text = ask(address, "/TOKEN/photos/2/picture")
    assert status == 400 and b"not an image" in text and b"private" not in text
    (store.folder / "01.png").unlink()
    (store.folder / "01.png").symlink_to(store.folder.parent / "private.png")
    assert ask(address, "/TOKEN/photos/1/picture")[0] == 400


BAD_BOXES = [
    3,
    box(7),
    box("1", label=" "),
    box("1", label="x" * 256),
    box("1", kind=[]),
    box("1", x2=10),
    box("1", x2=1e300),
    box("1", angle=float("nan")),
    box("1", 900, 900, 950, 950),
    box("1", outline=[1, 2, 3]),
]


@pytest.mark.parametrize(
    "change",
    [b"{", b"[" * 100_000, [1], {"put": 1}, {"remove": [[]]}, {"done": "yes"}]
    + [{"put": [box("good"), bad]} for bad in BAD_BOXES],
    ids=lambda change: repr(change)[-40:],
)
def test_a_bad_change_is_refused_whole(served, change):
    address, store = served
    assert ask(address, "/TOKEN/photos/0/edit", change)[0] == 400
    assert not store.revision


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_command_prints_its_address_first_takes_the_folder_for_itself_and_ends_on_ctrl_c(tmp_path):
    draw_photos(folder := tmp_path / "photos", 2)
    draw_photos(other := tmp_path / "other", 1)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command_line("label", folder, "--no-browser"), **options) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            assert ask(address, "/TOKEN/photos/0/edit", {"done": True})[0] == 200
            assert "has it open" in run("label", folder, "--no-browser").stderr
            assert "--port" in run("label", other, "--no-browser", "--port", urlsplit(address).port).stderr
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert "1 of 2 photos are done" in errors and "Traceback" not in errors


def test_the_command_refuses_what_it_cannot_use(tmp_path):
    assert "no such folder" in run("label", tmp_path / "missing").stderr
    assert "no images" in run("label", tmp_path).stderr
    draw_photos(tmp_path, 1)
    assert "not a handcraft model" in run("label", tmp_path, "-o", tmp_path / "00.png").stderr
