"""Scores and curves of a detector over a set of images."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, starmap, zip_longest
from typing import Any

import numpy as np

from handcraft.core.arguments import real_number
from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import Detections
from handcraft.evaluation.matching import Matches, Pairs, box_flags, in_matching_order, match_detections, pair_up
from handcraft.evaluation.poses import angle_errors, object_rectangles
from handcraft.evaluation.reportable import Figures, Reportable
from handcraft.kernels.buffers import Array

FALSE_POSITIVE_RATES = (0.01, 0.1, 0.5, 1.0)
STRICT_IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_RECALL_LEVELS = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Curve:
    """Detections from the best score down, without the ignored ones. The curves have a point for each."""

    scores: Array
    true: Array
    objects: int
    images: int

    @property
    def precisions(self) -> Array:
        return np.cumsum(self.true) / np.arange(1, len(self.true) + 1)

    @property
    def recalls(self) -> Array:
        return np.cumsum(self.true) / max(self.objects, 1)

    @property
    def false_positives_per_image(self) -> Array:
        return np.cumsum(~self.true) / max(self.images, 1)

    @property
    def average_precision(self) -> float:
        """COCO's: the mean, over 101 levels of recall, of the best precision at that recall or more."""
        best = np.maximum.accumulate(np.append(self.precisions, 0)[::-1])[::-1]
        return float(best[np.searchsorted(self.recalls, _RECALL_LEVELS)].mean())

    def counts(self, threshold: float) -> tuple[int, int]:
        """The true and the false detections that score at least `threshold`."""
        kept = self.true[self.scores >= threshold]
        return int(kept.sum()), int((~kept).sum())

    def precision(self, threshold: float) -> float:
        """0 if nothing is detected."""
        true, false = self.counts(threshold)
        return true / max(true + false, 1)

    def recall(self, threshold: float) -> float:
        return self.counts(threshold)[0] / max(self.objects, 1)

    def recall_at(self, false_positives_per_image: float) -> float:
        """The best recall that any threshold reaches with no more false positives than that."""
        most = real_number("false_positives_per_image", false_positives_per_image, 0)
        reachable = np.diff(self.scores, append=-np.inf) != 0  # no threshold parts equal scores
        return float(self.recalls[reachable & (self.false_positives_per_image <= most)].max(initial=0))

    def summary(self, threshold: float) -> dict[str, Any]:
        true, false = self.counts(threshold)
        return {
            "objects": self.objects,
            "average_precision": self.average_precision,
            "precision": self.precision(threshold),
            "recall": self.recall(threshold),
            "true_positives": true,
            "false_positives": false,
            "recall_by_false_positives_per_image": {f"{rate:g}": self.recall_at(rate) for rate in FALSE_POSITIVE_RATES},
        }


