"""A sliding-window detector in words."""

from collections.abc import Iterator, Sequence

from handcraft.detect.template import Template
from handcraft.models.training_record import TrainingRecord


def describe_detector(templates: Sequence[Template], threshold: float, training: TrainingRecord) -> Iterator[str]:
    labels = ", ".join(dict.fromkeys(template.label for template in templates))
    yield f"Detector of {labels}; method {templates[0].scorer.method}; threshold {threshold:g}"
    yield from training.describe()
    for number, template in enumerate(templates):
        (width, height), sizes = template.frame.window, template.describe_sizes()
        yield ""
        yield f"{template.label}: {width}×{height} window, {template.scorer.describe()}; scans {sizes}"
        for log in training.rounds[number : number + 1]:
            yield from log.describe()
