"""Rebuild the bundled detectors from the public data sets: `make models`."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import handcraft as hc
from handcraft.cli.progress import ConsoleProgress
from handcraft.models.load import BUNDLED

DATA = Path(os.environ.get("HANDCRAFT_DATA", Path(__file__).parents[2] / "shared" / "data"))
RECIPES = {
    "face": {"data": DATA / "faces/crops"},
    "person": {"data": DATA / "people/crops", "object": (28.5, 32, 39, 96)},
}
NOTICE = "Its training data is for research only, so this model is not under the MIT licence: see LICENSE-MODELS."

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(RECIPES)}; all by default")
for name in parser.parse_args().names or RECIPES:
    with ConsoleProgress() as progress:
        model = hc.train_detector(**RECIPES[name], backgrounds=DATA / "backgrounds", label=name, progress=progress)
    replace(model, training={**model.training, "notice": NOTICE}).save(BUNDLED / f"{name}.hcm")
