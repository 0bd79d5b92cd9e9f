"""Running the two commands as a user does."""

import json
import subprocess
import sys
from pathlib import Path


def command(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def call(program, *arguments, **options):
    return subprocess.run(command(program, *arguments), capture_output=True, text=True, **options)


def replay(*arguments):
    result = call("facelatch-edge", "replay", *arguments)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def refusal(result):
    """The last line of a command that failed cleanly."""
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]
