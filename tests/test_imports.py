"""Imports point one way, down the layers of docs/architecture.md, and running a model never imports training."""

import ast
import inspect
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import pytest

import handcraft

PACKAGE = Path(handcraft.__file__).parent
# From the top. A module belongs to the longest name that it starts with.
LAYERS = [
    "cli",
    "label",
    "batch",
    "compat",
    "export",
    "sklearn",
    "explanation",
    "report",
    "handcraft",  # the package itself, whose lazy names lead to any layer below
    "train",
    "evaluation",
    "tracking",
    "models",
    "search",
    "anomaly",
    "cluster",
    "opencv",
    "datasets",
    "anomaly",
    "detect",
    "encode",
    "learn",
    "features",
    "io",
    "image",
    "kernels",
    "core",
]
DEPTHS = {name: depth for depth, name in enumerate(LAYERS)}
MOST_FILES = 20


def layer_of(module):
    names = [name for name in DEPTHS if f"{module}.".startswith(f"{name}.")]
    assert names, f"{module} is in no layer: add it here and to docs/architecture.md"
    return max(names, key=len)


def imports(node, package):
    """Our modules that are imported anywhere under `node`."""
    for child in ast.iter_child_nodes(node):
        names = []
        if isinstance(child, ast.Import):
            names = [alias.name for alias in child.names]
        elif isinstance(child, ast.ImportFrom):
            parents = package[: len(package) + 1 - child.level] if child.level else ()
            source = ".".join(filter(None, [*parents, child.module]))
            names = [f"{source}.{alias.name}" if is_module(source, alias.name) else source for alias in child.names]
        yield from (name.removeprefix("handcraft.") for name in names if name.split(".")[0] == "handcraft")
        yield from imports(child, package)


def is_module(source, name):
    path = PACKAGE.parent.joinpath(*source.split("."), name)
    return path.is_dir() or path.with_suffix(".py").is_file()


def violations(module, source):
    below = DEPTHS[layer_of(module)]
    return {f"{module} imports {name}" for name in imported_by(module, source) if DEPTHS[layer_of(name)] < below}


def imported_by(module, source):
    return set(imports(ast.parse(source), ("handcraft", *module.split(".")[:-1])))


def sources():
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        yield ".".join(path.relative_to(PACKAGE).with_suffix("").parts), path.read_text("utf-8")


def test_imports_point_down():
    found = set().union(*(violations(*each) for each in sources()))
    assert not found, "\n".join(sorted(found))


def test_packages_make_no_circle():
    graph = defaultdict(set)
    for module, source in sources():
        own = module.split(".")[0]
        graph[own] |= {name.split(".")[0] for name in imported_by(module, source)} - {own}
    TopologicalSorter(graph).prepare()  # a circle is raised, with its members
    assert "core" in graph["models"]


def test_no_folder_is_crowded():
    files = Counter(path.parent for path in PACKAGE.rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert not {folder: count for folder, count in files.items() if count > MOST_FILES}


def public_functions():
    for name in handcraft.__all__:
        public = getattr(handcraft, name)
        members = inspect.getmembers(public) if inspect.isclass(public) else [("", public)]
        for member, function in members:
            function = function.fget if isinstance(function, property) else function
            ours = inspect.isroutine(function) and str(getattr(function, "__module__", "")).startswith("handcraft")
            if ours and (not member.startswith("_") or member in ("__call__", "__getitem__")):
                yield function


def test_no_public_function_is_typed_any():
    loose = {
        f"{function.__qualname__}: {name}"
        for function in public_functions()
        for name, annotation in inspect.get_annotations(function).items()
        if annotation in (Any, "Any", Any | None)
    }
    assert not loose


@pytest.mark.parametrize(
    "source",
    [
        "import handcraft.train.detector",
        "from handcraft import train",
        "from handcraft import train_detector",
        "from ..train import detector",
        "def detect():\n    from handcraft.report.draw import save_picture",
        "def _repr_html_():\n    from handcraft.report import notebook",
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
