"""The detector that proposes, straightens and then judges."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from handcraft.core.arguments import flag, real_number, require, settle, whole_number
from handcraft.detect.detections import Detections
from handcraft.detect.geometry import shape_boxes
from handcraft.detect.pyramid import Pyramid
from handcraft.detect.suppression import CONTAINED, suppress_rectangles
from handcraft.detect.template import describe_sizes, scan_range, scores_of
from handcraft.detect.two_stage.heads import STRAIGHTENER_OUTPUTS, Head, straighten
from handcraft.detect.two_stage.namer import Namer
from handcraft.detect.two_stage.proposer import Proposer
from handcraft.image.planes import to_planes
from handcraft.kernels.buffers import Array
from handcraft.learn.scorers import softmax
from handcraft.models.detector import Detector, ScanOptions

LEAST_NEAR = -2.5, -1.5, -1.5  # log odds that go on, at each correction
EVIDENCE_WEIGHTS = 0.08, 0.05, 0.02  # of the judge, the straightener and the proposer
OPEN_SCALE = 1e5  # a scan that reaches this far was trained on crops, which say nothing of a scene's size
MAX_PROPOSALS = 10_000
GROWTH_LIMITS = 0.4, 6.0  # of an image's side, between which its proposals follow its area
LEAST_STRETCHED_SCALE = 0.7  # a smaller copy is enlarged no more than this, since its objects would be a blur


class Judged(NamedTuple):
    """One rectangle to an object, best first."""

    rectangles: Array
    evidence: Array


@dataclass(frozen=True, eq=False, repr=False)
class TwoStageDetector(Detector):
    """One coarse scan proposes places for all classes. Each is moved onto its object, judged, and named."""

    classes: tuple[str, ...]
    proposer: Proposer
    straightener: Head
    judge: Head
    namer: Namer | None  # for several classes
    roundness: Array  # of each class: see `shape_boxes`
    proposals: int  # weak ones that are looked at, in an image of the training photos' size
    image_side: float  # of the training photos
    overlap: float = 0.3  # the IoU up to which two rectangles can be two objects
    calibration: tuple[float, float] = (0.0, 5.0)  # the evidence that scores 0.5, and the log odds per unit more
    oriented: bool = False  # whether it reports angles

    def __post_init__(self) -> None:
        super().__post_init__()
        count, heads = len(self.classes), (self.straightener, self.judge)
        require(all(isinstance(label, str) for label in self.classes) and count, "a class has no name")
        require(
            isinstance(self.proposer, Proposer) and all(isinstance(head, Head) for head in heads), "it lacks a stage"
        )
        require([head.perceptron.outputs for head in heads] == [STRAIGHTENER_OUTPUTS, 1], "its stages are mixed up")
        named = len(self.namer.bias) if isinstance(self.namer, Namer) else 1 if self.namer is None else 0
        require(named == count, "it names other classes than its own")
        layouts = [stage.layout for stage in (*heads, self.namer) if stage]
        require(all(each.colour == self.proposer.cascade.colour for each in layouts), "its stages differ in colour")
        self._freeze(roundness=(np.float64, (count,)))
        require(((self.roundness >= 1) & (self.roundness <= 8)).all(), "its roundness is out of range")
        middle, slope = self.calibration
        settle(
            self,
            classes=tuple(self.classes),
            proposals=whole_number("proposals", self.proposals, 1, MAX_PROPOSALS),
            image_side=real_number("image_side", self.image_side, 1, 1e6),
            overlap=real_number("overlap", self.overlap, 0, 1),
            calibration=(real_number("its calibration", middle, -1e9, 1e9), real_number("its slope", slope, 1e-9, 1e9)),
            oriented=flag("oriented", self.oriented),
        )

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classes

    @property
    def method(self) -> str:
        return "channels"

    @property
    def turns(self) -> bool:
        return self.oriented

    def scanned_sizes(self, image_size: tuple[int, int]) -> tuple[float, float]:
        low, high = np.multiply(self.scan_scales(image_size), min(self.proposer.frame.object)).tolist()
        return low, high

    def scan_scales(
        self, size: tuple[int, int], smallest: float | None = None, largest: float | None = None
    ) -> tuple[float, float]:
        frame, scales = self.proposer.frame, self.proposer.scales
        low, high = scan_range(frame, scales, size, self.image_side, smallest, largest)
        return low if smallest else max(low, min(scales[0], LEAST_STRETCHED_SCALE, high)), high

    def weak_proposals(self, size: tuple[int, int]) -> int:
        return max(round(self.proposals * min(max(self.growth(size), GROWTH_LIMITS[0]), GROWTH_LIMITS[1]) ** 2), 1)

    def describe(self) -> list[str]:
        proposer, namer = self.proposer, self.namer
        (width, height), angles = proposer.frame.window, " at any angle" * self.oriented
        heads = {"Straightener": self.straightener, "Judge": self.judge}
        return [
            f"Detector of {', '.join(self.labels)}{angles}; method {self.method}; threshold {self.threshold:g}",
            *self.training.describe(),
            "",
            f"Proposer: {width}×{height} window, {proposer.cascade.describe()}; "
            f"scans {describe_sizes(proposer.frame, proposer.scales)}",
            *(line for log in self.training.rounds for line in log.describe()),
            *(f"{name}: {len(head.perceptron.bias)} hidden units on {head.layout}" for name, head in heads.items()),
            *([f"Namer: a linear discriminant on {namer.layout}"] if namer else []),
        ]

    def pyramid(self, pixels: Array) -> Pyramid:
        return Pyramid(to_planes(pixels, colour=self.proposer.cascade.colour))

    def growth(self, size: tuple[int, int]) -> float:
        """An image's side, in those of the training photos."""
        return math.sqrt(math.prod(size)) / self.image_side

    def find(self, pixels: Array, options: ScanOptions) -> Detections:
        pyramid = self.pyramid(pixels)
        return self.named(pyramid, self.judged(pyramid, options.smallest, options.largest), options.threshold)[0]

    def judged(self, pyramid: Pyramid, smallest: float | None = None, largest: float | None = None) -> Judged:
        """Every candidate, whatever its class and score."""
        size, turns = pyramid.size, len(self.proposer.angles) > 1
        scales = self.scan_scales(size, smallest, largest)
        rectangles, proposed = self.proposer.propose(pyramid, scales, self.weak_proposals(size))
        rectangles, near, origins = straighten(self.straightener, pyramid, rectangles, LEAST_NEAR, turns=turns)
        odds = self.judge(pyramid, rectangles)[:, 0], near, proposed[origins]
        evidence = sum((weight * each for weight, each in zip(EVIDENCE_WEIGHTS, odds, strict=True)), 0 * near)
        if smallest is None:
            evidence -= self._speck_penalties(rectangles, evidence, self.growth(size))
        order = (-evidence).argsort(kind="stable")
        order = order[suppress_rectangles(rectangles[order], self.overlap, CONTAINED)]
        return Judged(rectangles[order], evidence[order])

    def _speck_penalties(self, rectangles: Array, evidence: Array, growth: float) -> Array:
        """A larger image has that many more places for false objects of sizes that an enlarged photo could not show.

        They need more evidence, unless one is so sure that the image must show more of the scene instead.
        """
        (middle, slope), (low, high) = self.calibration, self.proposer.scales
        specks = rectangles[:, 2] * rectangles[:, 3] < math.prod(self.proposer.frame.object) * (low * growth) ** 2
        penalty = 2 * math.log(max(growth, 1)) / slope * (high < OPEN_SCALE)
        return specks * penalty * (evidence[specks] < middle + 2 * penalty).all()

    def named(self, pyramid: Pyramid, judged: Judged, threshold: float) -> tuple[Detections, Array]:
        """The detections, and their places among the candidates.

        Doubt about the class lowers a score, but never across 0.5: naming does not decide what is an object.
        """
        scores = scores_of(judged.evidence, self.calibration)
        count = int((scores >= threshold).sum())
        rectangles, scores = judged.rectangles[:count], scores[:count]
        classes = np.zeros(len(scores), int)
        if self.namer and len(scores):
            chances = softmax(self.namer(pyramid, rectangles, self.growth(pyramid.size)))
            floors, classes = 0.5 * (scores >= 0.5), chances.argmax(axis=1)
            scores = floors + (scores - floors) * chances.max(axis=1)
        boxes = np.minimum(np.maximum(shape_boxes(rectangles, self.roundness[classes]), 0), pyramid.size * 2)
        order = (-scores).argsort(kind="stable")
        order = order[((boxes[:, 2:] > boxes[:, :2]).all(axis=1) & (scores >= threshold))[order]]
        turned = rectangles[order] if self.oriented else None
        return Detections(boxes[order], scores[order], np.array(self.classes)[classes[order]], turned), order
