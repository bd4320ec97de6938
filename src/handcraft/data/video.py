"""Reading video files as upright frames, through PyAV."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from handcraft.errors import HandcraftError, MissingFileError, import_extra, whole_number
from handcraft.files import PathLike
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import thread_count

MAX_FRAME_PIXELS = 1 << 26  # twice 8K
# A playlist, whatever its file is called, would make FFmpeg open other files and addresses.
_ONLY_THIS_FILE = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,h264,hevc,mjpeg,yuv4mpegpipe,mxf,dv",
    "protocol_whitelist": "file",
}
_EXACT_LENGTH = ("mov", "matroska")  # other containers only estimate their duration
_MOST_THREADS = 8
_LENGTH_SLACK = 0.25  # seconds


@dataclass(frozen=True, eq=False)
class VideoFrame:
    """One upright frame. Give it to a model like any image, or take its `pixels`."""

    number: int  # from 0
    time: float  # in seconds from the first frame
    _decoded: Any = field(repr=False)

    @property
    def pixels(self) -> Array:
        """(h, w, 3) RGB. They are converted on each use, by the thread that asks."""
        return np.ascontiguousarray(self._decoded.to_ndarray(format="rgb24", threads=1))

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
        with av.open(f"file:{Path(path)}", container_options=_ONLY_THIS_FILE, metadata_errors="ignore") as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise HandcraftError(f"{path}: holds no video that can be decoded")
            if stream.width * stream.height > MAX_FRAME_PIXELS:
                raise HandcraftError(f"{path}: its frames have more than {MAX_FRAME_PIXELS:,} pixels")
            stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = min(thread_count(), _MOST_THREADS)
            turner = None
            for number, (time, frame) in enumerate(_timed(_decoded(av, container, stream, path), stream.guessed_rate)):
                turner = turner or _Turner(av, frame)
                if number % every == 0:
                    yield VideoFrame(number, time, turner.upright(frame))
            if turner is None:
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


def _timed(frames: Iterable[Any], rate: Any) -> Iterator[tuple[float, Any]]:
    """Seconds from the first frame. Where time stamps are absent or go back, the frame rate stands in."""
    interval = 1 / float(rate or 25)
    time, last = -interval, None
    for frame in frames:
        stamp = frame.time
        time += stamp - last if stamp is not None and last is not None and stamp > last else interval
        last = stamp
        yield round(time, 6), frame


class _Turner:
    """Turns and mirrors frames as the first one's display matrix says: phones store them as the sensor lay."""

    def __init__(self, av: Any, first: Any) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        across, down = (c, b) if abs(b) > abs(a) else (a, d)
        self._filters = ["transpose"] * (abs(b) > abs(a)) + ["hflip"] * (across < 0) + ["vflip"] * (down < 0)
        self._av = av
        self._form: Any = None

    def upright(self, frame: Any) -> Any:
        if not self._filters:
            return frame
        if self._form != (form := (frame.width, frame.height, frame.format.name)):
            self._form, self._graph = form, self._av.filter.Graph()
            source = self._graph.add(
                "buffer",
                video_size=f"{frame.width}x{frame.height}",
                pix_fmt=frame.format.name,
                time_base="1/1000",
                colorspace=str(frame.colorspace),
                range=str(frame.color_range),
            )
            self._graph.link_nodes(source, *map(self._graph.add, [*self._filters, "buffersink"])).configure()
        self._graph.vpush(frame)
        return self._graph.vpull()
