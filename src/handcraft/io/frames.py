"""Any iterable of images, as models stream over it."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.io.images import ImageLike, is_batch
from handcraft.io.listing import Listing, is_image, is_stack
from handcraft.io.live.reader import LiveFrames
from handcraft.io.live.source import live_source
from handcraft.io.video import read_video
from handcraft.kernels.threads import parallel_stream

R = TypeVar("R")
Frames = PathLike | Iterable[ImageLike]


def each_frame(frames: Frames) -> Iterator[Any]:
    """The items of an iterable, the frames of a video, stack or live source, or the images and pages of a folder."""
    if isinstance(frames, str | os.PathLike):
        path = Path(frames)
        if live_source(frames) or not (path.is_dir() or is_image(path)):
            return read_video(frames)
        return (frame for file in Listing([path]) for frame in (read_video(file) if is_stack(file) else [file]))
    if not is_batch(frames):
        given = "one image" if isinstance(frames, np.ndarray) else type(frames).__name__
        raise HandcraftError(f"frames must be a video file, a folder or an iterable of images, not {given}")
    return iter(frames)


def stream_frames(function: Callable[[Any], R], frames: Frames) -> Iterator[R]:
    """`function` of each frame, in order and on all cores. A live source's frames never queue for a thread."""
    each = each_frame(frames)
    return map(function, each) if isinstance(each, LiveFrames) else parallel_stream(function, map(_own_copy, each))


def _own_copy(frame: Any) -> Any:
    """A camera may fill the same buffer again while a thread still works on it."""
    return frame.copy() if isinstance(frame, np.ndarray | Image.Image) else frame
