"""The files of a C export, and of an Arduino library."""

import re

import jinja2

from handcraft.core.arguments import one_of
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import sealed_text
from handcraft.export.c_source import MARK, MAX_SIDE, CProgram, read_source, string_list
from handcraft.models.base import Predictor

USUAL_NAME = "model"
# What belongs to one model. The types, formats and errors keep their names, so that all models take the same images.
_OWN_MACROS = re.compile(
    r"MODEL(?=_(H|IS_DETECTOR|FINDS_ANOMALIES|TURNS|USES_COLOUR|LABEL_COUNT|WORK_SIZE|THRESHOLD)\b)"
)
_OWN_NAMES = re.compile(r"\bmodel(?=(_labels|_detect|_classify|_inspect|\.h|\.c)\b)")
_TAKEN = "main ctype features float limits math memory stddef stdint stdio stdlib string strings time arduino".split()  # noqa: SIM905
_CAMERA_FRAMES = {
    (96, 96): "96X96",
    (160, 120): "QQVGA",
    (176, 144): "QCIF",
    (240, 240): "240X240",
    (320, 240): "QVGA",
    (640, 480): "VGA",
}
_CAMERA_FORMATS = {  # the driver's name, and ours
    "grey": ("PIXFORMAT_GRAYSCALE", "MODEL_GREY"),
    "rgb565": ("PIXFORMAT_RGB565", "MODEL_RGB565_BIG_ENDIAN"),
    "yuyv": ("PIXFORMAT_YUV422", "MODEL_YUYV"),
}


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


def example_files(name: str) -> dict[str, bytes]:
    """What comes with C. It is the user's to change."""
    return {"main.c": _renamed(read_source("templates/main.c"), name).encode()}


def arduino_files(model: Predictor, kind: str, name: str, size: tuple[int, int], pixels: str) -> dict[str, bytes]:
    """What makes the C an Arduino library, likewise."""
    if size not in _CAMERA_FRAMES:
        sizes = ", ".join(f"{width}x{height}" for width, height in _CAMERA_FRAMES)
        raise HandcraftError(f"an ESP32's camera has no frames of {size[0]}x{size[1]}; choose a size from {sizes}")
    one_of("pixels", pixels, tuple(_CAMERA_FORMATS))
    facts = {"kind": kind, "size": size, "frame": _CAMERA_FRAMES[size], "pixels": _CAMERA_FORMATS[pixels]}
    return {
        "library.properties": _render("library.properties.j2", name=name, noun=model.noun).encode(),
        "examples/esp32_camera/esp32_camera.ino": _renamed(_render("esp32_camera.ino.j2", **facts), name).encode(),
    }


def _render(template: str, **facts: object) -> str:
    text = read_source(f"templates/{template}")
    return jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True).render(mark=MARK, **facts)


def _renamed(text: str, name: str) -> str:
    return _OWN_NAMES.sub(name, _OWN_MACROS.sub(name.upper(), text))
