"""Writing frames as an H.264 file that any player opens."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np

from handcraft.core.errors import HandcraftError, import_extra
from handcraft.core.file_kinds import SEAL_BYTES, VIDEO, seal_of
from handcraft.core.files import PathLike, writing
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import thread_count

_TICK = Fraction(1, 90_000)  # of a second
_BT709, _LIMITED_RANGE = 1, 1  # FFmpeg's numbers


@contextmanager
def writing_video(path: PathLike, pixel_aspect: Fraction) -> Iterator[Callable[[Array, float], None]]:
    """Gives `write(pixels, seconds)`. The MP4 file appears, whole, when the block ends."""
    av = import_extra("av", "video", f"{path}: writing video")
    try:
        with writing(path, VIDEO) as file:
            with av.open(file, "w", format="mp4") as container:
                encoder = _Encoder(av, container, pixel_aspect)
                yield encoder.write
                encoder.finish()
            file.seek(0, os.SEEK_END)
            file.write((8 + SEAL_BYTES).to_bytes(4) + b"free")  # a box that players pass over
            file.write(seal_of(file, file.tell()))
    except av.FFmpegError as error:
        raise HandcraftError(f"{path}: cannot write the video: {error.strerror}") from None


class _Encoder:
    """Keeps one frame back: a frame lasts until the next, and the last one as long as the one before."""

    def __init__(self, av: Any, container: Any, pixel_aspect: Fraction) -> None:
        self._av, self._container, self._pixel_aspect = av, container, pixel_aspect
        self._stream: Any = None
        self._held: Any = None
        self._interval = 3_600  # ticks

    def write(self, pixels: Array, seconds: float) -> None:
        if pixels.shape[0] % 2 or pixels.shape[1] % 2:  # colour is stored for pairs of rows and columns
            pixels = np.pad(pixels, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
        frame = self._av.VideoFrame.from_ndarray(pixels, "rgb24")
        frame.time_base, frame.pts = _TICK, round(seconds / _TICK)
        if self._held is not None:
            self._interval = max(frame.pts - self._held.pts, 1)
            frame.pts = self._held.pts + self._interval
            self._encode(self._held)
        self._held = frame

    def finish(self) -> None:
        if self._held is not None:
            self._encode(self._held)
            self._mux(self._stream.encode(None))

    def _encode(self, frame: Any) -> None:
        stream = self._stream = self._stream or self._start(frame)
        colours = {"dst_colorspace": _BT709, "dst_color_range": _LIMITED_RANGE}
        size = stream.codec_context.width, stream.codec_context.height
        self._mux(stream.encode(frame.reformat(*size, "yuv420p", **colours, threads=1)))

    def _start(self, first: Any) -> Any:
        rate = (1 / (self._interval * _TICK)).limit_denominator(1001)
        stream = self._container.add_stream("h264", rate or 1, {"preset": "superfast", "crf": "22"})
        codec, stream.time_base = stream.codec_context, _TICK
        codec.width, codec.height = first.width, first.height
        codec.time_base, codec.colorspace, codec.color_range = _TICK, _BT709, _LIMITED_RANGE
        codec.thread_count, codec.thread_type, codec.max_b_frames = thread_count(), "FRAME", 0
        codec.sample_aspect_ratio = self._pixel_aspect
        return stream

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = packet.duration or self._interval
            self._container.mux(packet)
