"""Print a Markdown table of times and ratios. The exit status is 1 if any result differs from its peer's."""

import argparse
import importlib
import re
import sys
import time
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

import handcraft as hc
from benchmarks.harness import Row, processor_seconds, time_in_turns
from handcraft.kernels.threads import thread_count

_WORST = 15


def measure(row: Row, threads: int, options: argparse.Namespace) -> list[str]:
    hc.set_threads(threads)
    cv2.setNumThreads(threads)
    clock = processor_seconds if options.cpu else time.perf_counter
    with threadpool_limits(threads):
        ours, *peer = time_in_turns([row.ours, row.peer] if row.peer else [row.ours], options.seconds, clock)
    return [f"{ours * 1e3:.3g}", *([f"{peer[0] * 1e3:.4g}", f"{peer[0] / ours:.1f}×"] if peer else ["", ""])]


def main() -> int:
    modules = {path.stem.removeprefix("rows_"): path.stem for path in sorted(Path(__file__).parent.glob("rows_*.py"))}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(modules)}; all by default")
    parser.add_argument("--only", default="", help="a regular expression that the job must match")
    parser.add_argument("--threads", type=int, nargs="*", default=sorted({1, thread_count()}), help="none: only check")
    parser.add_argument("--seconds", type=float, default=0.5, help="time to spend on each figure")
    parser.add_argument("--cpu", action="store_true", help="count the processor's time, for a busy machine")
    options = parser.parse_args()

    header = ["Job", "Peer", "Same result"]
    for threads in options.threads:
        header += [f"ms, {threads} thread{'s' * (threads > 1)}", "peer's", "ratio"]
    print("|", " | ".join(header), "|\n|", " | ".join(["---"] * len(header)), "|")
    failed, ratios = False, []
    for group in options.groups or modules:
        for row in importlib.import_module(f"benchmarks.{modules[group]}").rows():
            if not re.search(options.only, row.job):
                continue
            ours = None if row.slow else row.ours()
            verdict = "" if not (row.agree and row.peer) else "yes" if row.agree(ours, row.peer()) else "NO"
            failed |= verdict == "NO"
            figures = [cell for threads in options.threads for cell in measure(row, threads, options)]
            print("|", " | ".join([row.job, row.peer_name, verdict, *figures]), "|", flush=True)
            if row.peer and figures:
                ratios.append((float(figures[2].rstrip("×")), row.job))
    if len(ratios) > _WORST:
        print("\nWorst first:\n", *(f"- {ratio}×: {job}" for ratio, job in sorted(ratios)[:_WORST]), sep="\n")
    return int(failed)


sys.exit(main())
