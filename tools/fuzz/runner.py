"""Running mutated inputs, and judging what happens."""

import itertools
import shutil
import tempfile
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from numba.core import event

from handcraft import HandcraftError, HandcraftWarning
from tools.fuzz.targets import TARGETS, Target

SLOW = 3.0  # seconds of processor time


class Case(NamedTuple):
    folder: Path
    loaded: bool
    fault: str
    elapsed: float  # seconds since the first case, less compilation


def cases(name: str, seed: int, keep: Path, slow: float = SLOW, given: Sequence[Path] = ()) -> Iterator[Case]:
    """Endless cases. Each is made in a folder of its own under `keep`, which stays only if it shows a fault.

    `given` are folders that take the place of the target's own originals.
    """
    target = TARGETS[name]
    with tempfile.TemporaryDirectory() as scratch:
        originals = given or target.originals(Path(scratch))
        elapsed = 0.0
        for number in itertools.count():
            random, folder = Random(f"{seed} {number}"), keep / f"{name}-{seed}-{number}"
            compiling, start = list[float](), time.monotonic()
            shutil.copytree(random.choice(originals), folder, dirs_exist_ok=True)
            target.mutate(folder, random)
            with event.install_timer("numba:compile", compiling.append):
                loaded, fault = fault_of(target, folder, slow)
            if not fault:
                shutil.rmtree(folder)
            elapsed += time.monotonic() - start - sum(compiling)
            yield Case(folder, loaded, fault, elapsed)


def fault_of(target: Target, folder: Path, slow: float = SLOW) -> tuple[bool, str]:
    """Whether the input was loaded and used, and what went wrong."""
    for _ in range(2):  # the first time may have compiled or imported something
        start, loaded = time.process_time(), True
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)  # overflow and NaN
                warnings.simplefilter("ignore", HandcraftWarning)
                target.use(folder)
        except HandcraftError:
            loaded = False
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            return False, f"{error!r:.200} at {Path(place.filename).name}:{place.lineno}"
        if (spent := time.process_time() - start) <= slow:
            return loaded, ""
    return loaded, f"it took {spent:.0f} seconds"
