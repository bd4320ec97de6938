import json
import shutil
import subprocess
import sys

from PIL import Image, ImageOps
from support import run

import handcraft as hc

KILLED_WHILE_WRITING = """
import os, sys, time
from handcraft.cli.app import main

def stall(descriptor):
    os.ftruncate(descriptor, 100)
    print("writing", flush=True)
    time.sleep(60)

os.fsync = stall
main()
"""


def test_unreadable_images_are_named_and_the_run_goes_on(folder):
    (folder / "broken.jpg").write_bytes(b"\xff\xd8")
    made = run("index", folder.name, "-o", "all.hci", "--method", "color", cwd=folder.parent)
    assert made.returncode == 1
    assert "broken.jpg" in made.stderr
    found = run("search", "../all.hci", "broken.jpg", "coins.png", "-k", 2, "--json", cwd=folder)
    broken, coins = map(json.loads, found.stdout.splitlines())
    assert found.returncode == 1
    assert "error" in broken
    assert coins["matches"][0] == {"image": "coins.png", "score": 1.0}
    assert len(coins["matches"]) == 2


def test_indexing_again_adds_and_drops_only_on_request(folder):
    path = folder / "all.hci"
    hc.Index.build(folder, "intersection").save(path)
    (folder / "coins.png").rename(folder / "money.png")
    assert "coins.png" in run("index", folder, "-o", path).stderr
    assert len(hc.Index.load(path)) == 7
    assert run("index", folder, "-o", path, "--prune").returncode == 0
    assert hc.Index.load(path).search(folder / "money.png")[1].score < 1
    assert "made with --method intersection" in run("index", folder, "-o", path, "--method", "vlad").stderr


def test_another_file_is_never_overwritten(folder):
    before = (folder / "coins.png").read_bytes()
    done = run("index", folder, "-o", folder / "coins.png")
    assert done.returncode == 1
    assert "is not a handcraft index" in done.stderr
    assert (folder / "coins.png").read_bytes() == before


def test_a_kill_while_writing_leaves_the_old_index(folder):
    path = folder / "all.hci"
    hc.Index.build(folder / "coins.png", "color").save(path)
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, "index", folder, "-o", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "writing\n"
        process.kill()
    assert len(hc.Index.load(path)) == 1
    assert run("index", folder, "-o", path).returncode == 0
    assert len(hc.Index.load(path)) == 6


def test_duplicates_are_copies_and_edits_but_not_links(folder):
    shutil.copy(folder / "coins.png", folder / "money.png")
    ImageOps.mirror(Image.open(folder / "coffee.png")).reduce(2).save(folder / "a.jpg", quality=60)
    Image.open(folder / "astronaut.png").crop((60, 20, 220, 200)).save(folder / "head.jpg")
    (folder / "link.png").symlink_to("rocket.png")
    groups = map(json.loads, run("duplicates", ".", "camera.png", "--json", cwd=folder).stdout.splitlines())
    assert [[(each["image"], each["identical"]) for each in group["images"]] for group in groups] == [
        [("coffee.png", True), ("a.jpg", False)],
        [("astronaut.png", True), ("head.jpg", False)],
        [("coins.png", True), ("money.png", True)],
    ]
