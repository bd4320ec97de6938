"""Frames from a camera, a pipe or a network stream. A thread reads all the time, and the user gets the newest.

A recording that comes the same way loses no frame. It is known by having a length or, in a pipe, by never keeping the
reader waiting as long as a camera would.
"""

import errno
import os
import select
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from handcraft.core.errors import HandcraftError, HandcraftWarning, import_extra
from handcraft.io.live.packets import fresh_packets
from handcraft.io.live.source import SILENCE_SECONDS, LiveSource
from handcraft.io.video import VideoFrame, container_frames

_AHEAD_BYTES, _AHEAD_FRAMES = 200 << 20, 200  # a live pipe is known only past what piled up while we started
_WAITING_SHARE = 1 / 3  # of the last second of video
_HICCUP = 0.15  # seconds: a longer wait counts as this, so that one stall does not make a recording live
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # seconds between attempts to reconnect
_UNTIMED = ("mpjpeg", "mjpeg", "h264", "hevc", "_pipe")  # formats whose time stamps FFmpeg makes up
_PROMPT = {"analyzeduration": "100000", "fpsprobesize": "0", "fflags": "-genpts"}


class LiveFrames(Iterator[VideoFrame]):
    """It connects when the first frame is asked for, and lets go when it is closed or dropped."""

    def __init__(self, source: LiveSource, every: int) -> None:
        av = import_extra("av", "video", f"{source}: reading video")
        if source.kind == "pipe" and os.isatty(0):
            raise HandcraftError("-: standard input is the keyboard; pipe a video into the command")
        self._frames = _received(av, source, every)

    def __next__(self) -> VideoFrame:
        return next(self._frames)

    def close(self) -> None:
        self._frames.close()


def _received(av: Any, source: LiveSource, every: int) -> Generator[VideoFrame]:
    inbox = _Inbox()
    reader = threading.Thread(target=_Reader(av, source, every, inbox).run, name="handcraft-live", daemon=True)
    reader.start()
    try:
        while (item := inbox.take()) is not None:
            if isinstance(item, HandcraftWarning):
                warnings.warn(item, stacklevel=2)
            elif isinstance(item, Exception):
                raise item
            else:
                yield item
    finally:
        inbox.close()
        reader.join(1)  # so that a camera is free to be opened again


