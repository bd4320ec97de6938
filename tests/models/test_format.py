"""The file format stands apart from the classes. Run this file to pin the tags and fields that are new."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import handcraft as hc
from handcraft.core.registry import FEATURES, OPERATIONS, TAGS, path_of
from handcraft.models.file import read_record, stored_fields, write_record
from handcraft.models.migrations import migrated

PINNED = Path(__file__).with_name("stored_fields.json")
OLD = Path(__file__).with_name("format-1")
EXPECTED = json.loads((OLD / "expected.json").read_text("utf-8"))


def classes():
    return {tag: resolve_name(path) for path, tag in TAGS.items() if path.startswith("handcraft.")}


def test_the_registry_names_things_that_exist():
    assert len(set(TAGS.values())) == len(TAGS)
    for path, operations in OPERATIONS.items():
        assert path_of(resolve_name(path)) == path
        assert all(callable(resolve_name(function)) for function in operations.values())


def test_no_tag_or_stored_field_is_lost_and_new_fields_have_defaults():
    known = classes()
    for tag, pinned in json.loads(PINNED.read_text("utf-8")).items():
        stored = stored_fields(known[tag])
        assert set(pinned) <= stored.keys(), f"{tag}: keep the name with stored_as, or add a migration"
        for field in dataclasses.fields(known[tag]):
            if field.init and field.default is field.default_factory is dataclasses.MISSING:
                assert field.name in map(stored.get, pinned), f"files without {tag}'s {field.name} would not load"


def numbers(model):
    scene = OLD / "scene.png"
    if isinstance(model, hc.Detector):
        found = model.detect(scene, threshold=0)[:2]
        return [*found.boxes.ravel() / 100, *found.scores]
    return model.probabilities(scene) if isinstance(model, hc.Classifier) else np.ravel(model.search(scene, 4))


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_gives_its_results_also_when_saved_again(name, tmp_path):
    old = hc.load(OLD / name)
    old.save(tmp_path / name)
    for model in old, hc.load(tmp_path / name):
        np.testing.assert_allclose(numbers(model), EXPECTED[name]["numbers"], atol=0.005)
        assert model.describe() == old.describe()


def test_format_1s_tables_of_text_become_numbers():
    model = hc.load(OLD / "detector-haar.hcm")
    assert [type(cell) for cell in model.training.rounds[0].rows[0]] == [int, int, float, float, float, float]
    assert model.training["validation"]["average_precision"] == model.training.validation["average_precision"] > 0
    assert model.describe()[-1] == EXPECTED["detector-haar.hcm"]["lines"][-1]


def test_a_field_may_be_renamed_or_added(tmp_path):
    def define(*fields):
        kind = dataclasses.make_dataclass("Changing", fields, bases=(hc.Feature,), frozen=True)
        kind.__abstractmethods__ = frozenset()
        return hc.register_feature("changing")(kind)

    write_record(define(("old", int, 1))(5), path := tmp_path / "a.hcm")
    later = define(("new", int, dataclasses.field(default=1, metadata={"stored_as": "old"})), ("more", int, 2))
    assert read_record(path) == later(5, 2)
    define(("other", int, 1))
    with pytest.raises(hc.HandcraftError, match="its changing has a 'old'"):
        read_record(path)


@dataclasses.dataclass(frozen=True)
class Brightness(hc.Feature):
    def describe(self, pixels):
        return [pixels.mean(), pixels.std()]


def test_a_users_feature_is_loaded_only_where_it_is_registered(tmp_path):
    images = [np.random.default_rng(seed).integers(0, 100 + seed % 2 * 150, (32, 32), np.uint8) for seed in range(20)]
    model, path = hc.train_classifier(images, ["dark", "light"] * 10, feature=Brightness()), tmp_path / "a.hcm"
    with pytest.raises(hc.HandcraftError, match="register_feature"):
        model.save(path)
    hc.register_feature("brightness")(Brightness)
    model.save(path)
    assert hc.load(path).predict(images[:2]) == ["dark", "light"]
    script = "import handcraft, sys; handcraft.load(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "'brightness'" in done.stderr and "import the module that registers it" in done.stderr


@pytest.mark.parametrize(
    ("name", "kind"), [("hog", Brightness), ("My Feature", Brightness), ("mine", dict), ("mine", hc.HOG)]
)
def test_bad_registrations(name, kind):
    with pytest.raises(hc.HandcraftError):
        hc.register_feature(name)(kind)


@pytest.mark.parametrize("vector", [[np.nan], [[1, 2], [3, 4]], [], None])
def test_a_feature_that_gives_no_vector_is_named(vector):
    class Broken(hc.Feature):
        def describe(self, pixels):
            return vector

    with pytest.raises(hc.HandcraftError, match="Broken"):
        hc.Index.build([np.zeros((32, 32), np.uint8)], feature=Broken())


@pytest.mark.parametrize("setting", [len, {1, 2}, float("inf"), {1: 2}, np.array(["a"]), np.zeros(2, np.float16)])
def test_a_setting_that_would_not_load_is_not_saved(setting, tmp_path):
    kind = dataclasses.make_dataclass("Odd", [("setting", object)], bases=(Brightness,), frozen=True)
    with pytest.raises(hc.HandcraftError, match="cannot save"):
        write_record(hc.register_feature("odd")(kind)(setting), tmp_path / "a.hcm")


def test_a_feature_that_follows_the_pixels_indexes_grey_and_colour_images():
    class Thumbnail(hc.Feature):
        common_side = 8

        def describe(self, pixels):
            return pixels.ravel()

    random = np.random.default_rng(0)
    images = [random.integers(0, 256, shape, np.uint8) for shape in ((30, 40), (20, 20, 3), (16, 24))]
    assert hc.Index.build(images, feature=Thumbnail()).search(images[2] // 2 + 64)[0].image == 2


@pytest.fixture(autouse=True)
def own_registry():
    before = dict(TAGS), dict(FEATURES)
    yield
    for table, entries in zip((TAGS, FEATURES), before, strict=True):
        table.clear()
        table.update(entries)


if __name__ == "__main__":
    lines = (f"  {json.dumps(tag)}: {json.dumps(list(stored_fields(kind)))}" for tag, kind in sorted(classes().items()))
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


@pytest.mark.parametrize(("counts", "recalls"), [(np.zeros((2**40, 0)), []), (np.array([2**40]), ["text"])])
def test_a_damaged_classifier_of_format_1_cannot_ask_for_endless_memory(counts, recalls):
    fields = {"counts": {"array": "0"}, "validation": {"fields": {"recalls": recalls}}}
    with pytest.raises((ValueError, ArithmeticError)):  # which loading reports as damage
        migrated({"record": "Classifier", "fields": fields}, {"0": counts}, 1)
