"""Lag behind a live 720p source, and memory over a long run: `PYTHONPATH=tests python tools/measure_live.py`.

A frame's lag is how many newer ones the camera had shown when the model got it. RTSP needs `mediamtx` on the path.
"""

import os
import resource
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
from cameras import MEDIAMTX, Camera, free_port, http_camera, number_of, rtsp_camera
from videos import moving_face

import handcraft as hc

GROUND = np.pad(moving_face(1)[0], [(0, 560), (0, 1080), (0, 0)], "symmetric")
FACE = hc.load("face")


def lag(name: str, source: str, camera: Camera) -> None:
    behind = []
    for frame in islice(hc.read_video(source), 110):
        shown, start = camera.shown, time.monotonic()
        behind.append(shown - number_of(frame))
        while time.monotonic() - start < 0.1:  # a model of a third of the camera's speed
            FACE.detect(frame)
    steady = behind[10:]
    print(f"{name}: median {np.median(steady):.0f}, most {max(steady)} frames behind; the first ten {behind[:10]}")


def memory() -> None:
    peaks = {}
    with http_camera(Camera(rate=1000, size=(200, 160), ground=moving_face(1)[0])) as (address, _):
        for frame in hc.read_video(address + "/ts"):
            FACE.detect(frame)
            peaks.setdefault(frame.number // 3000 * 3000, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
            if frame.number >= 30_000:
                break
    print("peak MB, by frame:", peaks)


def main() -> None:
    FACE.detect(GROUND)
    settings = {"rate": 30, "size": (1280, 720), "ground": GROUND}
    memory()
    for path in "/mjpeg", "/ts":
        with http_camera(camera := Camera(**settings)) as (address, _):
            lag(f"HTTP {path}", address + path, camera)
    if MEDIAMTX:
        camera = Camera(**settings)
        with tempfile.TemporaryDirectory() as folder, rtsp_camera(camera, Path(folder), free_port()) as address:
            lag("RTSP", address, camera)
    reading, writing = os.pipe()
    os.dup2(reading, 0)
    with (camera := Camera(**settings)).running(f"pipe:{writing}", "mpegts", flush_packets="1"):
        lag("pipe", "-", camera)
        for descriptor in 0, reading:
            os.close(descriptor)


if __name__ == "__main__":
    main()
