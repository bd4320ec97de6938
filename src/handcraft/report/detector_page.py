"""What a detector's page shows, and the advice that follows from it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from handcraft.core.registry import find_operation
from handcraft.detect.detections import Detections
from handcraft.evaluation.boxes import Curve, DetectorEvaluation
from handcraft.evaluation.mistakes import Case, Cause, sort_out
from handcraft.models.detector import Detector
from handcraft.report.gallery import Exhibit, gallery

_MOST_POINTS, _MOST_CURVES = 400, 8
_FEW_OBJECTS = 100
_REACH = 1.1  # a scan also finds objects this much beyond its ends


def detector_page(result: DetectorEvaluation) -> tuple[str, dict[str, Any]]:
    false, missed, found_sizes = sort_out(result)
    sizes = _recall_by_size(found_sizes, [case.size for case in missed])
    model = result.model if isinstance(result.model, Detector) else None
    detections = dict(zip(map(id, result.samples), result.found, strict=True))

    def exhibit(case: Case, found: Detections | None = None) -> Exhibit:
        """A false positive with its own rectangle, or a miss with its labelled outline."""
        sample, score = case.sample, f" {case.score:.2f}" if case.score else ""
        caption = f"{case.label}{score}, {case.size:.0f} px: {case.cause.value}"
        index = ((sample if found is None else found).boxes == case.box).all(axis=1).argmax()
        if found is None:
            outline, arrow = sample.outlines[index] if sample.outlines else None, False
        else:
            outline, arrow = found[index].corners[0], found.rectangles is not None
        return Exhibit(sample.image, model.bits if model else None, sample.name, caption, case.box, outline, arrow)

    return "detector.html", {
        "summary": result.summary(),
        "overall": _points(result.overall),
        "curves": {
            label: _points(curve) for label, curve in result.classes.items() if 1 < len(result.classes) <= _MOST_CURVES
        },
        "sizes": sizes,
        "false_positives": gallery([exhibit(case, detections[id(case.sample)]) for case in false]),
        "missed": gallery(list(map(exhibit, missed))),
        "advice": list(_advice(result, model, false, missed, sizes)),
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


def _remedies(model: Detector | None) -> dict[str, str]:
    """For each cause by its name, and "more" for objects that it does poorly on. A kind may register its own."""
    more = "Add examples like them to training."
    if model and not model.training.images:
        more = "Train a detector on examples like them."
    turned = "" if model is None or model.any_angle else " If they are turned, train with --rotations."
    usual = {
        "more": more,
        "background": "Look for unlabelled objects among them; give training scenes like the others (--backgrounds).",
        "misplaced": "Check that the training and the test boxes are drawn by the same rule.",
        "duplicate": "Check that each object of a tight group has its own box.",
        "other_class": "Add examples of the classes that are confused, or merge them.",
        "weak": f"Lower --threshold if misses cost more than false positives. {more}",
        "unseen": f"{more}{turned} handcraft explain --box shows why one is missed.",
    }
    own = find_operation("remedies", model)
    return usual | own(model) if own else usual


def _advice(
    result: DetectorEvaluation,
    model: Detector | None,
    false: list[Case],
    missed: list[Case],
    sizes: list[tuple[str, float, int]],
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
    remedies, unseen = _remedies(model), [case for case in missed if case.cause is Cause.UNSEEN]
    ranges = [(case, model and model.scanned_sizes(case.sample.size)) for case in unseen]
    small = [case for case, scanned in ranges if scanned and case.size * _REACH < scanned[0]]
    large = [case for case, scanned in ranges if scanned and case.size > scanned[1] * _REACH]
    if small:
        least = max(int(min(case.size for case in small)), 1)
        yield f"{len(small)} of {len(missed)} misses are smaller than the model scans for. Try --min-size {least}."
    if large:
        most = np.ceil(max((case.box[2:] - case.box[:2]).max() for case in large))
        yield f"{len(large)} of {len(missed)} misses are larger than the model scans for. Try --max-size {most:.0f}."
    if small or large:
        outside = set(map(id, small + large))
        missed = [case for case in missed if id(case) not in outside]
    for name, recall, count in sizes:
        if count >= 5 and recall < result.recall - 0.15 and not (small or large):
            yield f"Recall is {recall:.3f} on the {count} objects of {name}. {remedies['more']}"
    for kind, cases in (("false positives", false), ("other misses" if small or large else "misses", missed)):
        for cause, count in Counter(case.cause for case in cases).most_common(2):
            if count >= len(cases) / 4:
                yield f"{count} of {len(cases)} {kind} are “{cause.value}”. {remedies[cause.name.lower()]}"
    for label, precision in result.average_precisions.items():
        if precision < result.average_precision - 0.1:
            yield f"{label} has an average precision of {precision:.3f}. {remedies['more']}"
    if curve.objects < _FEW_OBJECTS:
        yield f"Test on more objects: figures from {curve.objects} are rough."