class _Inbox:
    """All that was put, in order, or once it is `live` only the newest frame."""

    def __init__(self) -> None:
        self.live = False
        self.closed = threading.Event()
        self._frames: deque[VideoFrame] = deque()
        self._warnings: deque[HandcraftWarning] = deque(maxlen=10)
        self._ending: list[Exception | None] = []
        self._changed = threading.Condition()

    def put(self, frame: VideoFrame) -> None:
        room = min(_AHEAD_BYTES // frame.nbytes + 1, _AHEAD_FRAMES)
        with self._changed:
            if self.live:
                self._frames.clear()
            self._changed.wait_for(lambda: len(self._frames) < room or self.closed.is_set())
            self._frames.append(frame)
            self._changed.notify_all()

    def warn(self, message: str) -> None:
        with self._changed:
            self._warnings.append(HandcraftWarning(message))
            self._changed.notify_all()

    def end(self, error: Exception | None) -> None:
        with self._changed:
            self._ending.append(error)
            self._changed.notify_all()

    def take(self) -> VideoFrame | Exception | None:
        with self._changed:
            while not (self._warnings or self._frames or self._ending):
                self._changed.wait(0.5)  # Windows hears no Ctrl-C during a wait
            self._changed.notify_all()
            if self._warnings:
                return self._warnings.popleft()
            return self._frames.popleft() if self._frames else self._ending[0]

    def close(self) -> None:
        with self._changed:
            self.closed.set()
            self._frames.clear()
            self._changed.notify_all()


class _Reader:
    """Numbers and times go on rising from one connection to the next."""

    def __init__(self, av: Any, source: LiveSource, every: int, inbox: _Inbox) -> None:
        self._av, self._source, self._every, self._inbox = av, source, every, inbox
        self._count, self._wanted, self._time = 0, 0, 0.0
        self._started = self._waited = 0.0
        self._lost = False

    def run(self) -> None:
        try:
            self._keep_reading()
            self._inbox.end(None)
        except Exception as error:  # for the user's thread to raise
            self._inbox.end(error)

    def _keep_reading(self) -> None:
        av, source, pause = self._av, self._source, _FIRST_PAUSE
        while True:
            cause, refused = "", False
            try:
                self._read()
            except av.FFmpegError as error:  # it holds the address, so it must not become another error's context
                cause = _cause(av, error, source)
                refused = isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError)
            except HandcraftError as error:
                cause = str(error).removeprefix(f"{source}: ")
            if self._inbox.closed.is_set():
                return
            # Trying a wrong password again and again would lock the account.
            if refused or source.kind == "pipe" or not (self._count and self._inbox.live):
                if cause:
                    raise HandcraftError(f"{source}: {cause}")
                return
            if not self._lost:
                self._lost, pause = True, _FIRST_PAUSE
                self._inbox.warn(f"{source}: lost after frame {self._count - 1} ({cause or 'it ended'}); reconnecting")
            if self._inbox.closed.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _read(self) -> None:
        av, source, inbox = self._av, self._source, self._inbox
        options, patience = _PROMPT | source.options, None if source.kind == "pipe" else SILENCE_SECONDS
        with (
            av.logging.Capture() as log,  # where a program has turned FFmpeg's log on, it would show the address
            av.open(source.location, format=source.format, container_options=options, timeout=patience) as container,
            closing(self._packets(container, log)) as packets,
        ):
            recorded = (container.size or 0) > 0 or (source.location.startswith("http") and bool(container.duration))
            inbox.live |= source.kind != "pipe" and not recorded
            pace, offset = _Pace(), None
            untimed = container.format.name.endswith(_UNTIMED)
            for frame in container_frames(av, container, packets, source.name, prompt=True):
                now = time.monotonic()
                self._started = self._started or now
                offset = now - self._started if offset is None else offset
                if not (inbox.live or recorded):
                    inbox.live, self._waited = pace.is_live(frame.time, self._waited), 0.0
                    self._started = now - frame.time
                seconds = now - self._started if untimed and inbox.live else offset + frame.time
                self._deliver(frame, seconds)
                if inbox.closed.is_set():
                    return

    def _packets(self, container: Any, log: list[Any]) -> Generator[Any]:
        packets = container.demux()
        while not self._inbox.live:
            # A read also waits for the processor, which says nothing about the source.
            dry, asked = self._source.kind == "pipe" and _input_is_dry(), time.monotonic()
            if (packet := next(packets, None)) is None:
                return
            self._waited += dry * (time.monotonic() - asked)
            log.clear()
            yield packet
        with closing(fresh_packets(self._av, packets)) as fresh:
            for packet, dropped in fresh:
                self._count += dropped
                log.clear()
                yield packet

    def _deliver(self, frame: VideoFrame, seconds: float) -> None:
        if self._lost:
            self._lost = False
            self._inbox.warn(f"{self._source}: connected again at frame {self._count}")
        self._time = max(round(seconds, 6), self._time)
        if self._count >= self._wanted:
            self._wanted = (self._count // self._every + 1) * self._every
            self._inbox.put(replace(frame, number=self._count, time=self._time))
        self._count += 1


class _Pace:
    """How long the reader has waited for the last second of video."""

    def __init__(self) -> None:
        self._waits: deque[tuple[float, float]] = deque(maxlen=1000)

    def is_live(self, seconds: float, waited: float) -> bool:
        interval = seconds - self._waits[-1][0] if self._waits else 0.0
        self._waits.append((seconds, min(waited, max(interval, _HICCUP))))
        while self._waits[0][0] <= seconds - 1:
            self._waits.popleft()
        return sum(wait for _, wait in self._waits) > _WAITING_SHARE


def _input_is_dry() -> bool:
    return sys.platform == "win32" or not select.select([0], [], [], 0)[0]  # Windows cannot ask a pipe


def _cause(av: Any, error: Any, source: LiveSource) -> str:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "the server refuses this user name and password"
    if isinstance(error, av.ExitError | TimeoutError):
        return f"no answer for {SILENCE_SECONDS} seconds"
    if source.kind == "camera":
        return f"cannot read the camera: {error.strerror}"
    if isinstance(error, ValueError | EOFError):
        return "not a stream such as MPEG-TS, Matroska or MJPEG. Most MP4 files are none, and playlists are refused"
    if source.kind == "network" and error.errno == errno.EIO:
        return "cannot connect: an unknown host, a certificate that is not trusted, or a redirect, which is refused"
    return f"cannot read the stream: {error.strerror}"
