"""Mutate valid files, then load and use them on one core, with bounds checks on and memory capped.

Any failure but a HandcraftError is a find, and its input is kept. After a crash or a hang, the newest folder holds it.
"""

import argparse
import faulthandler
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

_MEMORY = 3 << 30
_HANG = 120  # seconds, compilation included


def main() -> int:
    os.environ.update(NUMBA_BOUNDSCHECK="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    sys.path.append(str(Path(__file__).parents[2] / "tests"))  # its writers of valid files
    import handcraft as hc
    from tools.fuzz.runner import cases, fault_of
    from tools.fuzz.targets import TARGETS

    parser = argparse.ArgumentParser("python -m tools.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--keep", type=Path, default=Path(tempfile.gettempdir(), "handcraft-fuzz"), help="where failing inputs stay"
    )
    parser.add_argument("--originals", type=Path, nargs="+", default=(), help="folders, each with a file to start from")
    parser.add_argument("--replay", type=Path, help="run one kept folder again")
    options = parser.parse_args()
    hc.set_threads(1)
    resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    faulthandler.enable()
    if options.replay:
        print((fault := fault_of(TARGETS[options.target], options.replay)[1]) or "no fault")
        return bool(fault)
    count = loaded = finds = 0
    for case in cases(options.target, options.seed, options.keep, given=options.originals):
        faulthandler.dump_traceback_later(_HANG, exit=True)
        count, loaded, finds = count + 1, loaded + case.loaded, finds + bool(case.fault)
        if case.fault:
            print(f"{case.folder}: {case.fault}", flush=True)
        if case.elapsed > options.seconds:
            break
    spent = f"{time.process_time():.0f} s of processor time"
    print(f"{options.target}: {count:,} inputs, {loaded:,} of them loaded and used, {finds} finds, {spent}")
    return bool(finds)


sys.exit(main())