@dataclass(frozen=True, eq=False, repr=False)
class DetectorEvaluation(Reportable):
    """How well a detector did. Only classes that have objects to find are scored.

    Overlaps are those of turned rectangles where both the detection and the object have one, and else of their boxes.
    """

    found: tuple[Detections, ...]  # in each sample, down to a score of 0
    samples: tuple[Sample, ...]
    objects: Mapping[str, int]  # in each scored class
    iou: float
    threshold: float  # at which precision, recall, counts and angles are taken
    min_size: float | None = None  # as `evaluate` was given them
    max_size: float | None = None

    @cached_property
    def classes(self) -> Mapping[str, Curve]:
        """The curve of each scored class."""
        return self._curves(self.matches)

    @cached_property
    def overall(self) -> Curve:
        """The scored classes together."""
        return self._curve(_joined(self.matches), list(self.objects))

    @property
    def average_precision(self) -> float:
        """The mean over classes."""
        return sum(self.average_precisions.values()) / max(len(self.classes), 1)

    @property
    def average_precisions(self) -> dict[str, float]:
        return {label: curve.average_precision for label, curve in self.classes.items()}

    @property
    def precision(self) -> float:
        return self.overall.precision(self.threshold)

    @property
    def recall(self) -> float:
        return self.overall.recall(self.threshold)

    def recall_at(self, false_positives_per_image: float) -> float:
        return self.overall.recall_at(false_positives_per_image)

    @cached_property
    def upright_average_precision(self) -> float:
        """`average_precision` on upright boxes alone, to compare with detectors that give no angle."""
        if self.rectangles is None:
            return self.average_precision
        upright = (pairs._replace(overlap=pairs.upright) for pairs in self.pairs)
        return self._mean_precision(self.iou, list(map(in_matching_order, upright, self.found, self.samples)))

    @cached_property
    def average_precision_50_95(self) -> float:
        """The mean of `average_precision` at IoU 0.5, 0.55, ... 0.95: COCO's main figure."""
        return float(np.mean([self._mean_precision(iou, self.pairs) for iou in STRICT_IOUS]))

    @cached_property
    def angle_error(self) -> float | None:
        """The median over the objects found, in degrees. None unless both the model and the labels have angles."""
        errors = [np.zeros(0)]
        for found, matches, objects in zip(self.found, self.matches, self.rectangles or (), strict=False):
            if found.rectangles is not None:
                right = matches.true & self._counted(found)
                errors.append(angle_errors(found.rectangles[right], objects[matches.box[right]]))
        return float(np.median(joined)) if len(joined := np.concatenate(errors)) else None

    @cached_property
    def count_errors(self) -> Array:
        """For each image, the detections less the objects."""
        return np.array(
            [
                (self._counted(found) & ~matches.ignored).sum() - sum(map(self.objects.__contains__, _objects(sample)))
                for found, sample, matches in zip(self.found, self.samples, self.matches, strict=True)
            ]
        )

    @property
    def count_error(self) -> float:
        """By how many objects an image's count is wrong, on average."""
        return float(np.abs(self.count_errors).mean())

    @cached_property
    def pairs(self) -> list[Pairs]:
        """For each sample, the detections and objects that touch."""
        return list(starmap(pair_up, zip_longest(self.found, self.samples, self.rectangles or ())))

    @cached_property
    def matches(self) -> list[Matches]:
        """For each sample, which detections are right."""
        return self._match(self.iou, self.pairs)

    def figures(self) -> dict[str, Any]:
        return {
            "images": self.overall.images,
            "iou": self.iou,
            "threshold": self.threshold,
            **self.overall.summary(self.threshold),
            "average_precision": self.average_precision,
            "upright_average_precision": self.upright_average_precision,
            "average_precision_50_95": self.average_precision_50_95,
            "angle_error": self.angle_error,
            "count_error": self.count_error,
            "count_bias": float(self.count_errors.mean()),
            "exact_counts": float(np.mean(self.count_errors == 0)),
            "classes": {label: curve.summary(self.threshold) for label, curve in self.classes.items()},
        }

    def headline(self) -> str:
        return f"AP {self.average_precision:.3f} at IoU {self.iou:g}, on {self.overall.images} images"

    def details(self) -> Iterator[str | Figures]:
        figures = self.figures()
        rows = [*figures["classes"].items(), *([("all", figures)] if len(self.classes) > 1 else [])]
        columns = "Class", "Objects", "AP", "Precision", "Recall", *(f"R@{rate:g}" for rate in FALSE_POSITIVE_RATES)
        yield Figures(columns, [(label, *_cells(row)) for label, row in rows])
        lines = [f"AP over IoU 0.5 to 0.95: {self.average_precision_50_95:.3f}"]
        if self.rectangles is not None:
            lines.append(
                f"Overlaps are of turned rectangles. On upright boxes, AP is {self.upright_average_precision:.3f}"
            )
        if self.angle_error is not None:
            lines.append(f"Angles are off by {self.angle_error:.1f} degrees (median)")
        lines.append(
            f"Counts are off by {self.count_error:.2f} an image ({figures['count_bias']:+.2f} with the sign), "
            f"and exact in {figures['exact_counts']:.0%} of the images"
        )
        yield "\n".join(lines)
        yield (
            f"Precision, recall and counts are at the threshold {self.threshold:.3g}.\n"
            "R@x is the recall at x false positives per image."
        )

    @cached_property
    def rectangles(self) -> list[Array] | None:
        """Each sample's objects as (n, 5) rectangles, if both they and the detections turn."""
        return object_rectangles(self.samples) if any(each.rectangles is not None for each in self.found) else None

    @cached_property
    def _ranked(self) -> dict[str, Array]:
        """Each scored class's places among all the detections, from the best score down."""
        order = np.argsort(-self._scores, kind="stable")
        labels = np.concatenate([each.labels for each in self.found])[order]
        return {label: order[labels == label] for label in self.objects}

    @cached_property
    def _scores(self) -> Array:
        return np.concatenate([each.scores for each in self.found])

    def _counted(self, found: Detections) -> Array:
        return (found.scores >= self.threshold) & np.isin(found.labels, list(self.objects))

    def _match(self, iou: float, pairs: Sequence[Pairs]) -> list[Matches]:
        rows = zip(self.found, self.samples, pairs, strict=True)
        return [match_detections(found, sample, iou=iou, pairs=own) for found, sample, own in rows]

    def _curve(self, joined: Matches, labels: Sequence[str]) -> Curve:
        chosen = np.concatenate([np.zeros(0, int), *(self._ranked[label] for label in labels)])
        chosen = chosen[~joined.ignored[chosen]]
        if len(labels) > 1:
            chosen = chosen[np.lexsort((chosen, -self._scores[chosen]))]
        objects = sum(self.objects[label] for label in labels)
        return Curve(self._scores[chosen], joined.true[chosen], objects, len(self.samples))

    def _curves(self, matches: Sequence[Matches]) -> dict[str, Curve]:
        joined = _joined(matches)
        return {label: self._curve(joined, [label]) for label in self.objects}

    def _mean_precision(self, iou: float, pairs: Sequence[Pairs]) -> float:
        curves = self._curves(self._match(iou, pairs))
        return sum(curve.average_precision for curve in curves.values()) / max(len(curves), 1)

    def __repr__(self) -> str:
        figures = ", ".join(
            f"{name}={getattr(self, name):.3f}" for name in ("average_precision", "precision", "recall")
        )
        return f"DetectorEvaluation({figures}, iou={self.iou:g}, images={self.overall.images})"


