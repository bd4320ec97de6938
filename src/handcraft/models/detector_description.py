"""A detector in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from handcraft.detect.template import Template

_STAGE_RATE = "false positive rate"


def describe_detector(templates: Sequence[Template], threshold: float, training: Mapping[str, Any]) -> Iterator[str]:
    labels = ", ".join(dict.fromkeys(template.label for template in templates))
    yield f"Detector of {labels}; method {templates[0].scorer.method}; threshold {threshold:g}"
    if "data" in training:
        yield (
            f"Trained on {training['data']}: {training['objects']:,} objects in {training['images']:,} images, "
            f"and {training['backgrounds']:,} backgrounds; seed {training['seed']}"
        )
        yield from training["verdict"].splitlines()
    yield from training.get("notice", "").splitlines()
    for template, rounds in zip(templates, training.get("rounds") or [None] * len(templates), strict=True):
        width, height = template.frame.window
        yield ""
        sizes = template.describe_sizes()
        yield f"{template.label}: {width}×{height} window, {template.scorer.describe()}; scans {sizes}"
        if rounds:
            for row in (rounds["columns"], *rounds["rows"]):
                yield "  ".join(
                    cell.rjust(max(len(name), 11)) for cell, name in zip(row, rounds["columns"], strict=True)
                )
            yield f"Stopped: {rounds['stopped'] or 'it was interrupted'}."
            if _STAGE_RATE in rounds["columns"] and rounds["rows"]:
                yield f"Features evaluated per background window, on average: {_mean_features(rounds):.1f}"


def _mean_features(rounds: Mapping[str, Any]) -> float:
    """A stage costs its features for the share of windows that passed all the stages before it."""
    features, rates = (
        [float(row[rounds["columns"].index(name)].replace(",", "")) for row in rounds["rows"]]
        for name in ("features", _STAGE_RATE)
    )
    return float(np.dot(features, np.cumprod([1, *rates[:-1]])))
