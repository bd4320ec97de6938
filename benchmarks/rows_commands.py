"""Whole commands, start to exit. The peer is a short OpenCV script with a thread for each image."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2

from benchmarks.harness import Row
from benchmarks.inputs import write_jpegs, write_video
from handcraft.kernels.threads import thread_count

HAAR = cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
SCRIPT = """
import cv2, glob, sys, threading, numpy
from concurrent.futures import ThreadPoolExecutor
cv2.setNumThreads(1)
own = threading.local()
def detect(image):
    own.cascade = getattr(own, "cascade", None) or cv2.CascadeClassifier(sys.argv[4])
    return own.cascade.detectMultiScale(image)
def color(image):
    return cv2.calcHist([cv2.cvtColor(image, cv2.COLOR_BGR2HSV)], [0, 1], None, [30, 32], [0, 180, 0, 256])
with ThreadPoolExecutor(int(sys.argv[3])) as pool:
    list(pool.map(lambda path: globals()[sys.argv[1]](cv2.imread(path)), glob.glob(sys.argv[2] + "/*")))
"""


def handcraft(*arguments):
    command = [sys.executable, "-c", "from handcraft.cli.app import main; main()", *map(str, arguments)]
    subprocess.run([*command, "--threads", str(thread_count())], capture_output=True, check=True)


def opencv(job, folder):
    subprocess.run([sys.executable, "-c", SCRIPT, job, folder, str(thread_count()), HAAR], check=True)


def rows():
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        for count, size in (10, (640, 480)), (10, (6000, 4000)), (10_000, (64, 64)), (2_000, (640, 480)):
            folder = write_jpegs(work / f"{count}-{size[0]}", count, size)
            name = f"{count:,} JPEGs of {size[0]}×{size[1]}"
            # OpenCV would take minutes on the others.
            peer = ("OpenCV's Haar", partial(opencv, "detect", folder)) if count * size[0] < 1e4 or size[0] < 99 else ()
            yield Row(f"`detect face`, {name}", partial(handcraft, "detect", "face", folder, "--json"), *peer)
            yield Row(f"`detect` with OpenCV's Haar, {name}", partial(handcraft, "detect", HAAR, folder), *peer)
            ours = partial(handcraft, "features", "color", folder, "-o", work / "colours.npz")
            yield Row(f"`features color`, {name}", ours, "OpenCV", partial(opencv, "color", folder))
        ours = partial(handcraft, "detect", "face", write_video(work / "clip.mp4", 900), "--min-size", 60, "--json")
        yield Row("`detect face --min-size 60`, 900 frames of 1280×720 H.264", ours)
