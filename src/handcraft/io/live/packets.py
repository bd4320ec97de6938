"""Where even decoding cannot keep up with a live source, it jumps to the newest key frame."""

import threading
from collections import deque
from collections.abc import Generator, Iterator
from queue import Queue
from typing import Any

_MOST_WAITING = 300
_BURST = 8  # packets that may arrive together, although nothing is behind


def fresh_packets(av: Any, packets: Iterator[Any]) -> Generator[tuple[Any, int]]:
    """Each video packet with the number that were dropped before it. Close it before the container."""
    arrived: Queue[Any] = Queue(_MOST_WAITING)
    stop, ended, faults = threading.Event(), False, list[Exception]()
    threading.Thread(target=_receive, args=(av, packets, arrived, stop, faults), daemon=True).start()
    waiting: deque[Any] = deque()
    try:
        while waiting or not ended:
            while not ended and (not waiting or (not arrived.empty() and len(waiting) < _MOST_WAITING)):
                ended = (packet := arrived.get()) is None
                waiting.extend([] if ended else [packet])
            keys = [place for place, packet in enumerate(waiting) if packet.is_keyframe]
            stale = keys[-1] if keys and (keys[-1] > _BURST or len(keys) == len(waiting)) else 0
            for _ in range(stale):
                waiting.popleft()
            if waiting:
                yield waiting.popleft(), stale
        if faults:
            raise faults.pop()
    finally:
        stop.set()
        while not ended:
            ended = arrived.get() is None


def _receive(
    av: Any, packets: Iterator[Any], arrived: "Queue[Any]", stop: threading.Event, faults: list[Exception]
) -> None:
    try:
        with av.logging.Capture() as log:
            for packet in packets:
                log.clear()
                if stop.is_set():
                    break
                if packet.stream.type == "video":
                    arrived.put(packet)
    except Exception as error:  # for the decoding thread to raise
        faults.append(error)
    finally:
        arrived.put(None)
