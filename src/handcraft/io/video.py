"""Reading videos, through PyAV, and TIFF stacks as upright frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import whole_number
from handcraft.core.errors import HandcraftError, MissingFileError, import_extra
from handcraft.core.files import PathLike
from handcraft.image.arrays import Stored
from handcraft.image.turns import UPRIGHT, Turn
from handcraft.io.image_file import opened
from handcraft.io.listing import IMAGE_FORMATS
from handcraft.io.live.source import CONTAINERS, live_source
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import thread_count

MAX_FRAME_PIXELS = 1 << 26  # twice 8K
_OPTIONS = {
    "format_whitelist": CONTAINERS,
    "protocol_whitelist": "file",
    "fflags": "-genpts",  # the time stamps that it makes up for AVI are out of order
}
_EXACT_LENGTH = ("mov", "matroska")  # other containers only estimate their duration
_UNSPECIFIED = 2  # FFmpeg's number for a colour space that the file does not name
_MOST_THREADS = 8
_RESTART = 1.0  # seconds by which time stamps go back where two recordings were joined
_LENGTH_SLACK = 0.25  # seconds


@dataclass(frozen=True, eq=False)
class VideoFrame:
    """One upright frame of a video, or page of a stack. Give it to a model like any image, or take its `pixels`.

    Attributes:
        number: From 0. A live source's skipped frames count too.
        time: In seconds from the first frame; a page's is its number.
        pixel_aspect: A pixel's width over its height.

    Example:
        >>> frame = next(hc.read_video("clip.mp4"))
        >>> frame.number, frame.time, frame.pixels.shape
    """

    number: int
    time: float
    pixel_aspect: Fraction = field(repr=False)
    _source: "Stored | _Decoded" = field(repr=False)

    @property
    def stored(self) -> Stored:
        """Its values at their own depth. A video's are converted on each use, by the thread that asks."""
        return self._source if isinstance(self._source, Stored) else Stored(self._source.values())

    @property
    def pixels(self) -> Array:
        """uint8: (h, w, 3) RGB, or (h, w) for a grey page or a grey video of over 8 bits."""
        stored = self.stored
        converted = stored.path is None and stored.values.dtype == np.uint8
        return stored.values if converted else np.array(stored.pixels())

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        if isinstance(self._source, Stored):
            return int(self._source.values.nbytes)
        return sum(plane.buffer_size for plane in self._source.frame.planes)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype, copy=copy or None)

    def __reduce__(self) -> tuple[Any, ...]:
        return VideoFrame, (self.number, self.time, self.pixel_aspect, self.stored)


class _Decoded(NamedTuple):
    frame: Any
    turn: Turn
    path: PathLike

    def values(self) -> Array:
        try:
            return self._converted()
        except OSError:
            space = f"{self.frame.format.name}, colour space {int(self.frame.colorspace)}"
            raise HandcraftError(f"{self.path}: FFmpeg cannot turn its frames into RGB ({space})") from None

    def _converted(self) -> Array:
        from handcraft.image.packing import without_padding

        frame = self.frame
        if frame.format.name in ("gray16le", "gray16be"):  # a thermal or scientific camera's counts
            return np.ascontiguousarray(self.turn.apply(frame.to_ndarray()), np.uint16)
        options: dict[str, Any] = {"threads": 1}
        # Players take untagged high definition for BT.709, and FFmpeg for BT.601. JPEG frames are always the latter.
        untagged = frame.colorspace == _UNSPECIFIED and not frame.format.name.startswith("yuvj")
        if untagged and (frame.width >= 1280 or frame.height > 576):
            options["src_colorspace"] = "ITU709"
        if self.turn == UPRIGHT:
            return np.ascontiguousarray(frame.to_ndarray(format="rgb24", **options))
        return without_padding(self.turn.apply(frame.to_ndarray(format="rgba", **options).view(np.uint32)[..., 0]))


def read_video(path: PathLike, *, every: int = 1) -> Iterator[VideoFrame]:
    """The frames of a video file or a live source, or the pages of a TIFF stack, each as it is needed.

    A damaged file gives what it can, and then an error. A live source gives its newest frame each time, and is
    connected again, with a warning, whenever it is lost.

    Parameters:
        path: A video (which needs the extra `video`), or a `.tif` file. As text, and never as a `Path`, it can also be
            `"camera:0"`, `"-"` for standard input, or an `rtsp://` or `http://` address.
        every: Give only each `every`th frame, from the first on.

    Example:
        >>> for frame in hc.read_video("clip.mp4", every=5):
        ...     print(frame.time, len(detector.detect(frame)))
    """
    every = whole_number("every", every, 1)
    if source := live_source(path):
        from handcraft.io.live.reader import LiveFrames

        return LiveFrames(source, every)
    if not Path(path).exists():
        raise MissingFileError(f"{path}: no such file")
    if Path(path).suffix.lower() in IMAGE_FORMATS["TIFF"].split():
        return _pages(path, every)
    return _frames(import_extra("av", "video", f"{path}: reading video"), path, every)


def _pages(path: PathLike, every: int) -> Iterator[VideoFrame]:
    from handcraft.io.tiff import open_tiff

    with opened(path) as stream, open_tiff(stream) as tiff:
        for number, page in islice(enumerate(tiff.pages()), 0, None, every):
            yield VideoFrame(number, float(number), Fraction(1), tiff.read(page, str(path)))


def _frames(av: Any, path: PathLike, every: int) -> Iterator[VideoFrame]:
    try:
        with av.open(f"file:{Path(path)}", container_options=_OPTIONS) as container:
            yield from islice(container_frames(av, container, container.demux(), path), 0, None, every)
    except av.FFmpegError as error:
        cause = "not a video, or a damaged one" if isinstance(error, ValueError) else error.strerror
        raise HandcraftError(f"{path}: cannot read the video: {cause}") from None


def container_frames(
    av: Any, container: Any, packets: Iterable[Any], path: PathLike, *, prompt: bool = False
) -> Iterator[VideoFrame]:
    """Of an open container, which errors call `path`. With `prompt`, no frame waits in a thread for later ones."""
    stream = container.streams.best("video") or next(iter(container.streams.video), None)
    if stream is None or stream.codec_context is None:
        raise HandcraftError(f"{path}: holds no video that can be decoded")
    if stream.codec_context.width * stream.codec_context.height > MAX_FRAME_PIXELS:
        raise HandcraftError(f"{path}: its frames have more than {MAX_FRAME_PIXELS:,} pixels")
    stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    stream.codec_context.thread_type = "SLICE" if prompt else "AUTO"
    stream.codec_context.thread_count = min(thread_count(), _MOST_THREADS)
    turn, aspect = None, stream.sample_aspect_ratio or Fraction(1)
    for number, (time, frame) in enumerate(_timed(_decoded(av, container, packets, stream, path), stream)):
        turn = turn or _turn_of(av, frame)
        yield VideoFrame(number, time, 1 / aspect if turn.swap else aspect, _Decoded(frame, turn, path))
    if turn is None:
        raise HandcraftError(f"{path}: holds no frames")


def _decoded(av: Any, container: Any, packets: Iterable[Any], stream: Any, path: PathLike) -> Iterator[Any]:
    """The frames, on past damaged packets. Damage and a missing end are raised last."""
    reached, damaged, count = 0.0, None, 0
    for packet in packets:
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
