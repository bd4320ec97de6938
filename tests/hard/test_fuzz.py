"""A short seeded run of each of the fuzzer's targets, and the kinds of fault that longer runs found."""

import io
import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import handcraft as hc
from handcraft.models.file import _checksum, _describe
from handcraft.models.migrations import FORMAT_VERSION, migrated


@pytest.fixture(autouse=True)
def _tools(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])


@pytest.mark.kernel
@pytest.mark.parametrize(
    "target", ["cascade", "model", "index", "image", "video", "labels", "results", "vec", "annotations"]
)
def test_a_short_run_finds_nothing(target, tmp_path):
    from tools.fuzz.runner import cases

    ran = list(islice(cases(target, 0, tmp_path, slow=np.inf), 150))
    assert [f"{case.folder}: {case.fault}" for case in ran if case.fault] == []
    assert 15 < sum(case.loaded for case in ran) < 140


def test_the_fuzzer_keeps_an_input_that_fails(tmp_path, monkeypatch):
    from tools.fuzz.runner import TARGETS, cases

    monkeypatch.setitem(TARGETS, "vec", TARGETS["vec"]._replace(use=lambda _: [][0]))
    case = next(cases("vec", 0, tmp_path))
    assert "IndexError" in case.fault
    assert (case.folder / "crops.vec").is_file()


@pytest.fixture
def forged(tmp_path, monkeypatch):
    """Loads a model with some fields of its first record of one kind replaced, under a valid checksum."""

    def records(tree):
        for value in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
            yield from records(value)
        if isinstance(tree, dict) and "record" in tree:
            yield tree

    def load(model, kind, **fields):
        arrays = {}
        tree = _describe(model, arrays)
        record = next(each for each in records(tree) if each["record"] == kind)
        with monkeypatch.context() as unchecked:
            unchecked.setattr("handcraft.models.file._check_array", lambda array: None)
            unchecked.setattr("math.isfinite", lambda number: True)
            record["fields"].update({name: _describe(value, arrays) for name, value in fields.items()})
        header = {"version": FORMAT_VERSION, "checksum": _checksum(json.dumps(tree), arrays), "model": json.dumps(tree)}
        safetensors.numpy.save_file(arrays, tmp_path / "forged.hcm", {"handcraft": json.dumps(header)})
        return hc.load(tmp_path / "forged.hcm")

    return load


@pytest.fixture
def detectors(tmp_path):
    from tools.fuzz.originals import detectors

    return detectors(tmp_path)


def holding(models, kind):
    return next(model for model in models if type(model.templates[0].scorer).__name__ == kind)


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        ("window-detector", {"training": {"data": 3}}, "damaged"),
        ("window-detector", {"training": {"rounds": [1, 2, 3]}}, "damaged"),
        ("window-detector", {"training": {"deep": nested(70)}}, "nested more than 64"),
        ("window-detector", {"training": {"mean": float("nan")}}, "NaN"),
        ("window-detector", {"image_hashes": np.zeros((2**40, 0))}, "shape is out of range"),
        ("template", {"label": "a" * 256}, "class name is too long"),
        ("template", {"scales": (0.001, 1)}, "out of range"),
        ("box-refiner", {"bias": np.zeros(4, np.float16)}, "float16"),
        ("box-refiner", {"bias": np.full(4, 3e38, np.float32)}, "out of range"),
        ("window-layout", {"window": (100_000, 100_000)}, "out of range"),
    ],
)
def test_forged_detectors_are_refused(forged, kind, fields, cause):
    with pytest.raises(hc.HandcraftError, match=rf"forged\.hcm.*{cause}"):
        forged(hc.load("face"), kind, **fields)


def test_forged_scorers_are_refused(forged, detectors):
    cascade, hog = holding(detectors, "Cascade"), holding(detectors, "HogTemplate")
    with pytest.raises(hc.HandcraftError, match="weight is out of range"):
        forged(cascade, "cascade", weights=cascade.templates[0].scorer.weights * 1e38)
    with pytest.raises(hc.HandcraftError, match="bias"):
        forged(hog, "hog-template", bias=[1.0], rejection_threshold=[1.0])
    with pytest.raises(hc.HandcraftError, match="4,096 blocks"):
        forged(hog, "hog-template", window=(256, 256), cell=2)


def test_settings_of_other_types_are_settled(forged):
    face, blank = hc.load("face"), np.zeros((40, 40), np.uint8)
    assert not len(forged(face, "template", scales=np.array([1.0, 2.0])).detect(blank))
    frame = face.templates[0].frame
    assert hash(type(frame)(frame.window, np.array(frame.object), {})) == hash(frame)


