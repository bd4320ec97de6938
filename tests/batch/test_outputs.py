"""Results as JSON lines that continue, and as CSV, COCO and YOLO."""

import csv
import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from support import command_line, run
from videos import moving_face, write_video

import handcraft as hc
from handcraft.core.files import beside

DETECT = "detect", "face", "photos"
OUT = Path("out.jsonl")


def with_room_for(size, *arguments):
    """A run that finds the disk full after `size` bytes of a file."""
    done = run(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    assert done.returncode == 1
    assert "cannot write" in done.stderr


def records():
    return [json.loads(line) for line in OUT.read_text().splitlines()]


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_continues_with_nothing_lost_or_repeated(photos, death):
    for number in range(400):
        shutil.copy(photos / "more" / "a.jpg", photos / "more" / f"{number}.jpg")
    expected = run(*DETECT, "--json").stdout
    process = subprocess.Popen(command_line(*DETECT, "-o", OUT, "--threads", 1), stderr=subprocess.PIPE)
    while process.poll() is None and not (OUT.exists() and OUT.stat().st_size > 2000):
        time.sleep(0.001)
    process.send_signal(death)
    assert b"Traceback" not in process.communicate()[1]
    kept = len(records())
    with OUT.open("a") as file:
        file.write('{"image": "photos/more/torn')
    done = run(*DETECT, "-o", OUT, "--json")
    assert OUT.read_text() == expected
    assert done.stdout.splitlines() == expected.splitlines()[kept:] != []
    assert done.returncode == 1  # for the broken image, which came before the kill
    assert sorted(os.listdir()) == ["out.jsonl", "photos"]  # noqa: PTH208


@pytest.mark.parametrize("draw", [(), ("--draw", "drawn")])
def test_a_video_continues(photos, draw):
    write_video(photos / "c.mp4", [frame // 255 for frame in moving_face(200, (32, 32))])
    command = "detect", "face", "photos/broken.jpg", "photos/c.mp4", "photos/blank.png", "--every", 2, *draw
    expected = run(*command, "--json").stdout
    shutil.rmtree("drawn", ignore_errors=True)
    with_room_for(4000, *command, "-o", OUT)
    kept = len(records())
    done = run(*command, "-o", OUT, "--json")
    assert OUT.read_text() == expected
    assert done.stdout.splitlines() == expected.splitlines()[1 if draw else kept :]
    assert not draw or len(list(hc.read_video("drawn/c.mp4"))) == 100


def test_changes_between_the_runs_are_heeded(photos):
    run(*DETECT)
    with_room_for(600, *DETECT, "-o", OUT)
    assert len(records()) == 5
    for name in "0 new.jpg", "broken.jpg":
        shutil.copy2(photos / "more" / "a.jpg", photos / name)
    shutil.copy2(photos / "blank.png", photos / "a 猫.png")
    (photos / "b.bmp").unlink()
    assert run(*DETECT, "-o", OUT).returncode == 0
    found = [(Path(line["image"]).name, len(line["detections"])) for line in records()]
    assert found[:3] == [("=1+1.jpg", 1), ("b.bmp", 1), ("blank.png", 0)]
    assert found[3:] == [("0 new.jpg", 1), ("a 猫.png", 0), ("broken.jpg", 1), ("a.jpg", 1), ("z.jpg", 1)]


@pytest.mark.parametrize(
    "other", [(*DETECT, "--min-size", 40), ("detect", "person", "photos"), ("detect", "face", "photos/more")]
)
def test_an_unfinished_run_is_neither_mixed_with_another_nor_lost(photos, other):
    run(*DETECT)
    with_room_for(600, *DETECT, "-o", OUT)
    before = OUT.read_bytes()
    assert "unfinished run" in run(*other, "-o", OUT).stderr
    assert OUT.read_bytes() == before


def test_a_finished_run_is_replaced_but_another_file_is_not(photos):
    run(*DETECT, "-o", OUT)
    run(*DETECT, "-o", OUT, "--min-size", 150)
    assert [line.get("detections", []) for line in records()] == [[]] * 7
    for name in "notes.txt", "labels.json", "labels.csv":
        Path(name).write_text(own := '{"image": "a.jpg", "label": "cat"}\n')
        assert "exists" in run(*DETECT, "-o", name).stderr
        assert Path(name).read_text() == own


def test_a_closed_pipe_ends_the_run_quietly(photos):
    process = subprocess.Popen(command_line(*DETECT, "--json"), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert b"Error" not in process.stderr.read()
    assert process.wait() == 1


def test_csv_keeps_text_as_text(photos, classifier, monkeypatch):
    monkeypatch.chdir(photos)
    run("classify", classifier, ".", classifier.parent / "boards" / "=crack", "-o", "../out.csv")
    with Path("../out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["image"] for row in rows[:2]] == ["./=1+1.jpg", "a 猫.png"]
    assert "broken.jpg" in rows[4]["error"]
    assert rows[-1]["label"] == "'=crack"


@pytest.mark.parametrize("output", [("out.csv",), ("sets/out.json",), ("photos", "--format", "yolo")])
def test_pre_labels_read_back_as_the_detections(photos, output):
    turned = Image.open(photos / "more" / "z.jpg").transpose(Image.Transpose.ROTATE_90)
    (exif := turned.getexif())[0x0112] = 6
    turned.save(photos / "more" / "z.jpg", exif=exif)
    (photos / "broken.jpg").unlink()
    printed = run(*DETECT, "--json", "-o", *output).stdout.splitlines()
    expected = {Path(line["image"]).resolve(): line["detections"] for line in map(json.loads, printed)}
    dataset = hc.read_dataset(output[0])
    assert {Path(sample.image).resolve() for sample in dataset.samples} == set(expected)
    for sample in dataset.samples:
        found = expected[Path(sample.image).resolve()]
        assert list(sample.labels) == [each["label"] for each in found]
        assert np.allclose(sample.boxes, np.reshape([each["box"] for each in found], (-1, 4)), atol=0.02)
    if output[0].endswith(".json"):
        assert len(COCO(output[0]).getAnnIds(catIds=[1])) == 5


def test_yolo_keeps_corrected_labels_and_their_numbering(photos):
    Path("labels").mkdir()
    Path("labels/classes.txt").write_text("hat\nface\n")
    Path("labels/b.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    run(*DETECT, "-o", "labels", "--format", "yolo")
    assert Path("labels/b.txt").read_text() == "0 0.5 0.5 0.1 0.1\n"
    assert Path("labels/more/a.txt").read_text().startswith("1 ")
    assert "lacks person" in run("detect", "person", "photos", "-o", "labels", "--format", "yolo").stderr
    shutil.copy(photos / "blank.png", photos / "b.png")
    assert "would share" in run(*DETECT, "-o", "new", "--format", "yolo").stderr


def test_no_two_images_share_a_picture(photos):
    shutil.copy(photos / "blank.png", photos / "b.bmp.png")
    run(*DETECT, "--draw", "out")
    assert (Image.open("out/b.bmp.png").size, Image.open("out/b.bmp.png.png").size) == ((90, 70), (200, 160))


def test_a_terminal_gets_a_bar_and_every_row(photos):
    write_video(photos / "long.mp4", moving_face(600, step=0))
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(command_line(*DETECT, "--min-size", 8), stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):  # the end of a terminal's output
        while True:
            shown += os.read(ours, 65536)
    process.wait()
    assert b" of 8 files" in shown
    assert shown.count(b"long.mp4") >= 600


def test_inputs_that_are_given_twice_continue(photos):
    command = "detect", "face", *["photos/b.bmp"] * 3, "photos", "photos"
    expected = run(*command, "--json").stdout
    for room in 300, 1500:
        with_room_for(room, *command, "-o", OUT)
    run(*command, "-o", OUT)
    assert OUT.read_text() == expected


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv"])
def test_a_mistyped_input_leaves_earlier_results(photos, name):
    run(*DETECT, "-o", name)
    before = Path(name).read_bytes()
    assert "no such file" in run("detect", "face", "fotos", "-o", name).stderr
    assert Path(name).read_bytes() == before


def test_a_folder_needs_its_format(photos):
    assert "--format yolo" in run(*DETECT, "-o", "labels/").stderr
    assert not Path("labels").exists()


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_standard_output_is_added_to(photos, format):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run(command_line(*DETECT, "-o", "/dev/stdout", "--format", format), stdout=log, check=False)
    assert Path("log").read_text().startswith("earlier\n")
    assert "z.jpg" in Path("log").read_text()


def test_pictures_among_the_inputs_are_not_inputs_next_time(photos):
    first, again = (run(*DETECT, "--json", "--draw", "photos/found").stdout for _ in range(2))
    assert first == again != ""
    assert len(run("detect", "face", "photos/found", "--json").stdout.splitlines()) == 6
    assert "name a new folder" in run("detect", "face", ".", "--draw", "photos/more").stderr


def test_yolo_labels_mirror_the_input_folder_and_heed_the_sets_classes(photos):
    shutil.copytree(photos / "more", "set/images/train")
    command = "detect", "face", "set/images", "-o", "set/labels", "--format", "yolo"
    Path("deploy.yaml").write_text("a: 1\n---\nb: 2\n")
    Path("set/data.yaml").write_text("train: images/train\nnames: [car]\n")
    assert "lacks face" in run(*command).stderr
    Path("set/data.yaml").unlink()
    assert run(*command).returncode == 0
    assert Path("set/labels/train/a.txt").exists()
    assert hc.read_dataset("set").labels == ("face",)


def test_a_killed_videos_draft_is_cleared_away(photos):
    write_video(photos / "c.mp4", moving_face(3))
    Path("drawn").mkdir()
    for suffix in "part", "lock":
        beside(Path("drawn/c.mp4"), suffix).write_bytes(b"left by a kill")
    run("detect", "face", "photos/c.mp4", "--draw", "drawn")
    assert list(Path("drawn").iterdir()) == [Path("drawn/c.mp4")]
