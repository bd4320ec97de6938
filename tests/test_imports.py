"""Imports point one way, down the layers of docs/architecture.md, and running a model never imports training."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import handcraft

PACKAGE = Path(handcraft.__file__).parent
# From the top. A module belongs to the longest name that it starts with. Names on one line may import each other.
LAYERS = [
    "cli",
    "batch",
    "compat export sklearn",
    "explanation report",
    "handcraft",  # the package itself, whose lazy names lead to any layer below
    "train",
    "evaluation",
    "tracking",
    "models",
    "search",
    "cluster",
    "opencv",
    "datasets",
    "io.frames",
    "detect",
    "encode",
    "learn",
    "features",
    "image.integral",  # like a feature, it takes paths as well as arrays
    "io",
    "image",
    "kernels",
    "core",
]
DEPTHS = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
# Results show themselves in a notebook, or as a page, by importing `report` only when they are asked to.
DISPLAY_HOOKS = {"_repr_html_", "save_report"}
LAZY_BY_NAME = {("features.registry", "handcraft")}


def layer_of(module):
    names = [name for name in DEPTHS if f"{module}.".startswith(f"{name}.")]
    assert names, f"{module} is in no layer: add it here and to docs/architecture.md"
    return max(names, key=len)


def imports(node, package, function=""):
    """Our modules that are imported anywhere under `node`, each with the function that does it."""
    for child in ast.iter_child_nodes(node):
        names = []
        if isinstance(child, ast.Import):
            names = [alias.name for alias in child.names]
        elif isinstance(child, ast.ImportFrom):
            parents = package[: len(package) + 1 - child.level] if child.level else ()
            source = ".".join(filter(None, [*parents, child.module]))
            names = [f"{source}.{alias.name}" if is_module(source, alias.name) else source for alias in child.names]
        yield from ((name.removeprefix("handcraft."), function) for name in names if name.split(".")[0] == "handcraft")
        yield from imports(child, package, child.name if isinstance(child, ast.FunctionDef) else function)


def is_module(source, name):
    path = PACKAGE.parent.joinpath(*source.split("."), name)
    return path.is_dir() or path.with_suffix(".py").is_file()


def violations(module, source):
    own, found = layer_of(module), set()
    for imported, function in imports(ast.parse(source), ("handcraft", *module.split(".")[:-1])):
        other = layer_of(imported)
        displays = other == "report" and function in DISPLAY_HOOKS
        if not (DEPTHS[other] >= DEPTHS[own] or displays or (module, other) in LAZY_BY_NAME):
            found.add(f"{module} imports {imported}")
    return found


def test_imports_point_down():
    found = set()
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        found |= violations(".".join(path.relative_to(PACKAGE).with_suffix("").parts), path.read_text("utf-8"))
    assert not found, "\n".join(sorted(found))


@pytest.mark.parametrize(
    "source",
    [
        "import handcraft.train.detector",
        "from handcraft import train",
        "from handcraft import train_detector",
        "from ..train import detector",
        "def detect():\n    from handcraft.report.draw import save_picture",
        "def _repr_html_():\n    from handcraft.train import detector",
    ],
)
def test_every_way_of_importing_upwards_is_seen(source):
    assert violations("models.detector", source)


def test_running_a_model_imports_no_training():
    script = (
        "import sys, numpy, handcraft, handcraft.compat.opencv, handcraft.models.classifier, handcraft.models.index\n"
        "handcraft.load('face').detect(numpy.zeros((64, 64), numpy.uint8))\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "handcraft.models.detector" in loaded
    assert not {"handcraft.train", "sklearn", "matplotlib", "cv2", "skimage"} & set(loaded)
