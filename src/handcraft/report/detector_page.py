"""What a detector's page shows, and the advice that follows from it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from handcraft.evaluation.boxes import Curve, DetectorEvaluation
from handcraft.evaluation.mistakes import Case, Cause, sort_out
from handcraft.report.gallery import Exhibit, gallery

_MOST_POINTS, _MOST_CURVES = 400, 8
_FEW_OBJECTS = 100
_REMEDIES = {
    Cause.BACKGROUND: "Look for unlabelled objects among them; add scenes like the others to training (--backgrounds).",
    Cause.MISPLACED: "Check that the training and the test boxes are drawn by the same rule.",
    Cause.DUPLICATE: "Check that each object of a tight group has its own box.",
    Cause.OTHER_CLASS: "Add examples of the classes that are confused, or merge them.",
    Cause.WEAK: "Lower --threshold if misses cost more than false alarms, or add examples like them.",
    Cause.UNSEEN: "Add examples like them, or --rotations if they are turned; handcraft explain --box shows why.",
}


def detector_page(result: DetectorEvaluation) -> tuple[str, dict[str, Any]]:
    false, missed, found_sizes = sort_out(result)
    sizes = _recall_by_size(found_sizes, [case.size for case in missed])
    bits = getattr(result.model, "bits", None)

    def exhibit(case: Case) -> Exhibit:
        score = f" {case.score:.2f}" if case.score else ""
        caption = f"{case.label}{score}, {case.size:.0f} px: {case.cause.value}"
        return Exhibit(case.sample.image, bits or case.sample.bits, case.sample.name, caption, case.box)

    return "detector.html", {
        "summary": result.summary(),
        "overall": _points(result.overall),
        "curves": {
            label: _points(curve) for label, curve in result.classes.items() if 1 < len(result.classes) <= _MOST_CURVES
        },
        "sizes": sizes,
        "false_positives": gallery(list(map(exhibit, false))),
        "missed": gallery(list(map(exhibit, missed))),
        "advice": list(_advice(result, false, missed, sizes)),
    }


def _points(curve: Curve) -> str:
    """For an SVG polyline in a square of 100 units."""
    points = np.column_stack([curve.recalls, 1 - curve.precisions]) * 100
    if not len(points):
        return ""
    # Evenly along the line, since most detections crowd into its tail.
    travelled = np.r_[0, abs(np.diff(points, axis=0)).sum(axis=1).cumsum()]
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _MOST_POINTS)))
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in [(0, points[0, 1]), *points[kept]])


def _recall_by_size(found: list[float], missed: list[float]) -> list[tuple[str, float, int]]:
    """The name, recall and count of each octave of sizes that has objects."""
    hits, misses = (Counter(int(np.log2(max(size, 1))) for size in sizes) for sizes in (found, missed))
    counts = sorted((hits + misses).items())
    return [(f"{2**octave}–{2 ** (octave + 1)} px", hits[octave] / count, count) for octave, count in counts]


def _advice(
    result: DetectorEvaluation, false: list[Case], missed: list[Case], sizes: list[tuple[str, float, int]]
) -> Iterator[str]:
    curve = result.overall
    if not len(curve.scores):
        yield "The model finds nothing at any threshold. Check that these objects look like those it was trained on."
    elif curve.true.any():
        balance = 2 * np.cumsum(curve.true) / (np.arange(len(curve.true)) + 1 + curve.objects)
        best = np.floor(curve.scores[balance.argmax()] * 1000) / 1000
        (true, wrong), precision, recall = curve.counts(result.threshold), curve.precision(best), curve.recall(best)
        if 2 * precision * recall / (precision + recall) > 2 * true / (true + wrong + curve.objects) + 0.02:
            yield (
                f"Try --threshold {best:g}: here it gives precision {precision:.3f} and recall {recall:.3f}. "
                "Confirm that on other images."
            )
    for name, recall, count in sizes:
        if count >= 5 and recall < result.recall - 0.15:
            yield (
                f"Recall is {recall:.3f} on the {count} objects of {name}. "
                "Widen the scan with --min-size or --max-size, or train on objects of that size."
            )
    for kind, cases in (("false positives", false), ("misses", missed)):
        for cause, count in Counter(case.cause for case in cases).most_common(2):
            if count >= len(cases) / 4:
                yield f"{count} of {len(cases)} {kind} are “{cause.value}”. {_REMEDIES[cause]}"
    for label, precision in result.average_precisions.items():
        if precision < result.average_precision - 0.1:
            yield f"Add examples of {label}: its average precision is {precision:.3f}."
    if curve.objects < _FEW_OBJECTS:
        yield f"Test on more objects: figures from {curve.objects} are rough."
