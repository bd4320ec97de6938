"""Train and test the default detector on each real set, and print a Markdown table."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import handcraft as hc
from benchmarks.harness import DATA, time_in_turns

SETS = {
    "parts/blocks": None,
    "parts/thermal": "Car",
    "parts/pills": None,
    "parts/planes": None,
    "blood": "WBC",
    "stop-signs": None,
    "faces/imglab": None,
}
COLUMNS = "Data", "Seconds", "Memory, GB", "AP", "Precision, recall", "In validation", "Angle's error", "ms an image"


def measure(name: str, label: str | None, path: Path) -> list[str]:
    command = [Path(sys.executable).with_name("handcraft"), "train", "detector", DATA / name, "-o", path]
    start = time.perf_counter()
    process = subprocess.Popen(command + (["--label", label] if label else []), stderr=subprocess.DEVNULL)
    usage, seconds = os.wait4(process.pid, 0)[2], time.perf_counter() - start
    model, data = hc.load(path), hc.read_dataset(DATA / name, split="test", labels=label)
    result, validation = hc.evaluate(model, data), model.training.validation
    images = [sample.pixels() for sample in data.samples]
    hc.set_threads(1)
    [scan] = time_in_turns([lambda: [model.detect(image) for image in images]], 1)
    hc.set_threads(None)
    return [
        f"`{name}`" + (f", `{label}`" if label else ""),
        f"{seconds:.0f}",
        f"{usage.ru_maxrss / 2**20:.1f}",
        f"{result.upright_average_precision:.3f}",
        f"{result.precision:.2f}, {result.recall:.2f}",
        f"{validation['precision']:.2f}, {validation['recall']:.2f}",
        "" if result.angle_error is None else f"{result.angle_error:.1f}°",
        f"{scan / len(images) * 1e3:.1f}",
    ]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sets", nargs="*", help=f"any of {', '.join(SETS)}; all by default")
warnings.simplefilter("ignore", hc.HandcraftWarning)
print("|", " | ".join(COLUMNS), "|\n|", " | ".join(["---"] * len(COLUMNS)), "|")
with tempfile.TemporaryDirectory() as folder:
    for name in parser.parse_args().sets or SETS:
        print("|", " | ".join(measure(name, SETS[name], Path(folder, "model.hcm"))), "|", flush=True)
