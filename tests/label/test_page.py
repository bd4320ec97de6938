"""The page, in a real browser, with the mouse and the keys."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from labelling import box, draw_photos, serving
from PIL import Image
from support import command_line

import handcraft as hc
from handcraft.detect.detections import iou
from handcraft.label.store import Store

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
expect = playwright.expect
expect.set_options(timeout=240_000)  # kernels may have to be compiled


@pytest.fixture(scope="module")
def browser():
    off = "gpu", "quic", "background-networking", "component-update", "sync"
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=[f"--disable-{x}" for x in off])


class Tab:
    def __init__(self, page):
        self.page = page

    def value(self, expression):
        return self.page.evaluate(f"import('./main.js').then(({{session, view}}) => {expression})")

    def until(self, expression):
        self.value(
            f"new Promise(end => {{ const look = () => ({expression}) ? end() : setTimeout(look, 20); look() }})"
        )

    def ready(self):
        self.until("session.size && !session.outbox.waiting.length")

    def point(self, x, y):
        corner = self.page.locator("canvas").bounding_box()
        return np.add(self.value(f"view.toCanvas([{x}, {y}])"), (corner["x"], corner["y"])).tolist()

    def drag(self, x1, y1, x2, y2):
        self.page.mouse.move(*self.point(x1, y1))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(x2, y2), steps=2)
        self.page.mouse.up()

    def click(self, x, y):
        self.page.mouse.click(*self.point(x, y))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.ready()

    def name_class(self, key, name):
        self.press(key)
        self.page.keyboard.insert_text(name)
        self.press("Enter")
        expect(self.page.locator("#classes")).to_contain_text(name)


@contextmanager
def opened(browser, address):
    """It must raise no error, and ask nothing of any other server."""
    with browser.new_context(viewport={"width": 1280, "height": 760}) as context:
        page, errors, asked = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        (tab := Tab(page)).ready()
        yield tab
    assert not errors
    assert all(url.startswith(address.partition("?")[0]) for url in asked)


def on_disk(folder, photo=0):
    return np.array([each.rectangle for each in Store(folder).labels(photo).kept]).reshape(-1, 5)


@pytest.fixture
def blank(tmp_path):
    for name in "a.png", "b.png":
        Image.new("L", (400, 300), 128).save(tmp_path / name)
    return tmp_path


def test_the_mouse_draws_moves_resizes_and_turns(browser, blank):
    with serving(blank) as (address, _), opened(browser, address) as tab:
        for gesture, rectangle in (
            ((100, 100, 180, 140), (140, 120, 80, 40, 0)),
            ((140, 120, 160, 150), (160, 150, 80, 40, 0)),
            ((200, 170, 220, 190), (170, 160, 100, 60, 0)),
            ((170, 130 - 22 / tab.value("view.scale"), 70, 60), (170, 160, 100, 60, 45)),
        ):
            tab.drag(*gesture)
            tab.ready()
            np.testing.assert_allclose(on_disk(blank), [rectangle], atol=0.6)
        tab.press("Delete", "t")
        tab.drag(100, 200, 180, 140)
        tab.click(140 + 6, 170 + 8)
        tab.ready()
        np.testing.assert_allclose(on_disk(blank), [(140, 170, 100, 20, 36.87)], atol=0.8)


def test_the_keys_do_all_of_it_too(browser, blank):
    with serving(blank) as (address, _), opened(browser, address) as tab:
        tab.press("b")
        [first] = on_disk(blank)
        tab.press("ArrowRight", "ArrowRight", "ArrowUp", "Shift+ArrowRight", "Shift+Q", "e")
        np.testing.assert_allclose(on_disk(blank) - first, [(2, -1, 1, 0, 14)], atol=0.02)
        tab.press("Delete")
        assert not len(on_disk(blank))
        tab.press(*["Control+z"] * 7)
        np.testing.assert_allclose(on_disk(blank), [first], atol=0.02)
        tab.press("Shift+Z", "Escape", "+", "+", "ArrowLeft")
        assert on_disk(blank)[0, 0] == pytest.approx(first[0] + 1, abs=0.02)
        assert tab.value("view.centre")[0] < 195
        tab.drag(190, 150, 230, 190)
        tab.press("f", "Enter")
        np.testing.assert_allclose(on_disk(blank)[1], (210, 170, 40, 40, 0), atol=0.4)
        expect(tab.page.locator("#title")).to_have_text("b.png")
        assert Store(blank).states() == "dn"
        tab.press("z")
        expect(tab.page.locator("#progress")).to_have_text("0 of 2 done")


def test_the_first_box_proposes_its_copies_which_are_no_labels_until_accepted(browser, tmp_path):
    truth = draw_photos(tmp_path, 2)
    with serving(tmp_path) as (address, _), opened(browser, address) as tab:
        tab.drag(*truth[0][0])
        tab.name_class("c", "star")
        expect(tab.page.locator("#proposed")).to_have_text("2 proposals")
        tab.press("Enter")
        expect(tab.page.locator("#message")).to_contain_text("undecided")
        assert len(on_disk(tmp_path)) == 1
        tab.press("a", "Enter")
        expect(tab.page.locator("#title")).to_have_text("01.png")
        expect(tab.page.locator("#proposed")).to_have_text("3 proposals")
        tab.press("j", "Delete", "y")
        tab.page.reload()
        expect(tab.page.locator("#proposed")).to_have_text("1 proposal")
    [sample] = hc.read_dataset(tmp_path).samples
    assert sample.labels == ("star",) * 3
    assert (iou(truth[0], sample.boxes).max(axis=1) > 0.8).all()


def test_two_tabs_and_a_reload_lose_nothing(browser, blank):
    with serving(blank) as (address, _), opened(browser, address) as one, opened(browser, address) as other:
        other.page.route("**/edit", lambda route: route.abort(), times=1)
        other.page.on("dialog", lambda dialog: dialog.accept())
        other.drag(200, 200, 260, 250)
        other.page.reload()
        one.drag(20, 20, 60, 60)
        for tab in one, other:
            tab.until("session.kept.length == 2 && !session.outbox.waiting.length")
    assert sorted(on_disk(blank)[:, 0].round()) == [40, 230]


def test_names_stay_text(browser, blank):
    label, name = "<img src=x onerror=alert(1)>", "&lt;b&gt; #1 ?é'.png"
    (blank / "a.png").rename(blank / name)
    with serving(blank) as (address, _), opened(browser, address) as tab:
        tab.name_class("c", label)
        tab.press("b")
        tab.name_class("r", f"{label}!")
        expect(tab.page.locator("#title")).to_have_text(name)
        assert not tab.page.locator("img").count()
    assert [each.label for each in Store(blank).labels(0).boxes] == [f"{label}!"]


def test_a_large_folder_photo_and_crowd_of_boxes_stay_light(browser, tmp_path):
    Image.new("L", (6000, 4000), 90).save(tmp_path / "0.jpg")
    for number in range(1, 5000):
        (tmp_path / f"{number}.jpg").touch()
    crowd = [box(f"p-{n}", x := n % 25 * 240, y := n // 25 * 200, x + 150, y + 100, n) for n in range(500)]
    with serving(tmp_path) as (address, store):
        store.edit(0, crowd)
        with opened(browser, address) as tab:
            expect(tab.page.locator("#hint")).to_have_text("500 in this photo.")
            assert tab.page.locator("*").count() < 300
            with tab.page.expect_response("**/picture"):
                tab.press(*"+" * 6)
            tab.page.keyboard.press("n")
            expect(tab.page.locator("#message")).to_contain_text("1.jpg")


def test_the_command_learns_saves_its_model_and_survives_a_kill(browser, tmp_path):
    truth = draw_photos(folder := tmp_path / "photos", 6)
    store = Store(folder)
    for photo in range(4):
        store.edit(photo, [box(str(n), *corners) for n, corners in enumerate(truth[photo].tolist())], done=True)
    command = command_line("label", folder, "--no-browser", "-o", model := tmp_path / "stars.hcm")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with opened(browser, process.stdout.readline().strip()) as tab:
                expect(tab.page.locator("#model")).to_contain_text("stars.hcm, from 4 photos")
                expect(tab.page.locator("#precision")).not_to_have_text("–")
                expect(tab.page.locator("#pending")).to_be_visible()
                tab.press("a")
                process.kill()
                expect(tab.page.locator("#stopped")).to_contain_text("All your work is saved.")
        finally:
            process.kill()
    assert hc.load(model).labels == ("star",)
    assert len(json.loads((folder / "handcraft-labels.json").read_text())["unfinished"]["annotations"]) >= 2
    with serving(folder) as (_, store):
        assert store.states() == "ddddbn"
