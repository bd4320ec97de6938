"""Fitting a model's C into a device's flash, RAM and time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handcraft.core.arguments import one_of, whole_number, whole_pair
from handcraft.core.errors import HandcraftError
from handcraft.core.registry import dispatch, find_operation
from handcraft.export.c_source import MAX_SIDE, CProgram, Target
from handcraft.models.base import Predictor
from handcraft.models.detector import Detector

_PIXEL_BYTES = {"grey": 1, "rgb": 3, "rgb565": 2, "yuyv": 2}
_STACK_BYTES = 4096  # with room for 32 detections
_STRIPS = 128, 96, 80, 64, 48, 32, 16  # narrower ones are slower, but give the same results
_SMALL_FRAME, _SMALL_RAM = (160, 120), (84 << 10, 122 << 10)  # for grey and for colour: 96 and 128 kB, less some


class Budget(NamedTuple):
    size: tuple[int, int]
    formats: tuple[str, str]  # of a frame, for a grey model and for a colour one
    flash: int | None
    ram: int | None
    instructions: int | None


class Fitted(NamedTuple):
    budget: Budget
    model: Predictor
    program: CProgram
    changes: tuple[str, ...] = ()

    @property
    def format(self) -> str:
        return self.budget.formats[self.program.colour]

    @property
    def frame_bytes(self) -> int:
        return self.budget.size[0] * self.budget.size[1] * _PIXEL_BYTES[self.format]

    @property
    def ram_bytes(self) -> int:
        return self.frame_bytes + self.program.work.at(*self.budget.size) + _STACK_BYTES

    @property
    def objects(self) -> int:
        """In a usual frame: as many as in a training photo."""
        record = self.model.training if isinstance(self.model, Detector) else None
        return max(round(record.objects / record.images), 1) if record and record.objects and record.images else 1

    @property
    def instructions(self) -> int:
        return round(self.program.instructions + self.objects * self.program.object_instructions)

    def describe(self) -> Iterator[str]:
        program, size = self.program, "x".join(map(str, self.budget.size))
        yield f"Flash: about {_kilobytes(program.flash_bytes)} ({program.table_bytes:,} bytes of tables, and the code)"
        yield (
            f"RAM for {size}: {_kilobytes(self.ram_bytes)} ({program.work.at(*self.budget.size):,} bytes of work "
            f"buffer, {self.frame_bytes:,} for the {self.format} image, "
            f"and {_STACK_BYTES:,} for the stack and the results)"
        )
        more = (
            f", with {self.objects} object{'s' * (self.objects > 1)} at {program.object_instructions / 1e6:.1f} million"
        )
        yield (
            f"Instructions for {size}: about {self.instructions / 1e6:.1f} million on a Cortex-M4 with -O2"
            + more * (program.object_instructions > 0)
        )
        yield from (f"Shortened: {change}" for change in self.changes)
        yield from program.notes


def make_budget(size: object, pixels: object, flash: object, ram: object, instructions: object, to: str) -> Budget:
    """`export`'s options, checked."""
    width, height = (whole_number("a side of size", side, 1, MAX_SIDE) for side in whole_pair("size", size, 1))
    formats = "grey", "rgb565" if to == "arduino" else "rgb"
    if pixels is not None:
        one_of("pixels", pixels, tuple(_PIXEL_BYTES))
        formats = str(pixels), str(pixels)
    limits = _amount("flash", flash, 1024), _amount("ram", ram, 1024), _amount("instructions", instructions, 1000)
    return Budget((width, height), formats, *limits)


def fit(model: Predictor, budget: Budget) -> Fitted:
    """The model as it is if that fits, or else the first of its shorter forms that does."""
    if find_operation("c_program", model) is None:
        raise HandcraftError(f"{model.noun} by {model.method} cannot be exported to C")
    fitted = _in_ram(model, budget)
    for limit, operation, figure, text in (
        (budget.flash, "c_smaller", lambda form: form.program.flash_bytes, _flash_needed),
        (budget.instructions, "c_faster", lambda form: form.instructions, _instructions_needed),
    ):
        shorter, earlier = find_operation(operation, model), fitted.changes
        forms = iter(shorter(fitted.model, budget.size) if shorter else ())
        while limit is not None and figure(fitted) > limit:
            if (form := next(forms, None)) is None:
                raise HandcraftError(text(fitted))
            fitted = _in_ram(form[0], budget)._replace(changes=(*earlier, form[1]))
    if budget.ram is not None and fitted.ram_bytes > budget.ram:
        raise HandcraftError(
            f"it needs {_kilobytes(fitted.ram_bytes)} of RAM, of which {_kilobytes(fitted.frame_bytes)} are the "
            f"{fitted.format} frame; {fitted.program.advice}" + ", or give --pixels rgb565" * (fitted.format == "rgb")
        )
    return fitted


def _in_ram(model: Predictor, budget: Budget) -> Fitted:
    """The fastest program that fits the RAM, or else the smallest. By default, that of a small device if any does."""
    forms = []
    for strip in _STRIPS:
        target = Target(budget.size, _PIXEL_BYTES[budget.formats[0]], strip, budget.flash)
        forms.append(form := Fitted(budget, model, dispatch("c_program", model, target)))
        small = form._replace(budget=budget._replace(size=_SMALL_FRAME))
        if form.ram_bytes <= budget.ram if budget.ram else small.ram_bytes <= _SMALL_RAM[form.program.colour]:
            return form
    return forms[-1] if budget.ram else forms[-2]  # the narrowest is much slower, for little RAM


def _flash_needed(fitted: Fitted) -> str:
    return f"even at its shortest, it needs {_kilobytes(fitted.program.flash_bytes)} of flash"


def _instructions_needed(fitted: Fitted) -> str:
    millions, (width, height) = fitted.instructions / 1e6, fitted.budget.size
    return (
        f"even at its fastest, it needs {millions:.1f} million instructions for {width}x{height}; "
        f"{fitted.program.advice}"
    )


def _amount(option: str, value: object, thousand: int) -> int | None:
    if isinstance(value, str):
        if not (parts := re.fullmatch(r"(\d{1,12}(?:\.\d{1,9})?) ?([km]?)(?:i?b)?", value.strip().lower())):
            raise HandcraftError(f"{option} must be a number, with k or M if you like, not {value!r}")
        value = round(float(parts[1]) * thousand ** ("", "k", "m").index(parts[2]))
    return None if value is None else whole_number(option, value, 1)


def _kilobytes(count: int) -> str:
    return f"{-(-count // 1024)} kB"
