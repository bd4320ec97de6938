"""The `handcraft` process: how errors, Ctrl-C and a closed output end it. Slow imports wait until it can answer."""

import _thread
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

_INTERRUPTED = 130
_PATIENCE = 0.5  # seconds that Ctrl-C waits for other threads, which may be compiling


def main() -> None:
    ctrl_c = _CtrlC()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a file name may not fit the locale
    warnings.formatwarning = lambda message, *_, **__: f"warning: {_printable(message)}\n"
    gc.set_threshold(300_000)  # importing makes many objects and no garbage
    try:
        try:
            ctrl_c.listen()
            status = _run()
        finally:
            ctrl_c.stop_listening()
    except BaseException:
        if not ctrl_c.pressed:  # libraries turn it into other errors, above all while they are imported
            raise
    if ctrl_c.pressed:
        status = _INTERRUPTED
        _later(_PATIENCE, os._exit, _INTERRUPTED)
    _drop_unwritable_output()
    gc.freeze()  # spares the collections at exit
    sys.exit(status)


def _run() -> int | str | None:
    from handcraft.cli.commands import app
    from handcraft.core.errors import HandcraftError

    try:
        try:
            app()
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except SystemExit as ending:
        return ending.code
    except BrokenPipeError:  # the reader has seen enough
        return 1
    except (HandcraftError, OSError) as error:
        return f"error: {_printable(error)}"
    except MemoryError:
        return "error: out of memory"
    return 0


def _printable(message: object) -> str:
    from handcraft.cli.common import printable_lines

    return printable_lines(str(message))


def _drop_unwritable_output() -> None:
    """Python would try it again at exit, and complain."""
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _CtrlC:
    """Raises `KeyboardInterrupt`, but puts it off where it would be printed and lost."""

    pressed = False

    def listen(self) -> None:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
            with suppress(ValueError):  # only the main thread can
                signal.signal(signal.SIGINT, self._handle)
                sys.unraisablehook = self._lost

    def stop_listening(self) -> None:
        if signal.getsignal(signal.SIGINT) == self._handle:
            signal.signal(signal.SIGINT, signal.SIG_IGN if self.pressed else signal.SIG_DFL)

    def _handle(self, _: int, frame: FrameType | None) -> None:
        self.pressed = True
        while frame and not self._would_lose(frame):
            frame = frame.f_back
        if frame is None:
            raise KeyboardInterrupt
        _later(0.01, _thread.interrupt_main)

    def _would_lose(self, frame: FrameType) -> bool:
        """LLVM calls back into Python, and would go on without the answer. Errors in `_lost` are dropped."""
        in_llvm = frame.f_globals.get("__name__") == "llvmlite.binding.executionengine"
        return in_llvm or frame.f_code is _CtrlC._lost.__code__

    def _lost(self, report: Any) -> None:
        """Errors in finalisers cannot be raised, and an interrupt leaves half-made objects whose finalisers fail."""
        if issubclass(report.exc_type, KeyboardInterrupt):
            _later(0.01, _thread.interrupt_main)
        elif not self.pressed:
            sys.__unraisablehook__(report)


def _later(seconds: float, function: Callable[..., object], *arguments: object) -> None:
    timer = threading.Timer(seconds, function, arguments)
    timer.daemon = True
    timer.start()
