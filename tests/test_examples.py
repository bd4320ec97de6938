"""Every script in examples/ runs, draws its picture, and gives the published results."""

import ast
import re
import runpy
from pathlib import Path

import matplotlib
import pytest

import handcraft as hc

EXAMPLES = Path(__file__).parents[1] / "examples"
SCRIPTS = sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"common", "shapes"})
LINE = re.compile(r"(.+?) +ours (\S+) +published (\S+)")


def to_the_digits(results):
    for name, (ours, published) in results.items():
        digits = len(published.partition(".")[2])
        same = float(ours) == float(published) if "e" in published else f"{float(ours):.{digits}f}" == published
        assert same, name


def near_or_better(results):
    for name, (ours, published) in results.items():
        assert published == "none" or float(ours) >= float(published) - 0.03, name


def invariance(results):
    assert float(results.pop("uniform: accuracy")[0]) == pytest.approx(0.5, abs=0.1)  # two deviations of 100 guesses
    near_or_better(results)


def adaboost(results):
    """Two stumps fall short of the published 0.90, whose photos are not named: the share depends on the photo."""
    hardest, easiest = (float(results[f"stump 2: crops that fail both, {x} photo"][0]) for x in ("hardest", "easiest"))
    assert hardest + 0.03 < 0.90 < easiest - 0.03
    assert float(results.pop("stump 2: non-faces rejected, mean of those")[0]) == pytest.approx(0.845, abs=0.03)
    near_or_better(results)
    assert results["features in 25×25"][0] == "190736"
    assert float(results["stump 1: non-faces rejected"][0]) == 0
    assert float(results["stump 50: faces kept"][0]) >= 0.9


def mining(results):
    """The published scene is not to be had, so counts are compared as shares, within 0.03."""
    ours = {name: float(value) for name, (value, _) in results.items()}
    left = ours["after mining: false positives"]
    assert left / ours["before mining: false positives"] <= 8 / 38 + 0.03
    assert ours["after mining: of those, on a triangle"] > left / 2
    assert min(ours["before mining: triangles found"], ours["after mining: triangles found"]) >= 5 - 5 * 0.03
    slopes = [int(value) - int(drawn) for name, (value, drawn) in results.items() if "slope" in name]
    assert len(slopes) == 3 and max(map(abs, slopes)) <= 10  # half a bin


def triangles(results):
    assert float(results["triangles found, mean of 20 scenes"][0]) == 5
    assert float(results["false positives, mean of 20 scenes"][0]) == 0


CHECKS = {
    "adaboost": adaboost,
    "bag_of_words": near_or_better,
    "hard_negatives": mining,
    "lbp_textures": near_or_better,
    "price_of_invariance": invariance,
    "triangle_detector": triangles,
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_an_example_gives_the_published_results(script, tmp_path, monkeypatch, capsys):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
    results = {name: pair for name, *pair in LINE.findall(capsys.readouterr().out)}
    assert len(results) >= 2
    CHECKS.get(script, to_the_digits)(results)
    assert hc.read_image(f"{script}.png").std() > 10


def test_the_examples_use_only_public_names():
    for path in EXAMPLES.glob("*.py"):
        source = path.read_text("utf-8")
        imports = [
            ast.unparse(node) for node in ast.parse(source).body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert {line for line in imports if "handcraft" in line} <= {"import handcraft as hc"}
        assert set(re.findall(r"\bhc\.(\w+)", source)) <= set(hc.__all__)
