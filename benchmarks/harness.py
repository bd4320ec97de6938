"""Timing two calls in turns, and the inputs that rows share."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import data as pictures

DATA = Path(os.environ.get("HANDCRAFT_DATA", Path(__file__).parents[2] / "shared" / "data"))
_PATIENCE = 2  # seconds more, to get three rounds of a slow job


@dataclass(frozen=True)
class Row:
    job: str
    ours: Callable[[], Any]
    peer_name: str = ""
    peer: Callable[[], Any] | None = None
    agree: Callable[[Any, Any], bool] | None = None  # of our result and the peer's; None if they differ by design
    slow: bool = False  # then no run comes before the timed one, which includes any compiling


@cache
def photo(width: int, height: int, *, colour: bool = False) -> np.ndarray:
    """A collage of real photos, so that a large image has as much detail per pixel as a small one."""
    tile = Image.new("RGB", (1024, 812))
    for name, corner in {"astronaut": (0, 0), "coffee": (512, 0), "chelsea": (0, 512), "rocket": (451, 400)}.items():
        tile.paste(Image.fromarray(getattr(pictures, name)()), corner)
    if width < 640:
        tile = tile.resize((1024 * width // 640, 812 * width // 640), Image.Resampling.LANCZOS)
    pixels = np.asarray(tile if colour else tile.convert("L"))
    padding = [(0, max(0, height - len(pixels))), (0, max(0, width - pixels.shape[1]))] + [(0, 0)] * colour
    return np.pad(pixels, padding, mode="symmetric")[:height, :width].copy()


def processor_seconds() -> float:
    """Of this process and the commands that it has run."""
    return time.process_time() + sum(os.times()[2:4])


def time_in_turns(
    calls: list[Callable[[], Any]], seconds: float, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """The median seconds of each call. They take turns, so that a busy machine slows all alike."""
    samples: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + seconds
    while not samples[0] or time.perf_counter() < end + _PATIENCE * (len(samples[0]) < 3):
        for call, times in zip(calls, samples, strict=True):
            start, stop, count = clock(), time.perf_counter() + 0.02, 0
            while time.perf_counter() < stop or not count:
                call()
                count += 1
            times.append((clock() - start) / count)
    return [statistics.median(times) for times in samples]
