"""How the description in a file of an older format becomes today's. A released step never changes."""

from collections.abc import Callable, Mapping
from typing import Any

from handcraft.kernels.buffers import Array

Node = dict[str, Any]  # one record: {"record": its tag, "fields": {...}}

# Format 1 named records by their classes.
_TAGS = {
    "BagOfWords": "bag-of-words",
    "Cascade": "cascade",
    "Classifier": "classifier",
    "ColorHistogram": "color",
    "DenseSIFT": "sift",
    "Detector": "window-detector",
    "FisherVector": "fisher-vector",
    "FittedPCA": "fitted-pca",
    "FittedPooling": "fitted-pooling",
    "Forest": "soft-cascade",
    "Frame": "window-layout",
    "Framing": "preprocessing",
    "HogTemplate": "hog-template",
    "KernelMachine": "kernel-machine",
    "Neighbours": "nearest-neighbours",
    "OpenCVDetector": "opencv-detector",
    "Refiner": "box-refiner",
    "SIFT": "sift-keypoints",
    "SpatialPyramid": "spatial-pyramid",
    "Trees": "boosted-trees",
    "Validation": "cross-validation",
}
_FIELDS = {
    "alarms": "class_thresholds",
    "framing": "preprocessing",
    "pass_mark": "rejection_threshold",
    "pass_marks": "rejection_thresholds",
    "sharpness": "inverse_temperature",
}


def _from_format_1(node: Node, arrays: Mapping[str, Array]) -> Node:
    fields = {_FIELDS.get(name, name): value for name, value in node["fields"].items()}
    if "training" in fields:  # it was a dictionary, with its tables as text
        training = fields["training"]["entries"]
        logs = [log["entries"] for log in training.get("rounds", ())]
        rounds = [{"record": "training-log", "fields": log | {"rows": _parsed_rows(log["rows"])}} for log in logs]
        fields["training"] = {"record": "training-record", "fields": training | {"rounds": rounds}}
    if node["record"] == "Classifier":  # its accuracy was the mean of the classes' recalls
        figures, counts = fields["validation"]["fields"], arrays[fields["counts"]["array"]].ravel()
        right = sum(count * float(recall) for count, recall in zip(counts.tolist(), figures["recalls"], strict=True))
        figures["accuracy"] = min(right / sum(counts.tolist()), 1.0)
    return {"record": _TAGS.get(node["record"], node["record"].lower()), "fields": fields}


def _parsed_rows(rows: list[list[str]]) -> list[list[float]]:
    return [[float(cell) if "." in cell else int(cell.replace(",", "")) for cell in row] for row in rows]


_STEPS: tuple[Callable[[Node, Mapping[str, Array]], Node], ...] = (_from_format_1,)
FORMAT_VERSION = len(_STEPS) + 1


def migrated(node: Node, arrays: Mapping[str, Array], version: int) -> Node:
    for step in _STEPS[version - 1 :]:
        node = step(node, arrays)
    return node
