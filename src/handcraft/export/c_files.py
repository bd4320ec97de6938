"""The files of a C export, and of an Arduino library."""

import re
from collections.abc import Iterator

import jinja2

from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import sealed_text
from handcraft.export.c_source import MARK, MAX_SIDE, CProgram, read_source, string_list
from handcraft.models.base import Predictor

USUAL_NAME = "model"
# What belongs to one model. The types, formats and errors keep their names, so that all models take the same images.
_OWN_MACROS = re.compile(r"MODEL(?=_(H|IS_DETECTOR|FINDS_ANOMALIES|TURNS|USES_COLOUR|LABEL_COUNT|WORK_SIZE|THRESHOLD)\b)")
_OWN_NAMES = re.compile(r"\bmodel(?=(_labels|_detect|_classify|_inspect|\.h|\.c)\b)")
_TAKEN = "main ctype features float limits math memory stddef stdint stdio stdlib string strings time arduino".split()  # noqa: SIM905


def checked_name(name: object) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name)):
        raise HandcraftError(f"name must be small letters, digits and _, starting with a letter, not {name!r}")
    if name in _TAKEN:
        raise HandcraftError(f"name {name!r} would clash with a file of C's own; choose another")
    return name


def c_files(model: Predictor, program: CProgram, name: str) -> dict[str, bytes]:
    """The header and the source, by their names."""
    method = "".join(c for c in model.method if c.isascii() and (c.isalnum() or c in "+, "))
    header = _render(
        "model.h.j2",
        title=f"{model.noun} by {method}",
        kind=program.kind,
        colour=program.colour,
        turns=program.turns,
        label_count=len(model.labels),
        max_side=MAX_SIDE,
        work=program.work.macro(),
        threshold=float(program.threshold),
    )
    before, after = _renamed(_render("model.c.j2", body=program.body()), name).split("LABELS\n", 1)
    source = before + string_list([str(label) for label in model.labels]) + "\n" + after  # labels are never renamed
    return {f"{name}.h": sealed_text(_renamed(header, name), "/*", "*/"), f"{name}.c": sealed_text(source, "/*", "*/")}


def example(name: str) -> bytes:
    return _renamed(read_source("templates/main.c"), name).encode()


def arduino_files(model: Predictor, program: CProgram, name: str, size: tuple[int, int]) -> Iterator[tuple[str, bytes]]:
    """The library's own files. Its example is the user's to change, like main.c: see `sketch`."""
    yield "library.properties", sealed_text(_render("library.properties.j2", name=name, noun=model.noun), "#", "")
    for file, content in c_files(model, program, name).items():
        yield f"src/{file}", content


def _render(template: str, **facts: object) -> str:
    text = read_source(f"templates/{template}")
    return jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True).render(mark=MARK, **facts)


def _renamed(text: str, name: str) -> str:
    return _OWN_NAMES.sub(name, _OWN_MACROS.sub(name.upper(), text))
