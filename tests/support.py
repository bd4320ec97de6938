"""What many tests need: the public data sets, and the command line as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(os.environ.get("HANDCRAFT_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data(name):
    """The path of a public data set. The test is skipped without it."""
    if not (DATA / name).exists():
        pytest.skip(f"needs the data set {name}")
    return DATA / name


def command_line(*arguments):
    return [sys.executable, "-c", "from handcraft.cli.app import main; main()", *map(str, arguments)]


def run(*arguments, **options):
    """Run `handcraft` in a process of its own, and check that it shows no traceback."""
    done = subprocess.run(command_line(*arguments), capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
