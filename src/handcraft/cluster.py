"""Spreading images over this machine's cores, or over the workers of a Dask cluster."""

import hashlib
import logging
import os
import pickle
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from PIL import Image

from handcraft.core.errors import HandcraftError, HandcraftWarning, import_extra
from handcraft.io.file_copy import FileCopy
from handcraft.io.video import VideoFrame
from handcraft.kernels.threads import on_one_thread, parallel_stream

R = TypeVar("R")

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = 120
_TASK_SECONDS = 0.6  # long enough to hide the scheduler's milliseconds, and short enough to redo
_TASK_BYTES = 8 << 20
_TASK_IMAGES = 512
_TASKS_PER_THREAD = 3
_task = threading.local()  # on a worker


class Executor(Protocol):
    def __call__(self, function: Callable[[Any], R], images: Iterable[Any]) -> Iterator[R | HandcraftError]:
        """`function` of each image, lazily and in order. An image's error takes the place of its result."""


def attempt(function: Callable[[Any], R], image: Any) -> R | HandcraftError:
    """An error may also stand in for an image that could not be had."""
    try:
        return image if isinstance(image, HandcraftError) else function(image)
    except HandcraftError as error:
        return HandcraftError(str(error))  # without the traceback, which holds the pixels


def local_executor(function: Callable[[Any], R], images: Iterable[Any]) -> Iterator[R | HandcraftError]:
    return parallel_stream(partial(attempt, function), images)


@contextmanager
def workers(cluster: str | None) -> Iterator[Executor]:
    """The workers of the Dask scheduler at that address, or else this machine's cores."""
    if cluster is None:
        yield local_executor
        return
    distributed = import_extra("distributed", "cluster", "a cluster")
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL):  # it would add tracebacks to our errors
        try:
            _greet(distributed, cluster)
            client = distributed.Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            cause = str(error) or "no answer"
            raise HandcraftError(f"{cluster}: cannot reach a Dask scheduler there: {cause}") from None
        try:
            yield _Cluster(client, cluster)
        finally:
            client.close()


def _greet(distributed: Any, address: str) -> None:
    """Dask's client waits for ever on a port that is open and silent."""
    import asyncio

    async def greet() -> None:
        connection = distributed.comm.connect(address, **distributed.Security().get_connection_args("client"))
        await (await asyncio.wait_for(connection, CONNECT_SECONDS)).close()

    with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has an event loop already
        thread.submit(asyncio.run, greet()).result()


class _Cluster:
    """Files travel inside their tasks. So workers need no shared disk, and the scheduler can redo any lost task."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def __call__(self, function: Callable[[Any], R], images: Iterable[Any]) -> Iterator[R | HandcraftError]:
        with self._explained():
            shared = self._submit(pickle.loads, pickle.dumps(function))
            threads = self._threads()
        pending: deque[Any] = deque()
        batches, count = _Batches(map(_portable, images)), 4
        while True:
            while len(pending) < _TASKS_PER_THREAD * threads and (batch := batches.take(count, threads)):
                with self._explained():
                    pending.append(self._submit(_work, shared, pickle.dumps(batch), _build()))
            if not pending:
                return
            with self._explained():
                results, said, seconds = self._result(pending.popleft())
                threads = self._threads()
            count = max(1, min(round(_TASK_SECONDS * len(results) / seconds), 4 * count, _TASK_IMAGES))
            for message in said:
                warnings.warn(message, HandcraftWarning, stacklevel=1)
            yield from results

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, key=f"handcraft{function.__name__}-{uuid.uuid4().hex}")

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=5)
            except TimeoutError:
                self._threads()

    def _threads(self) -> int:
        """Of all the workers, once there is one."""
        start = time.monotonic()
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() - start > WAIT_FOR_WORKERS_SECONDS:
                raise HandcraftError(f"{self._address}: has had no workers for {WAIT_FOR_WORKERS_SECONDS} seconds")
            warnings.warn(f"{self._address}: waiting for a worker", HandcraftWarning, stacklevel=1)
            time.sleep(0.2)
        return threads

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _OtherBuildError as error:
            raise HandcraftError(f"{self._address}: {error}") from None
        except HandcraftError:
            raise
        except Exception as error:  # anything can come back from another machine
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                raise HandcraftError(f"{self._address}: the scheduler went away, or refused the work") from error
            raise HandcraftError(
                f"{self._address}: the cluster failed with {type(error).__name__}: {error}. "
                "The scheduler and every worker need the same versions of handcraft and Dask as this machine"
            ) from error


def _portable(image: Any) -> Any:
    if isinstance(image, VideoFrame):
        return replace(image, _source=image.stored)  # converted once
    return FileCopy.of(image) if isinstance(image, str | os.PathLike) else image


def _bytes_of(image: object) -> int:
    if isinstance(image, VideoFrame):
        return int(image.stored.values.nbytes)
    if isinstance(image, Image.Image):
        return 3 * image.width * image.height
    return image.nbytes if isinstance(image, FileCopy | np.ndarray) else 0


class _Batches:
    """Reads ahead, so that the last batches can shrink and all the workers finish together."""

    def __init__(self, images: Iterator[Any]) -> None:
        self._images, self._bytes = images, 0
        self._ahead: deque[Any] = deque()

    def take(self, count: int, threads: int) -> list[Any]:
        while len(self._ahead) < 2 * threads * count and self._bytes < 2 * _TASK_BYTES * threads:
            if (image := next(self._images, self)) is self:
                count = min(count, -(-len(self._ahead) // (2 * threads)))
                break
            self._ahead.append(image)
            self._bytes += _bytes_of(image)
        batch: list[Any] = []
        least = self._bytes - _TASK_BYTES
        while self._ahead and len(batch) < count and self._bytes > least:
            batch.append(self._ahead.popleft())
            self._bytes -= _bytes_of(batch[-1])
        return batch


class _OtherBuildError(Exception):
    """A worker's results could differ from this machine's."""


@cache
def _build() -> str:
    """A hash of all our source: two installs may bear one version number and differ."""
    sources = sorted(Path(__file__).parent.rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256(b"".join(file.read_bytes().replace(b"\r", b"") for file in sources)).hexdigest()[:12]


def _work(function: Callable[[Any], Any], batch: bytes, build: str) -> tuple[list[Any], list[str], float]:
    """Each task checks, since a worker may join at any time. Its warnings go back with its results."""
    if build != _build():
        raise _OtherBuildError(
            f"a worker has another handcraft ({_build()}) than this machine ({build}); install the same on all"
        )
    _collect_warnings()
    start, _task.warnings = time.perf_counter(), []
    try:
        with on_one_thread():  # the worker's own threads run tasks side by side
            results = [attempt(function, image) for image in pickle.loads(batch)]
        return results, _task.warnings, time.perf_counter() - start
    finally:
        del _task.warnings


@cache
def _collect_warnings() -> None:
    """Once for the process, since `catch_warnings` is not safe among threads."""
    show = warnings.showwarning

    def collect(message: Warning | str, category: type[Warning], *place: Any) -> None:
        if category is HandcraftWarning and vars(_task):
            _task.warnings.append(str(message))
        else:
            show(message, category, *place)

    warnings.showwarning = collect  # type: ignore[assignment]
    warnings.simplefilter("always", HandcraftWarning)
