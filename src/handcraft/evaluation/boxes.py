"""Scores and curves of a detector over a set of images."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from handcraft.core.arguments import real_number
from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Sample
from handcraft.detect.detections import Detections
from handcraft.evaluation.matching import box_flags, match_detections
from handcraft.evaluation.reportable import Reportable
from handcraft.kernels.buffers import Array

FALSE_POSITIVE_RATES = (0.01, 0.1, 0.5, 1.0)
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
    """How well a detector did. Only classes that have objects to find are scored."""

    classes: Mapping[str, Curve]
    overall: Curve  # the scored classes together
    iou: float
    threshold: float  # at which `precision` and `recall` are taken
    split: str = ""  # which of the set's own splits was scored
    notes: tuple[str, ...] = ()
    samples: tuple[Sample, ...] = ()
    found: tuple[Detections, ...] = ()  # in each sample, down to a score of 0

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

    def summary(self) -> dict[str, Any]:
        """The figures as plain values, as `--json` prints them."""
        return {
            "images": self.overall.images,
            "split": self.split,
            "iou": self.iou,
            "threshold": self.threshold,
            **self.overall.summary(self.threshold),
            "average_precision": self.average_precision,
            "classes": {label: curve.summary(self.threshold) for label, curve in self.classes.items()},
            "notes": list(self.notes),
        }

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
    objects = Counter(label for sample in samples for label in compress(sample.labels, ~box_flags(sample)[0]))
    scored = sorted(objects if labels is None else objects.keys() & set(labels))
    matches = [match_detections(each, sample, iou=iou) for each, sample in zip(found, samples, strict=True)]
    scores, names = np.concatenate([each.scores for each in found]), np.concatenate([each.labels for each in found])
    true, ignored = np.concatenate([m.true for m in matches]), np.concatenate([m.ignored for m in matches])
    order = np.argsort(-scores, kind="stable")
    order = order[~ignored[order]]

    def curve(classes: list[str]) -> Curve:
        chosen = order[np.isin(names[order], classes)]
        return Curve(scores[chosen], true[chosen], sum(objects[label] for label in classes), len(samples))

    classes = {label: curve([label]) for label in scored}
    return DetectorEvaluation(classes, curve(scored), iou, float(threshold), samples=tuple(samples), found=tuple(found))
