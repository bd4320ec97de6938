"""The cache of machine code never runs an old kernel, and compiling never hangs a forked child."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import handcraft

PACKAGE = Path(handcraft.__file__).parent
CALLER = """
from handcraft.kernels.compile import kernel
from handcraft.kernels import (
    callee,
)

@kernel
def answer():
    return callee.value()
"""
CALLEE = "\nfrom handcraft.kernels.compile import inline\n@inline\ndef value():\n    return {}\n"
IMPORT = "from handcraft.kernels.caller import answer\n"


@pytest.fixture
def run(tmp_path):
    """Runs a script on a copy of the kernels' package, which has one more kernel."""
    for part in ("core", "kernels"):
        shutil.copytree(PACKAGE / part, tmp_path / "handcraft" / part, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "handcraft/__init__.py").touch()
    (tmp_path / "handcraft/kernels/caller.py").write_text(CALLER)
    (tmp_path / "handcraft/kernels/callee.py").write_text(CALLEE.format(1))

    def run(script="print(answer())"):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", IMPORT + script]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    return run


@pytest.mark.parametrize("writable", [True, False])
def test_an_upgrade_of_a_callee_is_seen(run, tmp_path, writable):
    if not writable:
        (tmp_path / "cache").write_text("a file, below which not even root can write")
    assert run() == "1"
    (tmp_path / "handcraft/kernels/callee.py").write_text(CALLEE.format(2))
    assert run() == "2"
    assert len(list(tmp_path.rglob("*.nb*"))) == 2 * writable


def test_an_upgrade_under_a_running_program_leaves_no_old_code_behind(run):
    assert run(f"open('handcraft/kernels/callee.py', 'w').write({CALLEE.format(2)!r}); print(answer())") == "1"
    assert run() == "2"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_compilation_works(run):
    script = """
import os, signal, threading, time
from handcraft.kernels.internals import on_compilation
compiling = threading.Event()
on_compilation(lambda _: (compiling.set(), time.sleep(0.2)))
threading.Thread(target=answer).start()
compiling.wait()
if not os.fork():
    signal.alarm(120)
    os._exit(40 + answer())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(script) == "41"


def test_numbas_internals_are_used_in_one_file():
    inner = re.compile(r"numba\.(core|np|cpython)|\.codegen\(|\.targetoptions")
    assert [path.name for path in PACKAGE.rglob("*.py") if inner.search(path.read_text("utf-8"))] == ["internals.py"]
