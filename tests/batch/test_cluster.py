"""A real Dask scheduler and two workers, as processes on loopback."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from PIL import Image
from support import command_line, run
from videos import moving_face, write_video

import handcraft as hc
from handcraft import cluster
from handcraft.search import filling


@contextmanager
def dask_cluster(folder, workers):
    """The address and the processes, which run in a folder where no relative path finds an image."""
    folder.mkdir(exist_ok=True)
    shared = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    shared += "--scheduler-file", str(folder / "scheduler.json")
    commands = [("scheduler", "--port", "0"), *[("worker", "--nthreads", "1", "--no-nanny")] * workers]
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    processes = [subprocess.Popen([sys.executable, "-m", "dask", *each, *shared], **quiet) for each in commands]
    try:
        with Client(scheduler_file=folder / "scheduler.json", timeout=120, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=120)
            address = client.scheduler.address
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("cluster"), 2) as (address, _):
        yield address


def test_detect_and_classify_equal_the_local_run(photos, classifier, address):
    write_video(photos / "clip.mp4", moving_face(5))
    for command in ("detect", "face"), ("classify", classifier):
        here = run(*command, "photos", "missing.jpg", "--json", "--draw", "here")
        there = run(*command, "photos", "missing.jpg", "--json", "--draw", "there", "--cluster", address)
        assert (there.stdout, there.returncode) == (here.stdout, 1)
        assert len(there.stdout.splitlines()) == 13
        for name in "photos/more/a.jpg", "photos/b.bmp.png":
            assert Path("there", name).read_bytes() == Path("here", name).read_bytes()


def test_features_and_index_equal_the_local_run(photos, address):
    for name, option in ("here", ()), ("there", ("--cluster", address)):
        run("features", "hog", "photos", "-o", f"{name}.npz", *option)
        run("index", "photos/more", "-o", f"{name}.hci", *option)
        run("index", "photos/b.bmp", "photos/broken.jpg", "-o", f"{name}.hci", *option)
    here, there = np.load("here.npz"), np.load("there.npz")
    assert there["files"].tolist() == here["files"].tolist()
    assert np.array_equal(there["features"], here["features"])
    assert len(there["features"]) == 6
    assert len(hc.load("there.hci")) == 3
    assert hc.load("there.hci").search("photos/a 猫.png") == hc.load("here.hci").search("photos/a 猫.png")


def test_a_killed_worker_changes_nothing_and_a_killed_scheduler_loses_nothing(photos, tmp_path):
    for number in range(1500):
        shutil.copy(photos / "more" / ("a.jpg", "z.jpg")[number % 2], photos / f"{number}.jpg")
    expected = run("detect", "face", "photos", "--json").stdout
    with dask_cluster(tmp_path / "cluster", 2) as (address, (scheduler, worker, _)):

        def run_and_kill(victim):
            command = command_line("detect", "face", "photos", "--json", "-o", "out.jsonl", "--cluster", address)
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
                first = "".join(process.stdout.readline() for _ in range(20))
                victim.kill()
                return first + process.stdout.read(), process.stderr.read()

        assert run_and_kill(worker)[0] == expected
        printed, said = run_and_kill(scheduler)
    assert "scheduler went away" in said
    assert "Traceback" not in said
    assert json.loads(printed.splitlines()[-1])["image"] != "photos/more/z.jpg"
    run("detect", "face", "photos", "-o", "out.jsonl")
    assert Path("out.jsonl").read_text() == expected


def test_a_scheduler_without_workers_or_none_at_all_is_named(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_FOR_WORKERS_SECONDS", 0.1)
    monkeypatch.setattr(filling, "SAMPLE", 1)  # those are described here
    with (
        dask_cluster(tmp_path / "cluster", 0) as (address, _),
        pytest.warns(hc.HandcraftWarning, match="waiting"),
        pytest.raises(hc.HandcraftError, match="no workers"),
    ):
        hc.Index.build("photos/more", "intersection", cluster=address)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(hc.HandcraftError, match="cannot reach"):
        hc.Index.build("photos/more", cluster=f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_worker_with_another_handcraft_is_refused(photos, address, monkeypatch):
    monkeypatch.setattr(cluster, "_build", lambda: "other")
    monkeypatch.setattr(filling, "SAMPLE", 1)
    with pytest.raises(hc.HandcraftError, match="a worker has another handcraft"):
        hc.Index.build("photos/more", "intersection", cluster=address)


def test_images_beyond_those_learned_from_are_described_alike_by_workers(photos, address, monkeypatch):
    monkeypatch.setattr(filling, "SAMPLE", 1)
    here, there = (hc.Index.build("photos/more", cluster=each) for each in (None, address))
    assert len(here) > 1
    assert here.search("photos/b.bmp") == there.search("photos/b.bmp")


def test_a_workers_warnings_reach_the_user(photos, address):
    page = Image.open(photos / "b.bmp")
    page.save("stack.tif", save_all=True, append_images=[page])
    with pytest.warns(hc.HandcraftWarning, match="stack.tif"), cluster.workers(address) as spread:
        assert next(spread(hc.LBP(), ["stack.tif"])).any()