def test_a_scorer_that_accepts_everything_is_cut_short(forged, detectors, monkeypatch):
    monkeypatch.setattr("handcraft.detect.template.MAX_HITS", 3)
    model = forged(holding(detectors, "HogTemplate"), "hog-template", rejection_threshold=-1e6)
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    assert 0 < len(model.detect(noise, threshold=0)) <= 3
    assert detectors[1].detect(noise, threshold=0).scores.max() > 0.5
    monkeypatch.setattr("handcraft.models.opencv_detector.MAX_HITS", 3)
    assert detectors[1].detect(noise, threshold=0).scores.max() < 0.5  # which takes four neighbours


@pytest.fixture(scope="module")
def classifier():
    images = np.random.default_rng(0).integers(0, 256, (8, 32, 32), np.uint8)
    return hc.train_classifier(list(images), list("aabbaabb"), feature=hc.LBP())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"size": (4096, 4096)}, "enlarges"),
        ({"pixels": (2**24, 2**24)}, "enlarges"),
        ({"feature": hc.HOG(size=2**20)}, "enlarges"),
        ({"feature": hc.HOG(size=512, cell=1, block=64, bins=1024)}, "values, past"),
        ({"feature": hc.Haar((72, 72))}, "values, past"),
        ({"feature": hc.DenseSIFT(step=1), "size": (1024, 1024)}, "values, past"),
        ({"feature": hc.LBP(16, 2, "default", grid=30)}, "values, past"),
        ({"feature": hc.LBP(radius=(1000,) * 500)}, "more than 16"),
        ({"feature": hc.ColorHistogram("rgb", 1, (1, 2**20))}, "regions"),
    ],
)
def test_a_small_classifier_cannot_demand_much(forged, classifier, fields, cause):
    with pytest.raises(hc.HandcraftError, match=cause):
        forged(classifier, "part", **fields)


def test_a_classifier_has_few_parts_and_shallow_trees(forged, classifier):
    from handcraft.learn.scorers import Trees

    with pytest.raises(hc.HandcraftError, match="more than 16 features"):
        forged(classifier, "classifier", parts=classifier.parts * 17)
    chain = np.minimum(np.arange(3000) + 1, 2999).repeat(2).reshape(-1, 2)
    for roots, cause in (([0], "deep"), ([2999] * 3001, "more trees")):
        with pytest.raises(hc.HandcraftError, match=cause):
            Trees(1, roots, np.zeros(3000), np.zeros(3000), chain, np.zeros((3000, 2)))


@pytest.mark.filterwarnings("error")
def test_a_tiny_class_threshold_does_not_overflow(forged, classifier):
    model = forged(classifier, "classifier", class_thresholds=np.array([2, 1e-320]), familiar=None)
    assert model.predict(np.zeros((32, 32), np.uint8)) == "b"


def test_an_index_settles_or_refuses_its_sizes():
    images = list(np.random.default_rng(0).integers(0, 256, (3, 40, 40), np.uint8))
    index = hc.Index.build(images, "feature", feature=hc.HOG())

    def with_side(side):
        return replace(index, contents={"vectors": {**index.contents["vectors"], "side": side}})

    assert with_side(float(index.contents["vectors"]["side"])).search(images[1])[0] == index.search(images[1])[0]
    with pytest.raises(hc.HandcraftError, match="side must be a whole number"):
        with_side(True).search(images[1])


@pytest.mark.filterwarnings("error")
def test_huge_recalls_in_an_old_classifier_do_not_overflow():
    fields = {"validation": {"fields": {"recalls": [1e308, 1e308]}}, "counts": {"array": "counts"}}
    node = migrated({"record": "Classifier", "fields": fields}, {"counts": np.array([5, 5])}, 1)
    assert node["fields"]["validation"]["fields"]["accuracy"] == 1


def test_a_kernels_width_fits_float32():
    from handcraft.learn.scorers import KernelMachine, Linear

    with pytest.raises(hc.HandcraftError, match="width"):
        KernelMachine("intersection", 1e308, np.ones((1, 3)), Linear(np.ones((2, 1)), np.zeros(2)))


@pytest.mark.parametrize("field", [{"frame": 1.5}, {"frame": "1"}, {"image": 3}, {"error": []}])
def test_lines_with_fields_of_other_types_are_not_our_results(field):
    from handcraft.batch.journal import RESULT_LINES, json_line

    record = {"image": "a.mp4", "frame": 1, "detections": []}
    assert RESULT_LINES.recognises(io.BytesIO(json_line(record)))
    assert not RESULT_LINES.recognises(io.BytesIO(json_line(record | field)))
