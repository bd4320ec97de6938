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


def add_feature(kind: type, tag: str) -> None:
    """Defining a class again, as a notebook does, replaces it."""
    path = path_of(kind)
    if taken := [other for other in TAGS if TAGS[other] == tag and other != path]:
        raise HandcraftError(f"the name {tag!r} is taken by {taken[0]}")
    if path in TAGS and path not in _ADDED:
        raise HandcraftError(f"{kind.__name__} is one of handcraft's own; register a subclass")
    FEATURES.pop(TAGS.get(path, ""), None)
    TAGS[path], FEATURES[tag], _ADDED[path] = tag, path, kind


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
_add("models.training_record:TrainingRecord", "training-record")
_add("models.training_record:TrainingLog", "training-log")
_add("models.index:Index", "index")

# Classifiers
_add(
    "models.classifier:Classifier",
    "classifier",
    evaluate="evaluation.classes:evaluate_classifier",
    explain="explanation.classification:explain_class",
    draw_model="report.learned_classes:classifier_rows",
    c_program="export.c_classifier:classifier_program",
)
_add("models.classifier:Validation", "cross-validation")
_add("models.familiar:FamiliarRange", "familiar-range")
_add("models.preprocessing:Preprocessing", "preprocessing")
_add("models.preprocessing:Part", "part")
_add("learn.scorers:Linear", "linear", split_score="explanation.terms:split_linear")
_add("learn.scorers:Trees", "boosted-trees", split_score="explanation.terms:split_trees")
_add("learn.scorers:Neighbours", "nearest-neighbours", split_score="explanation.terms:split_neighbours")
_add("learn.scorers:KernelMachine", "kernel-machine", split_score="explanation.terms:split_kernel")

_add("models.detector:Detector", detect_job="batch.jobs:detect_job", evaluate="evaluation.detector:evaluate_detector")

# Sliding-window detectors
_add(
    "models.window_detector:WindowDetector",
    "window-detector",
    explain="explanation.detection:explain_detection",
    draw_model="report.learned_templates:detector_rows",
    c_program="export.c_windows:window_program",
    c_smaller="export.shorten:fewer_trees",
    c_faster="export.shorten:fewer_levels",
)
_add("models.opencv_detector:OpenCVDetector", "opencv-detector", c_program="export.c_windows:opencv_program")
_add("detect.template:Template", "template")
_add("detect.frame:WindowLayout", "window-layout")
_add("detect.refine:Refiner", "box-refiner")
_add(
    "detect.cascade.model:Cascade",
    "cascade",
    split_score="explanation.votes:split_cascade",
    draw_scorer="report.learned_templates:cascade_panels",
    c_scanner="export.c_scorers:cascade_scanner",
)
_add(
    "detect.channels.model:SoftCascade",
    "soft-cascade",
    split_score="explanation.votes:split_soft_cascade",
    draw_scorer="report.learned_templates:channel_panels",
    c_scanner="export.c_scorers:channel_scanner",
)
_add(
    "detect.hog.template:HogTemplate",
    "hog-template",
    split_score="explanation.votes:split_hog",
    draw_scorer="report.learned_templates:hog_panels",
    c_scanner="export.c_scorers:hog_scanner",
)

# Two-stage detectors
_add(
    "models.two_stage_detector:TwoStageDetector",
    "two-stage-detector",
    explain="explanation.two_stage:explain_two_stage",
    draw_model="report.learned_templates:two_stage_rows",
    c_program="export.c_two_stage:two_stage_program",
    c_smaller="export.shorten:fewer_units",
    c_faster="export.shorten:fewer_proposals",
)
_add("detect.two_stage.proposer:Proposer", "proposer")
_add("detect.two_stage.patches:PatchLayout", "patch-layout")
_add("detect.two_stage.heads:Head", "patch-head")
_add("detect.two_stage.namer:Namer", "namer")
_add("learn.perceptron:Perceptron", "perceptron")

# Shape matching
_add(
    "models.shape_detector:ShapeDetector",
    "shape-detector",
    explain="explanation.shape:explain_shape",
    draw_model="report.learned_shape:shape_rows",
    remedies="report.learned_shape:shape_remedies",
    c_program="export.c_shape:shape_program",
)
_add("detect.shape.template:ShapeTemplate", "shape-template")

# Anomalies
_add(
    "models.anomaly_detector:AnomalyDetector",
    "anomaly-detector",
    detect_job="batch.anomalies:inspect_job",
    evaluate="evaluation.anomalies:evaluate_anomalies",
    explain="explanation.anomalies:explain_anomaly",
    draw_model="report.anomalies:anomaly_rows",
    c_program="export.c_anomaly:anomaly_program",
)
_add("anomaly.alignment:Alignment", "part-alignment")
_add("anomaly.framing:Framing", "anomaly-framing")
_add("anomaly.attention:Attention", "attention")
_add("anomaly.bank:Projection", "patch-projection")
_add("anomaly.bank:PatchBank", "patch-bank")
_add("anomaly.judge:Perceptron", "integer-perceptron")
_add("anomaly.judge:Judge", "anomaly-judge")
_add("anomaly.result:Inspection", draw="report.anomalies:draw_inspection", html="report.anomalies:inspection_html")
_add("evaluation.anomalies:AnomalyEvaluation", page="report.anomalies:anomaly_page")

# Results
_add("detect.detections:Detections", html="report.notebook:detections_html")
_add("evaluation.reportable:Reportable", html="report.page:framed_page", save_report="report.page:save_page")
_add("evaluation.boxes:DetectorEvaluation", page="report.detector_page:detector_page")
_add("evaluation.classes:ClassifierEvaluation", page="report.classifier_page:classifier_page")

# Features. Their tags are also their names on the command line.
FEATURES = {
    "hog": "handcraft.features.hog.feature:HOG",
    "lbp": "handcraft.features.lbp.feature:LBP",
    "color": "handcraft.features.color.feature:ColorHistogram",
    "haar": "handcraft.features.haar.feature:Haar",
    "spots": "handcraft.features.spots:Spots",
    "textons": "handcraft.features.textons:Textons",
    "sift": "handcraft.features.sift.dense:DenseSIFT",
    "sift-keypoints": "handcraft.features.sift.keypoints:SIFT",
}
ENCODERS = {
    "bag-of-words": "handcraft.encode.words:BagOfWords",
    "spatial-pyramid": "handcraft.encode.words:SpatialPyramid",
    "vlad": "handcraft.encode.vlad:VLAD",
    "fisher-vector": "handcraft.encode.fisher:FisherVector",
    "pca": "handcraft.encode.pca:PCA",
}
TAGS |= {path: tag for tag, path in (FEATURES | ENCODERS).items()}
_add("encode.pooling:FittedPooling", "fitted-pooling")
_add("encode.pca:FittedPCA", "fitted-pca")
