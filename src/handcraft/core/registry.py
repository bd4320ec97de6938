"""Every kind of model, result, feature and scorer: its tag in model files, and the functions that serve it.

Classes and functions are named as "module:name" and imported on first use, so the layers below `report` and
`explanation` do not depend on them, and a run loads only the kinds that it meets. docs/extending.md lists the
operations. A model file can name no class but by a tag from this table, and a tag never changes.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from handcraft.core.errors import HandcraftError

TAGS: dict[str, str] = {}  # a class's tag, by its path
OPERATIONS: dict[str, dict[str, str]] = {}  # the paths of a class's functions, by its path
_ADDED: dict[str, type] = {}  # users' classes, which are never imported by name


def add_class(kind: type, tag: str) -> None:
    """Let files hold a user's class. Defining it again, as a notebook does, replaces it."""
    if (taken := next((path for path in TAGS if TAGS[path] == tag), path_of(kind))) != path_of(kind):
        raise HandcraftError(f"the name {tag!r} is taken by {taken}")
    TAGS[taken], _ADDED[taken] = tag, kind


def path_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def tagged_class(tag: str) -> type | None:
    path = next((path for path in TAGS if TAGS[path] == tag), None)
    return None if path is None else _ADDED.get(path) or resolve_name(path)


def find_operation(name: str, subject: object) -> Callable[..., Any] | None:
    """The function that does `name` for the class of `subject`, or else for the nearest of its bases."""
    for kind in type(subject).__mro__:
        if path := OPERATIONS.get(path_of(kind), {}).get(name):
            function: Callable[..., Any] = resolve_name(path)
            return function
    return None


def dispatch(name: str, subject: object, *arguments: object) -> Any:
    """Call that function with `subject` and `arguments`."""
    if (function := find_operation(name, subject)) is None:
        raise HandcraftError(f"{name} does not work for this kind: {type(subject).__name__}")
    return function(subject, *arguments)


def _add(path: str, tag: str = "", **operations: str) -> None:
    OPERATIONS[f"handcraft.{path}"] = {name: f"handcraft.{function}" for name, function in operations.items()}
    if tag:
        TAGS[f"handcraft.{path}"] = tag


_add("models.base:Model", html="report.notebook:model_html")
_add("models.index:Index", "index")

# Classifiers
_add(
    "models.classifier:Classifier",
    "classifier",
    explain="explanation.classification:explain_class",
    draw_model="report.learned_classes:classifier_rows",
)
_add("models.classifier:Validation", "cross-validation")
_add("models.preprocessing:Preprocessing", "preprocessing")
_add("models.preprocessing:Part", "part")
_add("learn.scorers:Linear", "linear")
_add("learn.scorers:Trees", "boosted-trees")
_add("learn.scorers:Neighbours", "nearest-neighbours")
_add("learn.scorers:KernelMachine", "kernel-machine")

# Sliding-window detectors
_add(
    "models.window_detector:WindowDetector",
    "window-detector",
    explain="explanation.detection:explain_detection",
    draw_model="report.learned_templates:detector_rows",
)
_add("models.opencv_detector:OpenCVDetector", "opencv-detector")
_add("detect.template:Template", "template")
_add("detect.frame:WindowLayout", "window-layout")
_add("detect.refine:Refiner", "box-refiner")
_add("detect.cascade.model:Cascade", "cascade")
_add("detect.channels.model:SoftCascade", "soft-cascade")
_add("detect.hog.template:HogTemplate", "hog-template")

# Two-stage detectors

# Shape matching

# Anomalies

# Results
_add("detect.detections:Detections", html="report.notebook:detections_html")
_add("evaluation.reportable:Reportable", html="report.page:framed_page", save_report="report.page:save_page")
_add("evaluation.boxes:DetectorEvaluation", page="report.detector_page:detector_page")
_add("evaluation.classes:ClassifierEvaluation", page="report.classifier_page:classifier_page")

# Features
_add("features.hog.feature:HOG", "hog")
_add("features.lbp.feature:LBP", "lbp")
_add("features.haar.feature:Haar", "haar")
_add("features.color.feature:ColorHistogram", "color-histogram")
_add("features.spots:Spots", "spots")
_add("features.textons:Textons", "textons")
_add("features.sift.dense:DenseSIFT", "dense-sift")
_add("features.sift.keypoints:SIFT", "sift")
_add("encode.words:BagOfWords", "bag-of-words")
_add("encode.words:SpatialPyramid", "spatial-pyramid")
_add("encode.vlad:VLAD", "vlad")
_add("encode.fisher:FisherVector", "fisher-vector")
_add("encode.pca:PCA", "pca")
_add("encode.pooling:FittedPooling", "fitted-pooling")
_add("encode.pca:FittedPCA", "fitted-pca")
