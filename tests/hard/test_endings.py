"""A full disk, a closed pipe, Ctrl-C and a troubled kernel cache leave no damaged file and no traceback."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from support import command_line

import handcraft as hc
from handcraft.core.file_kinds import CACHED
from handcraft.core.files import writing

resource = pytest.importorskip("resource")
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")

KERNEL = """
import sys
import numpy as np
from handcraft.kernels.compile import kernel

@kernel
def double(values):
    return 2 * values[0]

def work():
    print(*(double(np.full(1, 21, dtype)) for dtype in sys.argv[1:]), "compiled" * bool(double.stats.cache_misses))
"""


def start(command, *, file_size=None, **options):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if file_size is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
    return subprocess.Popen(command, preexec_fn=prepare, **options)


def finish(process):
    output, errors = process.communicate()
    assert "Traceback" not in errors, errors
    assert "Exception ignored" not in errors, errors
    return process.returncode, output, errors


def test_replacing_keeps_permissions_and_links(tmp_path):
    (file := tmp_path / "model").write_text("old")
    file.chmod(0o640)
    (link := tmp_path / "link").symlink_to(file)
    with writing(link, CACHED) as stream:
        stream.write(b"new")
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode), link.is_symlink()) == ("new", 0o640, True)


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path):
    (file := tmp_path / "model").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(file, CACHED) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_leaves_only_the_old_file(tmp_path):
    hc.load("person").save(file := tmp_path / "model.hcm")
    old = file.read_bytes()
    script = (
        "import sys, handcraft as hc\ntry: hc.load('face').save(sys.argv[1])\nexcept hc.HandcraftError as e: print(e)"
    )
    output = finish(start([sys.executable, "-B", "-c", script, file], file_size=1000))[1]
    assert "model.hcm: cannot write" in output
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]


@needs_full_device
def test_a_full_device_is_named():
    with pytest.raises(hc.HandcraftError, match="/dev/full: cannot write"):
        hc.load("face").save("/dev/full")


@needs_full_device
@pytest.mark.parametrize("arguments", [("inspect", "face"), ("--help",)])
def test_full_standard_output(arguments):
    with Path("/dev/full").open("w") as full:
        status, _, errors = finish(start(command_line(*arguments), stdout=full))
    assert (status, errors.count("\n")) == (1, 1)
    assert "No space left" in errors


@pytest.mark.parametrize("arguments", [("inspect", "face"), ("--help",)])
def test_a_closed_pipe_ends_quietly(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(command_line(*arguments), stdout=writing)
    os.close(writing)
    assert finish(process) == (1, None, "")


@pytest.mark.parametrize("module", ["typer", "numpy._core._multiarray_umath", "PIL.Image"])
def test_ctrl_c_during_imports(module):
    script = (
        "import signal, sys\n"
        "class Finder:\n"
        f"    def find_spec(name, *_): name == {module!r} and signal.raise_signal(signal.SIGINT)\n"
        "sys.meta_path.insert(0, Finder)\n"
        "from handcraft.cli.app import main; main()"
    )
    assert finish(start([sys.executable, "-c", script, "inspect", "face"])) == (130, "", "")


@pytest.fixture
def kernel_run(tmp_path):
    """Starts a script that uses a kernel of its own, with a cache of its own."""
    (tmp_path / "small.py").write_text(KERNEL)

    def run(*dtypes, script="import small; small.work()", **options):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return start([sys.executable, "-B", "-c", script, *dtypes], cwd=tmp_path, env=environment, **options)

    return run


@pytest.mark.parametrize(
    "press",
    [
        # LLVM calls this from C, where an exception is printed and dropped.
        "Engine._find_module_ptr = lambda *given: (press(), find(*given))[1]",
        "type('Finalised', (), {'__del__': lambda _: press()})()",
        "Thread(target=lambda: (press(), time.sleep(600))).start()",
    ],
    ids=["compiling", "finaliser", "busy thread"],
)
def test_ctrl_c_in_awkward_places(kernel_run, press):
    script = (
        "import os, signal, time, small, handcraft.cli.commands as commands\n"
        "from threading import Thread\n"
        "from llvmlite.binding import ExecutionEngine as Engine\n"
        "find, press = Engine._find_module_ptr, lambda: os.kill(os.getpid(), signal.SIGINT)\n"
        f"def app():\n    {press}\n    small.work()\n    for _ in range(3000): time.sleep(0.01)\n    print('went on')\n"
        "commands.app = app\n"
        "from handcraft.cli.app import main; main()"
    )
    status, output, _ = finish(kernel_run("int32", script=script))
    assert status == 130
    assert "went on" not in output


def test_a_full_cache_two_first_runs_and_a_damaged_cache(kernel_run, tmp_path):
    assert finish(kernel_run("int32", file_size=100))[:2] == (0, "42 compiled\n")
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]

    first, second = kernel_run("int32", "float32"), kernel_run("float32", "int32")
    assert (finish(first)[1].split()[:2], finish(second)[1].split()[:2]) == (["42", "42.0"], ["42.0", "42"])
    assert finish(kernel_run("int32", "float32"))[1] == "42 42.0 \n"

    cut, changed = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    cut.write_bytes(cut.read_bytes()[:500])
    changed.write_bytes(changed.read_bytes().replace(b"\x7fELF", b"\0ELF")[:-1] + b"?")
    assert finish(kernel_run("int32", "float32"))[1] == "42 42.0 compiled\n"
    assert finish(kernel_run("int32", "float32"))[1] == "42 42.0 \n"
