"""Settling from the boxes what to train: each class's shapes, their windows, and the sizes to scan."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from handcraft.core.progress import Progress
from handcraft.datasets.notes import first_few
from handcraft.detect.detections import iou
from handcraft.detect.frame import WindowLayout
from handcraft.detect.template import OVERHANG
from handcraft.kernels.buffers import Array
from handcraft.train.detect.objects import Objects

_REACH = math.log(1.6)  # how far an aspect ratio may lie from its window's; the IoU is then still 0.65
_MOST_SHAPES = 4
_FINEST_SCALE = 0.5  # smaller objects would need their image enlarged more than twice
_SMALLEST_SIDE = 16  # of an object in its window
_INSET = 0.11  # a window stays this far inside a tight crop, or it would learn the crop's edge


class WindowRule(NamedTuple):
    """A method's taste in windows."""

    side: float  # of a square with the object's area
    context: float  # around the object on each side, as a share of `side`
    multiple: int
    least: int  # pixels to a side


@dataclass(frozen=True, eq=False)
class View:
    """One shape of one class."""

    label: str
    frame: WindowLayout
    scales: tuple[float, float]
    overlap: float
    objects: Objects
    symmetries: Array  # (n, 2, 2) flips and quarter turns under which the class looks the same
    tilt: float = 0.0  # degrees by which the objects are turned in the window


def plan_views(
    label: str,
    objects: Objects,
    rule: WindowRule,
    *,
    crops: bool,
    window: tuple[int, int] | None,
    turning: bool,
    progress: Progress,
) -> list[View]:
    aspects = np.zeros(len(objects.boxes)) if turning else np.log(objects.sizes[:, 0] / objects.sizes[:, 1])
    cut: Any = np.zeros(len(aspects), bool) if crops else (objects.room < 1.5).any(axis=1)
    shapes = _common_aspects(
        aspects[~cut] if (~cut).sum() >= 0.3 * len(cut) else aspects, 1 if window else _MOST_SHAPES
    )
    distances = np.abs(aspects[:, None] - shapes)
    nearest = distances.argmin(axis=1)
    if not crops and not turning:
        objects = _completed(objects, np.exp(shapes[nearest]))
        distances = np.abs(np.log(objects.sizes[:, 0] / objects.sizes[:, 1])[:, None] - shapes)
    fitting = distances[np.arange(len(nearest)), nearest] <= _REACH * 1.25
    _report(progress, label, objects.take(~fitting), "of an unusual shape")
    views = []
    for index, shape in enumerate(shapes):
        own = objects.take(fitting & (nearest == index))
        if not len(own.boxes):
            continue
        frame = _frame(own, math.exp(shape), rule, crops, window, turning)
        scales = frame.scales(own.boxes)
        large = scales >= min(_FINEST_SCALE, np.median(scales))
        _report(progress, label, own.take(~large), "too small for the window")
        views.append(
            View(label, frame, _scale_range(scales[large], crops), _overlap(own), own.take(large), np.eye(2)[None])
        )
    return views


def _report(progress: Progress, label: str, left_out: Objects, cause: str) -> None:
    if count := len(left_out.boxes):
        names = first_few(list(dict.fromkeys(sample.name for sample in left_out.samples)))
        progress.note(f"{label}: left out {count} {'box' if count == 1 else 'boxes'} {cause}, in {names}")


def _common_aspects(aspects: Array, most: int) -> Array:
    """Logarithms of aspect ratios that between them cover the boxes, but for rare ones."""
    found: list[float] = []
    rest = np.sort(aspects)
    while len(found) < most and len(rest):
        reached = rest.searchsorted(rest + _REACH, "right") - rest.searchsorted(rest - _REACH)
        if found and reached.max() < max(3, 0.05 * len(aspects)):
            break
        found.append(float(np.median(rest[np.abs(rest - rest[reached.argmax()]) <= _REACH])))
        rest = rest[np.abs(rest - found[-1]) > _REACH]
    return np.array(found)


def _completed(objects: Objects, aspects: Array) -> Objects:
    """Continue boxes that the image's edge cuts short, as far as the scan reaches beyond it."""
    boxes, sizes, touching = objects.boxes.copy(), objects.sizes, objects.room < 1.5
    whole = sizes[:, ::-1] * np.column_stack([aspects, 1 / aspects])
    missing = np.clip(whole - sizes, 0, sizes * OVERHANG / (1 - OVERHANG))
    boxes[:, :2] -= missing * (touching[:, :2] & ~touching[:, 2:])
    boxes[:, 2:] += missing * (touching[:, 2:] & ~touching[:, :2])
    return objects._replace(boxes=boxes)


def _frame(
    objects: Objects, aspect: float, rule: WindowRule, crops: bool, window: tuple[int, int] | None, turning: bool
) -> WindowLayout:
    unit = np.array([math.sqrt(aspect), 1 / math.sqrt(aspect)])  # the object, at an area of 1
    sides = np.hypot(*objects.sizes.T) / math.sqrt(2) if turning else np.sqrt(objects.sizes.prod(axis=1))
    context = np.full(2, rule.context + 0.1 * turning)
    if crops:
        room = np.median(objects.room / sides[:, None], axis=0).reshape(2, 2).min(axis=0)
        context = np.minimum(context, room - _INSET * np.minimum(unit, 1))
    extent = unit + 2 * context
    if window:
        side = math.sqrt(math.prod(np.array(window) / extent))
        size = np.clip(side * unit, np.array(window) / 8, np.array(window) * 2)
        return WindowLayout(window, (float(size[0]), float(size[1])), turning)
    wanted = rule.side * max(aspect, 1 / aspect) ** 0.2  # a slim object needs more, to keep some detail across
    side = min(wanted, max(np.quantile(sides, 0.1) * (0.85 if crops else 1.1), _SMALLEST_SIDE, rule.side / 2))
    width, height = (
        np.clip(np.rint(side * extent / rule.multiple) * rule.multiple, rule.least, 256).astype(int).tolist()
    )
    if crops:
        side = float(np.max(np.array([width, height]) / extent).clip(max=side * 1.1))
    size = np.clip(side * unit, np.array([width, height]) / 8, np.array([width, height]) * 2)
    return WindowLayout((width, height), (float(size[0]), float(size[1])), turning)


def _scale_range(scales: Array, crops: bool) -> tuple[float, float]:
    if crops:
        return max(0.8 * float(np.quantile(scales, 0.05)), _FINEST_SCALE / 2), 1e6
    slack = 1.25 + 1.5 / math.sqrt(len(scales))  # few boxes say little about the sizes to come
    low, high = np.quantile(scales, [0.01, 1]).tolist()
    return max(low / slack, min(low, _FINEST_SCALE), _FINEST_SCALE / 2), max(high * slack**2, _FINEST_SCALE)


def _overlap(objects: Objects) -> float:
    """Where labelled objects overlap, suppression must allow it."""
    bounds = np.flatnonzero(objects.samples[1:] != objects.samples[:-1]) + 1
    groups = [boxes[:1000] for boxes in np.split(objects.boxes, bounds) if len(boxes) > 1]
    closest = [np.sort(iou(boxes, boxes), axis=1)[:, -2] for boxes in groups]
    padded = np.concatenate([np.zeros(len(objects.boxes) - sum(map(len, closest))), *closest])
    return float(np.clip(np.quantile(padded, 0.97) + 0.1, 0.3, 0.55))