def checked_iou(iou: float) -> float:
    return real_number("iou", iou, 0.01, 1)


def score_detections(
    found: Sequence[Detections],
    samples: Sequence[Sample],
    *,
    iou: float = 0.5,
    threshold: float = 0.0,
    labels: Iterable[str] | None = None,
) -> DetectorEvaluation:
    """Score each sample's detections against its boxes. `labels` limits the classes that are scored."""
    iou = checked_iou(iou)
    if len(found) != len(samples) or not samples:
        raise HandcraftError(f"cannot score the detections of {len(found)} images against {len(samples)} samples")
    counts = Counter(label for sample in samples for label in _objects(sample))
    scored = sorted(counts if labels is None else counts.keys() & set(labels))
    # Figures are worked out when asked for, so the scores must not change meanwhile.
    kept = tuple(replace(each, scores=each.scores.copy()) for each in found)
    return DetectorEvaluation(kept, tuple(samples), {label: counts[label] for label in scored}, iou, float(threshold))


def _objects(sample: Sample) -> Iterator[str]:
    return compress(sample.labels, (~box_flags(sample)[0]).tolist())


def _joined(matches: Sequence[Matches]) -> Matches:
    return Matches(*map(np.concatenate, zip(*matches, strict=True)))


def _cells(row: dict[str, Any]) -> list[str]:
    shares = row["average_precision"], row["precision"], row["recall"]
    return [str(row["objects"]), *(f"{x:.3f}" for x in (*shares, *row["recall_by_false_positives_per_image"].values()))]
