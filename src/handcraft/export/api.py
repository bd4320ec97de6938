"""`export`: which files a model becomes, and what the user is told about them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from handcraft.core.arguments import one_of, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import EXPORT, sealed_text
from handcraft.core.files import PathLike, check_output, write_together
from handcraft.export.c_classifier import classifier_program
from handcraft.export.c_detector import detector_program
from handcraft.export.c_source import MARK, MAX_SIDE, read_source
from handcraft.export.opencv import opencv_xml
from handcraft.image.depth import describe_bits
from handcraft.models.base import Predictor
from handcraft.models.classifier import Classifier
from handcraft.models.load import as_model
from handcraft.models.window_detector import WindowDetector

_USUAL_SIZE = (320, 240)


class Exported(NamedTuple):
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    flash_bytes: int | None = None  # the tables, and an estimate of the code
    work_bytes: int | None = None  # the work buffer, without the image


def export(model: Predictor | PathLike, to: str, path: PathLike, size: tuple[int, int] | None = None) -> Exported:
    """Write a model for "opencv" as an XML file, or for "c" as a folder with model.h, model.c and main.c.

    `size` is the (width, height) of the images for which the C code's RAM is reported, by default 320×240.
    Only files of an earlier export are replaced.
    """
    one_of("to", to, ("opencv", "c"))
    if not isinstance(path, str | os.PathLike):
        raise HandcraftError(f"path must be a path, not {path!r}")
    loaded = as_model(model, Predictor)
    if not isinstance(loaded, WindowDetector | Classifier):
        raise HandcraftError(
            f"only sliding-window detectors and classifiers can be exported, not {loaded.noun} by {loaded.method}"
        )
    if to == "c":
        sides = whole_pair("size", _USUAL_SIZE if size is None else size, 1)
        exported = _to_c(loaded, Path(path), *(whole_number("a side of size", side, 1, MAX_SIDE) for side in sides))
    elif size is None:
        exported = _to_opencv(loaded, Path(path))
    else:
        raise HandcraftError("size is only for export to C")
    return exported._replace(notes=(*exported.notes, *_conditions(loaded)))


def _conditions(model: WindowDetector | Classifier) -> Iterator[str]:
    """What holds for the model in any form."""
    if isinstance(model.bits, tuple):
        yield f"The model was trained on {describe_bits(model.bits)}; scale those to 0..255 for the export"
    elif model.bits:
        yield f"The model was trained on {model.bits}-bit images; give the export their top 8 bits"
    if isinstance(model, WindowDetector) and (notice := model.training.get("notice")):
        yield str(notice)


def _to_opencv(model: WindowDetector | Classifier, path: Path) -> Exported:
    if not isinstance(model, WindowDetector):
        raise HandcraftError("OpenCV has no format for classifiers; use --to c")
    if model.method == "channels":
        raise HandcraftError(
            "OpenCV cannot run a channels detector; train with --method haar, --method lbp or --method hog, "
            "or use --to c"
        )
    check_output(path, EXPORT)
    texts, notes = {}, []
    for number, template in enumerate(model.templates, 1):  # OpenCV's files hold one window each
        target = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
        texts[target] = sealed_text(opencv_xml(template, model.threshold))
        (width, height), (across, down) = template.frame.window, template.frame.object
        notes.append(
            f"{target} finds {template.label}. OpenCV reports the {width}x{height} window; the object is "
            f"{across / width:.2f} times as wide and {down / height:.2f} times as high, about the same centre"
        )
    if (leftover := path.with_stem(f"{path.stem}-{len(texts) + 1}")).exists():
        notes.append(f"{leftover} is not part of this export, and was left as it is")
    write_together(texts, EXPORT)
    return Exported(tuple(texts), tuple(notes))


def _to_c(model: Any, folder: Path, width: int, height: int) -> Exported:
    detects = isinstance(model, WindowDetector)
    program = detector_program(model) if detects else classifier_program(model)
    if folder.exists() and not folder.is_dir():
        raise HandcraftError(f"{folder}: is a file; C is exported to a folder")
    header = jinja2.Template(read_source("model.h.j2"), trim_blocks=True, keep_trailing_newline=True).render(
        mark=MARK,
        kind="detector" if detects else "classifier",
        method="".join(c for c in model.method if c.isascii() and (c.isalnum() or c in "+, ")),
        colour=program.colour,
        label_count=len(model.labels),
        max_side=MAX_SIDE,
        work=program.work.macro(),
        threshold=float(model.threshold) if detects else None,
    )
    sources = {"model.h": header, "model.c": program.text(tuple(map(str, model.labels)))}
    texts = {folder / name: sealed_text(text, "/*", "*/") for name, text in sources.items()}
    flash, work = program.table_bytes + program.code_bytes, program.work.at(width, height)
    image = width * height * (3 if program.colour else 1)
    notes = [
        f"Flash: about {flash / 1024:.0f} kB ({program.table_bytes:,} bytes of tables, and the code)",
        f"RAM for {width}x{height}: {(work + image) / 1024:.0f} kB ({work:,} bytes of work buffer and {image:,} for "
        f"the {'RGB' if program.colour else 'grey'} image), and about 1 kB of stack",
        *program.notes,
    ]
    example, text = folder / "main.c", read_source("main.c")
    if not os.path.lexists(example):
        texts[example] = text.encode()
    elif not example.is_file() or example.read_bytes() != text.encode():
        notes.append(f"{example} is not the example, and was left as it is")
    write_together(texts, EXPORT)
    return Exported(tuple(texts), tuple(notes), flash, work)
