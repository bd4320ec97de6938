"""`export`: which files a model becomes, and what the user is told about them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from handcraft.core.arguments import one_of
from handcraft.core.errors import HandcraftError
from handcraft.core.file_kinds import EXPORT, sealed_text
from handcraft.core.files import PathLike, check_output, write_together
from handcraft.export.budget import Budget, Fitted, fit, make_budget
from handcraft.export.c_files import USUAL_NAME, arduino_files, c_files, checked_name, example_files
from handcraft.export.opencv import opencv_xml
from handcraft.image.depth import describe_bits
from handcraft.models.base import Predictor
from handcraft.models.detector import Detector
from handcraft.models.load import as_model
from handcraft.models.window_detector import WindowDetector

_USUAL_SIZES = {"c": (320, 240), "arduino": (160, 120)}


class Exported(NamedTuple):
    """What `export` wrote. The figures are for C, on a Cortex-M4."""

    files: tuple[Path, ...]
    notes: tuple[str, ...]
    flash_bytes: int | None = None  # the tables, and an estimate of the code
    work_bytes: int | None = None  # the work buffer, without the image
    instructions: int | None = None  # expected for a usual frame
    model: Predictor | None = None  # as it was exported: shortened, if a budget needed that


def export(
    model: Predictor | PathLike,
    to: str,
    path: PathLike,
    size: tuple[int, int] | None = None,
    *,
    flash: int | str | None = None,
    ram: int | str | None = None,
    instructions: int | str | None = None,
    pixels: str | None = None,
    data: PathLike | None = None,
    name: str | None = None,
) -> Exported:
    """Write a model for OpenCV, as C, or as an Arduino library. Only files of an earlier export are replaced.

    Args:
        model: a model, its file, or a bundled name.
        to: "opencv" for an XML file; "c" for a folder with model.h, model.c and main.c; "arduino" for a library.
        path: that file or folder.
        size: (width, height) of the frames that the figures and budgets are for. The C takes any size.
        flash: the bytes that the model may take, as a number or like "256k". It is shortened to fit.
        ram: likewise, for the frame, the work buffer and the stack.
        instructions: likewise, for a frame, like "20M".
        pixels: the camera's format, by which a frame's RAM is counted: grey, rgb, rgb565 or yuyv.
        data: labelled images, on which the accuracy that is left is measured.
        name: in place of "model" in the names of the files, functions and macros, so that several link together.

    Example:
        ```python
        done = export("face", "c", "face/", (160, 120), flash="128k", ram="96k")
        done.flash_bytes, done.instructions
        ```
    """
    one_of("to", to, ("opencv", "c", "arduino"))
    if not isinstance(path, str | os.PathLike):
        raise HandcraftError(f"path must be a path, not {path!r}")
    loaded = as_model(model, Predictor)
    if to == "opencv":
        options = {"size": size, "flash": flash, "ram": ram, "instructions": instructions, "pixels": pixels}
        if given := [option for option, value in (options | {"data": data, "name": name}).items() if value is not None]:
            raise HandcraftError(f"{given[0]} is only for export to C")
        exported = _to_opencv(loaded, Path(path))
    else:
        budget = make_budget(_USUAL_SIZES[to] if size is None else size, pixels, flash, ram, instructions, to)
        exported = _to_c(loaded, Path(path), budget, data, checked_name(USUAL_NAME if name is None else name), to)
    return exported._replace(notes=(*exported.notes, *_conditions(loaded)))


def _conditions(model: Predictor) -> Iterator[str]:
    """What holds for the model in any form."""
    if isinstance(model.bits, tuple):
        yield f"The model was trained on {describe_bits(model.bits)}; scale those to 0..255 for the export"
    elif model.bits:
        yield f"The model was trained on {model.bits}-bit images; give the export their top 8 bits"
    if isinstance(model, Detector) and (notice := model.training.get("notice")):
        yield str(notice)


def _to_opencv(model: Predictor, path: Path) -> Exported:
    if model.method == "channels":
        raise HandcraftError(
            "OpenCV cannot run a channels detector; train with --method haar, --method lbp or --method hog, "
            "or use --to c"
        )
    if not isinstance(model, WindowDetector):
        raise HandcraftError(f"OpenCV has no format for {model.noun} by {model.method}; use --to c")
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


def _to_c(model: Predictor, folder: Path, budget: Budget, data: PathLike | None, name: str, to: str) -> Exported:
    if folder.exists() and not folder.is_dir():
        raise HandcraftError(f"{folder}: is a file; C is exported to a folder")
    fitted = fit(model, budget)
    program, notes = fitted.program, [*fitted.describe()]
    sources = folder / "src" if to == "arduino" else folder
    examples = (
        arduino_files(model, program.kind, name, budget.size, fitted.format) if to == "arduino" else example_files(name)
    )
    if data is not None:
        notes += _accuracy(model, fitted, data)
    texts = {sources / file: text for file, text in c_files(fitted.model, program, name).items()}
    for file, text in examples.items():
        if not os.path.lexists(example := folder / file):
            texts[example] = text
        elif not example.is_file() or example.read_bytes() != text:
            notes.append(f"{example} is not the example, and was left as it is")
    write_together(texts, EXPORT)
    work = program.work.at(*budget.size)
    return Exported(tuple(texts), tuple(notes), program.flash_bytes, work, fitted.instructions, fitted.model)


def _accuracy(model: Predictor, fitted: Fitted, data: PathLike) -> Iterator[str]:
    from handcraft.evaluation.evaluate import evaluate

    yield f"As exported: {evaluate(fitted.model, data).headline()}"
    if fitted.model is not model:
        yield f"Before it was shortened: {evaluate(model, data).headline()}"
