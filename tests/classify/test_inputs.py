"""Folders, tables, bad input and the commands."""

import json

import pytest
from boards import boards, save_in_folders
from support import run

import handcraft as hc
from handcraft.datasets.labelled import read_labelled


@pytest.fixture
def folder(tmp_path):
    return save_in_folders(tmp_path / "set" / "train", *boards({"good": 6, "knot": 6}, side=64))


@pytest.mark.parametrize("form", ["image,label\n{0},{1}\n", "Boards\n\nClass;File name\r\n{1}; {0}\r\n", "{0}\t{1}\n"])
def test_tables(folder, form):
    (folder / "labels.csv").write_text(form.format("good/board0_0.png", "fine"), "utf-8-sig")
    (example,) = read_labelled(folder / "labels.csv").samples
    assert (example.image, example.label) == (folder / "good" / "board0_0.png", "fine")


@pytest.mark.parametrize(("header", "message"), [("image,label", "line 3"), ("image,group", "called label")])
def test_doubtful_tables_are_refused(folder, header, message):
    (folder / "labels.csv").write_text(f"{header}\nboard0_0.png,a\nboard0_0.png,b\n")
    with pytest.raises(hc.HandcraftError, match=message):
        hc.train_classifier(folder / "labels.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "cnn"}, "method must be auto"),
        ({"classifier": "tree"}, "classifier must be one of"),
        ({"method": "vlad", "classifier": "intersection"}, "for histograms"),
        ({"region": (50, 0, 20, 20)}, "does not fit"),
        ({"region": (0, 0, 5)}, "region must be"),
        ({"recall": {"crack": 0.9}}, "good, knot"),
        ({"recall": {"knot": 99}}, "from 0.01 to 1"),
        ({"groups": "("}, "regular expression"),
        ({"groups": "plank"}, "matches no file name"),
        ({"groups": "board"}, "of one group"),
    ],
)
def test_bad_options(folder, options, message):
    with pytest.raises(hc.HandcraftError, match=message):
        hc.train_classifier(folder, **options)


@pytest.mark.parametrize(
    ("counts", "message"),
    [({}, "no labelled images"), ({"good": 3}, "only one class"), ({"good": 3, "knot": 1}, "only one of knot")],
)
def test_too_little_data(tmp_path, counts, message):
    with pytest.raises(hc.HandcraftError, match=message):
        hc.train_classifier(save_in_folders(tmp_path, *boards(counts, side=32)))


def test_train_classify_and_evaluate(folder, tmp_path):
    save_in_folders(folder.parent / "test", *boards({"good": 2, "knot": 2}, seed=1, side=64))
    broken, model = folder / "good" / "broken.png", tmp_path / "boards.hcm"
    broken.touch()
    done = run("train", "classifier", folder.parent, "-o", model, "--method", "spots", "--groups", r"board\d+")
    assert done.returncode == 0
    assert all(text in done.stderr for text in ("12 images", "6 sources", "broken.png", "changed light"))

    done = run("classify", model, folder / "knot" / "board3_6.png", broken, "--json")
    first, second = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, first["label"], set(second)) == (1, "knot", {"image", "error"})

    assert "on 4 images of the test split" in run("evaluate", model, folder.parent).stdout
    with pytest.warns(hc.HandcraftWarning) as caught:
        result = hc.evaluate(model, folder)
    assert any("trained on" in str(warning.message) for warning in caught)
    assert json.loads(json.dumps(result.summary()))["confusion"] == [[6, 0], [0, 6]]
    assert len(result.robustness) == 7


def test_a_model_holds_no_paths(folder, tmp_path):
    (next(path for path in folder.iterdir() if path.is_dir()) / "cut.png").write_bytes(b"not an image")
    with pytest.warns(hc.HandcraftWarning, match="cut.png"):
        model = hc.train_classifier(folder, method="lbp")
    assert model.trained_on == folder.name
    assert "Unreadable images, left out (1)" in model.notes
    model.save(tmp_path / "model.hcm")
    assert tmp_path.name.encode() not in (tmp_path / "model.hcm").read_bytes()


def test_empty_groups_are_not_one_group():
    images, labels = boards({"good": 4, "crack": 4})
    with pytest.warns(hc.HandcraftWarning, match=r"in no group.*\(6\)"):
        hc.train_classifier(images, labels, method="lbp", groups=["a", None, None, None, "b", *[float("nan")] * 3])


def test_pca_of_a_feature_that_follows_the_images_size():
    images, labels = boards({"good": 5, "knot": 5}, side=48)
    model = hc.train_classifier(images, labels, feature=hc.PCA(hc.HOG(), 4))
    assert model.classify(images[0]).label == model.classify(images[0].repeat(2, 0).repeat(2, 1)).label


@pytest.mark.parametrize("train", [hc.train_classifier, hc.train_detector])
def test_progress_must_be_a_progress(folder, train):
    with pytest.raises(hc.HandcraftError, match=r"hc\.Progress"):
        train(folder, progress=True)
