"""One pool of threads for all kernels. Results come in input order, whatever the number of threads."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from handcraft.core.arguments import whole_number

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 1024
_LIGHT_SECONDS = 0.0009
_chosen: int | None = None
_state = threading.local()


def set_threads(count: int | None) -> None:
    """Limit the threads from now on. No result depends on their number.

    Args:
        count: the most to use. None means all usable cores, which is the default.

    Example:
        >>> hc.set_threads(1)
    """
    global _chosen
    _chosen = None if count is None else whole_number("threads", count, 1, MAX_THREADS)


def thread_count() -> int:
    """The threads that the caller may use: one, if it is itself a share of parallel work."""
    if getattr(_state, "busy", False):
        return 1
    return _chosen or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """For work that is itself a share of parallel work."""
    was, _state.busy = getattr(_state, "busy", False), True
    try:
        yield
    finally:
        _state.busy = was


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, "handcraft", initializer=setattr, initargs=(_state, "busy", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool but not its threads


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item. The caller works too, so a short job never waits for a thread to wake."""
    threads = thread_count()
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))

    def work() -> None:
        try:
            while True:
                try:
                    index = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the others stop too

    helpers = [_pool(threads).submit(work) for _ in range(min(threads, len(items)) - 1)]
    with on_one_thread():
        work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def parallel_stream(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`function` of each item, lazily, with only a few items in hand at a time.

    While items are so light that threads would only queue for the interpreter, the caller does them itself.
    """
    threads = thread_count()
    if threads == 1:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    source, fault, timed = iter(items), None, _Timed(function)
    try:
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception as error:  # the items before it still get their results
                fault = error
                break
            light = timed.seconds < _LIGHT_SECONDS
            if not light:
                pending.append(_pool(threads).submit(timed, item))
            while pending and (light or pending[0].done() or len(pending) > 2 * threads):
                yield pending.popleft().result()
            if light:
                with on_one_thread():
                    result = timed(item)
                yield result
        while pending:
            yield pending.popleft().result()
        if fault:
            raise fault
    finally:
        for future in pending:
            future.cancel()


class _Timed:
    """A function with a running mean of its time, less that spent waiting for the interpreter where that is known."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self.seconds = function, 2 * _LIGHT_SECONDS

    def __call__(self, item: Any) -> Any:
        alone = self.seconds < _LIGHT_SECONDS  # then waiting for a slow disk counts, since threads would hide it
        clock = time.perf_counter if alone else time.thread_time
        start = clock()
        result = self._function(item)
        self.seconds += (min(clock() - start, 10 * _LIGHT_SECONDS) - self.seconds) / 16
        return result


def chunks(count: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover `count` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
