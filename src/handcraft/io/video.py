"""Reading video files as upright frames, through PyAV."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError, MissingFileError, import_extra
from handcraft.core.files import PathLike
from handcraft.image.packing import without_padding
from handcraft.image.turns import UPRIGHT, Turn
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import thread_count

MAX_FRAME_PIXELS = 1 << 26  # twice 8K
# A playlist, whatever its file is called, would make FFmpeg open other files and addresses.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,h264,hevc,mjpeg,yuv4mpegpipe,mxf,dv",
    "protocol_whitelist": "file",
    "fflags": "-genpts",  # the time stamps that it makes up for AVI are out of order
}
_EXACT_LENGTH = ("mov", "matroska")  # other containers only estimate their duration
_MOST_THREADS = 8
_RESTART = 1.0  # seconds by which time stamps go back where two recordings were joined
_LENGTH_SLACK = 0.25  # seconds


@dataclass(frozen=True, eq=False)
class VideoFrame:
    """One upright frame. Give it to a model like any image, or take its `pixels`."""

    number: int  # from 0
    time: float  # in seconds from the first frame
    pixel_aspect: Fraction = field(repr=False)  # a pixel's width over its height
    _decoded: Any = field(repr=False)
    _turn: Turn = field(repr=False)

    @property
    def pixels(self) -> Array:
        """(h, w, 3) RGB. They are converted on each use, by the thread that asks."""
        if self._turn == UPRIGHT:
            return np.ascontiguousarray(self._decoded.to_ndarray(format="rgb24", threads=1))
        words = self._decoded.to_ndarray(format="rgba", threads=1).view(np.uint32)[..., 0]
        return without_padding(self._turn.apply(words))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype, copy=copy or None)


def read_video(path: PathLike, *, every: int = 1) -> Iterator[VideoFrame]:
    """Every `every`th frame of a video file, as it is needed. A damaged file gives what it can, then an error."""
    every = whole_number("every", every, 1)
    if not Path(path).exists():
        raise MissingFileError(f"{path}: no such file")
    return _frames(import_extra("av", "video", f"{path}: reading video"), path, every)


def _frames(av: Any, path: PathLike, every: int) -> Iterator[VideoFrame]:
    try:
        with av.open(f"file:{Path(path)}", container_options=_OPTIONS, metadata_errors="ignore") as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise HandcraftError(f"{path}: holds no video that can be decoded")
            if stream.width * stream.height > MAX_FRAME_PIXELS:
                raise HandcraftError(f"{path}: its frames have more than {MAX_FRAME_PIXELS:,} pixels")
            stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = min(thread_count(), _MOST_THREADS)
            turn, aspect = None, stream.sample_aspect_ratio or Fraction(1)
            for number, (time, frame) in enumerate(_timed(_decoded(av, container, stream, path), stream)):
                turn = turn or _turn_of(av, frame)
                if number % every == 0:
                    yield VideoFrame(number, time, 1 / aspect if turn.swap else aspect, frame, turn)
            if turn is None:
                raise HandcraftError(f"{path}: holds no frames")
    except av.FFmpegError as error:
        cause = "not a video, or a damaged one" if isinstance(error, ValueError) else error.strerror
        raise HandcraftError(f"{path}: cannot read the video: {cause}") from None


def _decoded(av: Any, container: Any, stream: Any, path: PathLike) -> Iterator[Any]:
    """The frames, on past damaged packets. Damage and a missing end are raised last."""
    reached, damaged, count = 0.0, None, 0
    for packet in container.demux():
        if packet.pts is not None:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is not stream:
            continue
        try:
            frames = stream.decode(packet)
            sound = not packet.is_corrupt and not any(frame.is_corrupt for frame in frames)
        except av.InvalidDataError:
            frames, sound = [], False
        if not sound and damaged is None:
            damaged = count
        count += len(frames)
        yield from frames
    promised = (container.duration or 0) / av.time_base
    if container.format.name.startswith(_EXACT_LENGTH) and reached < promised - _LENGTH_SLACK:
        raise HandcraftError(f"{path}: the video is cut short, at {reached:.2f} of {promised:.2f} seconds")
    if damaged is not None:
        raise HandcraftError(f"{path}: the video is damaged near frame {damaged}; frames may be missing or wrong")


def _timed(frames: Iterable[Any], stream: Any) -> Iterator[tuple[float, Any]]:
    """Seconds from the first frame. Where time stamps are absent or go back, the frame rate stands in."""
    interval = 1 / float(stream.guessed_rate or 25)
    time, origin = -interval, None
    for frame in frames:
        following = time + interval
        if frame.best_effort_timestamp is not None:
            stamp = float(frame.best_effort_timestamp * stream.time_base)
            if origin is None or stamp - origin < time - _RESTART:
                origin = stamp - following
            following = stamp - origin if stamp - origin > time else following
        time = following
        yield round(time, 6), frame


def _turn_of(av: Any, frame: Any) -> Turn:
    """By its display matrix: phones store frames as the sensor lay."""
    # `frame.side_data` would tie the frame into a cycle, which keeps it in memory.
    matrix = av.sidedata.sidedata.SideDataContainer(frame).get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    down, across = (b, c) if abs(b) > abs(a) else (d, a)
    return Turn(abs(b) > abs(a), -1 if down < 0 else 1, -1 if across < 0 else 1)
