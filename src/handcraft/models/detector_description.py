"""A detector in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from handcraft.detect.template import Template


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
        yield f"{template.label}: {width}×{height} window, {template.scorer.describe()}; scans {template.describe_sizes()}"
        if rounds:
            for row in (rounds["columns"], *rounds["rows"]):
                yield "  ".join(
                    cell.rjust(max(len(name), 11)) for cell, name in zip(row, rounds["columns"], strict=True)
                )
            yield f"Stopped: {rounds['stopped'] or 'it was interrupted'}."
