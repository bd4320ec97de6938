"""Running an export on an emulated Cortex-M4, which counts its instructions."""

import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

HERE = Path(__file__).parent
NEEDS = "needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
_PROCESSOR = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-nostartfiles"]
_EMULATOR = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-icount", "shift=0"]
_TICK = 40  # instructions: each takes a nanosecond, and the board's timer runs at 25 MHz


class BoardRun(NamedTuple):
    lines: list[str]  # as main.c prints them
    instructions: int
    flash: int
    ram: int  # with the frame and the stack
    stack: int


def has_board() -> bool:
    return bool(shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm"))


def run_on_board(folder: Path, image: np.ndarray, flash: int = 4 << 20, ram: int = 4 << 20, level="-O2") -> BoardRun:
    """Link the export in `folder` into that much memory, and run it on a grey, RGB565 (uint16) or RGB image."""

    def call(*command):
        done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", timeout=300)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.splitlines()

    (folder / "pixels.h").write_text(",".join(map(str, image.tobytes())))
    layout = "MODEL_RGB565" if image.dtype == np.uint16 else "MODEL_RGB" if image.ndim == 3 else "MODEL_GREY"
    frame = f"-DWIDTH={image.shape[1]}", f"-DHEIGHT={len(image)}", f"-DFORMAT={layout}"
    memory = f"-Wl,--defsym=FLASH_BYTES={flash},--defsym=RAM_BYTES={ram}", "-T", HERE / "board.ld"
    sources = "-I.", HERE / "board.c", "model.c", "-lm"
    call("arm-none-eabi-gcc", *STRICT, *_PROCESSOR, level, *frame, *memory, *sources, "-o", "board.elf")
    text, data, zeros = map(int, call("arm-none-eabi-size", "board.elf")[1].split()[:3])
    *lines, last = call(
        *_EMULATOR, "-chardev", "stdio,id=out", "-semihosting-config", "chardev=out", "-kernel", "board.elf"
    )
    ticks, stack = map(int, last.split()[1::2])
    return BoardRun(lines, _TICK * ticks, text, data + zeros, stack)
