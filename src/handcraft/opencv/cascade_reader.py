"""Reading OpenCV's cascade files, in the old and the new XML layout."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from handcraft.core.arguments import require
from handcraft.core.errors import HandcraftError
from handcraft.core.files import PathLike
from handcraft.detect.cascade.model import MAX_NODES, Cascade
from handcraft.io.xml import read_xml

MAX_CASCADE_BYTES = 64 << 20
PASS_SLACK = np.float32(1e-5)  # OpenCV lowers every stage's threshold by this


class _Feature(NamedTuple):
    rectangles: list[list[float]]  # three of x y w h weight
    tilted: bool


class _Node(NamedTuple):
    feature: _Feature
    test: list[float]  # a threshold, or the eight words of a set of codes
    children: list[int]  # 0 for a leaf
    leaves: list[float]


_Stage = tuple[float, list[list[_Node]]]


def read_cascade(path: PathLike) -> Cascade:
    try:
        root = read_xml(path, MAX_CASCADE_BYTES)
    except HandcraftError:
        _refuse_web_page(path)
        raise
    if root.tag != "opencv_storage":
        _refuse_web_page(path)
    try:
        require(root.tag == "opencv_storage" and len(root), "it is not an OpenCV cascade")
        return cascade_of(root[0])
    except HandcraftError as error:
        raise HandcraftError(f"{path}: {error}") from None


def cascade_of(model: Element) -> Cascade:
    """From the element below <opencv_storage>."""
    if model.find("size") is not None:
        return _assemble("haar", _numbers(model, "size", 2), list(_old_stages(model)))
    kind = (_child(model, "featureType").text or "").strip()
    require(kind in ("HAAR", "LBP"), f"its features are of type {kind}; only HAAR and LBP cascades can be run")
    window = _numbers(model, "width", 1) + _numbers(model, "height", 1)
    return _assemble(kind.lower(), window, list(_new_stages(model, kind == "LBP")))


def _refuse_web_page(path: PathLike) -> None:
    with suppress(OSError), Path(path).open("rb") as stream:
        if re.search(rb"<(!doctype\s+)?html[\s>]", stream.read(4096), re.IGNORECASE):
            raise HandcraftError(
                f"{path}: this is a web page (HTML), not a cascade. Download the file itself; on GitHub, press Raw"
            ) from None


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    if found is None:
        raise HandcraftError(f"<{parent.tag}> has no <{tag}>, which a cascade needs")
    return found


def _numbers(parent: Element, tag: str, count: int | None = None) -> list[float]:
    element = _child(parent, tag) if tag else parent
    try:
        values = list(map(float, " ".join(element.itertext()).split()))
    except ValueError as error:
        raise HandcraftError(f"<{element.tag}> should hold numbers: {error}") from None
    require(count in (None, len(values)), f"<{element.tag}> holds {len(values)} numbers, not {count}")
    return values


def _index(value: float, count: int, what: str) -> int:
    require(value.is_integer() and 0 <= value < count, f"{what} {value:g} is out of range: there are {count}")
    return int(value)


def _feature(element: Element, lbp: bool) -> _Feature:
    listed = (
        [[*_numbers(element, "rect", 4), 1]] if lbp else [_numbers(item, "", 5) for item in _child(element, "rects")]
    )
    require(1 <= len(listed) <= 3, f"a feature has {len(listed)} rectangles, not two or three")
    tilted = element.find("tilted") is not None and _numbers(element, "tilted", 1) != [0]
    return _Feature(listed + [[0.0] * 5] * (3 - len(listed)), tilted)


def _new_stages(model: Element, lbp: bool) -> Iterator[_Stage]:
    features = [_feature(element, lbp) for element in _child(model, "features")]
    length = 11 if lbp else 4
    stages = [
        (
            stage,
            [
                (_numbers(tree, "internalNodes"), _numbers(tree, "leafValues"))
                for tree in _child(stage, "weakClassifiers")
            ],
        )
        for stage in _child(model, "stages")
    ]
    stumps = all(len(numbers) == length for _, trees in stages for numbers, _ in trees)

    def nodes(numbers: list[float], leaves: list[float]) -> Iterator[_Node]:
        count, rest = divmod(len(numbers), length)
        require(not rest and len(leaves) == count + 1, "a tree's nodes and leaves do not match")
        for start in range(0, len(numbers), length):
            sides = [0.0, -1.0] if stumps else numbers[start : start + 2]
            yield _Node(
                features[_index(numbers[start + 2], len(features), "the feature index")],
                numbers[start + 3 : start + length],
                [_index(side, count, "the node") if side > 0 else 0 for side in sides],
                [0 if side > 0 else leaves[_index(-side, len(leaves), "the leaf")] for side in sides],
            )

    for stage, trees in stages:
        yield _numbers(stage, "stageThreshold", 1)[0], [list(nodes(*tree)) for tree in trees]


def _old_stages(model: Element) -> Iterator[_Stage]:
    def node(element: Element, count: int) -> _Node:
        children, leaves = [0, 0], [0.0, 0.0]
        for index, side in enumerate(("left", "right")):
            if element.find(f"{side}_val") is None:
                children[index] = _index(_numbers(element, f"{side}_node", 1)[0], count, "the node")
                require(children[index], "a tree leads back to its root")
            else:
                leaves[index] = _numbers(element, f"{side}_val", 1)[0]
        return _Node(_feature(_child(element, "feature"), False), _numbers(element, "threshold", 1), children, leaves)

    for stage in _child(model, "stages"):
        trees = [[node(element, len(tree)) for element in tree] for tree in _child(stage, "trees")]
        yield _numbers(stage, "stage_threshold", 1)[0], trees


def _parents_first(tree: list[_Node]) -> list[_Node]:
    if len(tree) < 2:
        return tree
    places = {0: 0}
    order = [0]
    for index in order:
        for child in filter(None, tree[index].children):
            require(child not in places, "a tree reaches one of its nodes twice")
            places[child] = len(order)
            order.append(child)
    return [tree[index]._replace(children=[places[child] for child in tree[index].children]) for index in order]


def _assemble(method: str, window: list[float], stages: list[_Stage]) -> Cascade:
    trees = [_parents_first(tree) for _, stage in stages for tree in stage]
    nodes = [node for tree in trees for node in tree]
    require(0 < len(nodes) <= MAX_NODES, f"it has {len(nodes):,} nodes; a cascade has 1 to {MAX_NODES:,}")
    rectangles = np.array([node.feature.rectangles for node in nodes])
    tests = np.array([node.test for node in nodes])
    lbp = method == "lbp"
    require(not lbp or (np.abs(tests) < 2**32).all(), "a set of LBP codes is out of range")
    size: Any = tuple(_index(side, 2**16, "the window's side") for side in window)
    with np.errstate(over="ignore"):
        rejection_thresholds = np.array([threshold for threshold, _ in stages], np.float32) - PASS_SLACK
    return Cascade(
        method,
        size,
        rectangles[..., :4],
        rectangles[..., 4],
        np.array([node.feature.tilted for node in nodes]),
        np.zeros(len(nodes)) if lbp else tests[:, 0],
        tests.astype(np.int64).astype("<u4").view(np.uint8) if lbp else np.zeros((len(nodes), 0)),
        np.array([node.children for node in nodes]),
        np.array([node.leaves for node in nodes]),
        np.cumsum([len(tree) for tree in trees]),
        np.cumsum([len(stage) for _, stage in stages]),
        rejection_thresholds,
    )
