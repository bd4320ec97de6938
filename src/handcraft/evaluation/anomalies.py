"""How well an anomaly detector tells flawed images, and flawed pixels, from good ones."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.datasets.dataset import Sample
from handcraft.datasets.inspected import flaw_kind, flaw_mask, is_flawed, read_inspected
from handcraft.datasets.notes import Notes
from handcraft.datasets.seen import seen_in_training
from handcraft.evaluation.reportable import Figures, Reportable, scored_twice
from handcraft.evaluation.request import Request
from handcraft.io.images import load_image
from handcraft.kernels.buffers import Array
from handcraft.kernels.threads import parallel_map
from handcraft.models.anomaly_detector import AnomalyDetector

_BINS = 2048  # in which pixels' scores are counted
_RATES = (0, 0.01, 0.02, 0.05, 0.1)


class Judged(NamedTuple):
    sample: Sample
    score: float
    pixels: Array | None  # (2, _BINS): the scores of its good and its flawed pixels, if it is known which they are
    seconds: float


@dataclass(frozen=True, eq=False)
class AnomalyEvaluation(Reportable):
    """What `evaluate` gives for an anomaly detector. A figure that the images cannot give is None.

    Example:
        >>> result = hc.evaluate("line.hcm", "bottle/")
        >>> result.image_auroc, result.pixel_auroc, result.caught, result.false_alarms
    """

    good: tuple[Judged, ...] = field(repr=False)  # highest score first
    flawed: tuple[Judged, ...] = field(repr=False)  # lowest first
    threshold: float

    @property
    def image_auroc(self) -> float | None:
        """The chance that a flawed image scores above a good one."""
        return self._auroc(self.flawed)

    @property
    def pixel_auroc(self) -> float | None:
        """The same for pixels: those of the good images, and of the flawed ones that have masks or boxes."""
        counts = [each.pixels for each in (*self.good, *self.flawed) if each.pixels is not None]
        return auroc(*sum(counts, np.zeros((2, _BINS))))

    @property
    def caught(self) -> int:
        """The flawed images that reach the threshold."""
        return self._flagged(self.flawed)

    @property
    def false_alarms(self) -> int:
        """The good images that do."""
        return self._flagged(self.good)

    @property
    def kinds(self) -> dict[str, dict[str, Any]]:
        """The figures of each kind of flaw."""
        kinds = sorted({flaw_kind(each.sample) for each in self.flawed})
        groups = {kind: [each for each in self.flawed if flaw_kind(each.sample) == kind] for kind in kinds}
        return {
            kind: {"images": len(own), "caught": self._flagged(own), "image_auroc": self._auroc(own)}
            for kind, own in groups.items()
        }

    @property
    def caught_by_false_alarms(self) -> dict[str, float]:
        """The share of flawed images caught by the best threshold for each rate of false alarms."""
        scores, rates = np.array([each.score for each in self.flawed]), _RATES if self.good and self.flawed else ()
        return {f"{rate:g}": float(np.mean(scores > self.good[int(rate * len(self.good))].score)) for rate in rates}

    def figures(self) -> dict[str, Any]:
        names = "image_auroc", "pixel_auroc", "threshold", "caught", "false_alarms", "caught_by_false_alarms", "kinds"
        return {"good": len(self.good), "flawed": len(self.flawed)} | {name: getattr(self, name) for name in names}

    def headline(self) -> str:
        areas = {"Image": self.image_auroc, "pixel": self.pixel_auroc}
        known = ", ".join(f"{name} AUROC {area:.3f}" for name, area in areas.items() if area is not None)
        return f"{known or 'No AUROC'} on {len(self.good)} good and {len(self.flawed)} flawed images"

    def details(self) -> Iterator[str | Figures]:
        caught, alarms = _of(self.caught, len(self.flawed)), _of(self.false_alarms, len(self.good))
        yield f"At the threshold of {self.threshold:g}: {caught} flawed images caught; {alarms} false alarms."
        if self.flawed:
            rows = [
                [kind, str(own["images"]), str(own["caught"]), f"{own['image_auroc']:.3f}" if self.good else ""]
                for kind, own in self.kinds.items()
            ]
            yield Figures(["Flaw", "Images", "Caught", "AUROC"], rows)
        if shares := self.caught_by_false_alarms:
            yield Figures(["False alarms", "Caught"], [(f"{float(r):.0%}", f"{s:.1%}") for r, s in shares.items()])

    def _flagged(self, images: Sequence[Judged]) -> int:
        return sum(each.score >= self.threshold for each in images)

    def _auroc(self, flawed: Sequence[Judged]) -> float | None:
        values, ranks = np.unique([each.score for each in (*self.good, *flawed)], return_inverse=True)
        return auroc(*(np.bincount(own, minlength=len(values)) for own in np.split(ranks, [len(self.good)])))


def auroc(good: Array, flawed: Array) -> float | None:
    """From the counts of each score, in rising order. A tie counts half."""
    if not good.any() or not flawed.any():
        return None
    return float((good.cumsum() - good / 2) @ flawed / good.sum() / flawed.sum())


def _of(count: int, total: int) -> str:
    return f"{count} of {total}" + (f" ({count / total:.1%})" if total else "")


def evaluate_anomalies(model: AnomalyDetector, request: Request) -> Reportable:
    request.refuse(model.noun, "min_size", "max_size")
    threshold, notes = model.checked_threshold(request.threshold), Notes()
    dataset = read_inspected(request.data, request.labels, split="test", bits=request.bits)
    kinds = {flaw_kind(sample) for sample in dataset.samples if is_flawed(sample)}
    for label in request.label:
        require(
            label in kinds, f"{dataset.name}: no flaws called {label!r}; it has {', '.join(sorted(kinds)) or 'none'}"
        )
    wanted = [each for each in dataset.samples if not is_flawed(each) or flaw_kind(each) in (request.label or kinds)]
    judged = []
    for outcome in parallel_map(partial(_judged, model), wanted):
        if isinstance(outcome, str):
            notes.add("Unusable images, left out", outcome)
        else:
            judged.append(outcome)
    if not judged:
        raise notes.error(f"{dataset.name}: no usable images")

    def score(chosen: list[int]) -> AnomalyEvaluation:
        rising = sorted((judged[index] for index in chosen), key=lambda each: each.score)
        good, flawed = (tuple(each for each in rising if is_flawed(each.sample) == bad) for bad in (False, True))
        return AnomalyEvaluation(good[::-1], flawed, threshold)

    samples, seconds = [each.sample for each in judged], [each.seconds for each in judged]
    # Good parts of one kind are all alike, so there only the very same image counts as seen.
    seen = seen_in_training(
        samples, model.image_hashes, model.image_signatures[: 0 if model.framing.stretches else None]
    )
    return scored_twice(score, samples, seen, model=model, dataset=dataset, notes=notes.lines(), seconds=seconds)


def _judged(model: AnomalyDetector, sample: Sample) -> Judged | str:
    """Or why the image cannot be used."""
    try:
        pixels, mask, start = load_image(sample.image, model.bits), flaw_mask(sample), time.perf_counter()
        result = model.detect(pixels)
    except HandcraftError as error:
        return f"{sample.name}: {error}"
    seconds, counts = time.perf_counter() - start, None
    if mask is not None or not is_flawed(sample):
        bins = np.minimum((result.map * _BINS).astype(np.int16), _BINS - 1)
        bins = bins if mask is None else bins + mask * np.int16(_BINS)
        counts = np.bincount(bins.ravel(), minlength=2 * _BINS).astype(np.int32).reshape(2, _BINS)
    return Judged(sample, result.score, counts, seconds)
