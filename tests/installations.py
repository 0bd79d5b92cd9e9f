"""A door's settings in a folder, and `facelatch-edge` run on them on a pretend Pi."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from edge_runtime.bundle.roster import Permit, Requirement, Rules
from edge_runtime.errors import FacelatchError
from edge_runtime.log.review import read_events
from tests.brokers import wait_for
from tests.doorways import remember

ROOT = Path(__file__).parents[1]
RELAY, BUTTON, SENSOR, LIGHT = 17, 22, 23, 24


def asking(factors):
    """Rules that let everybody in at any door, with these factors."""
    everyone = Permit((), ("*",), everyone=True)
    return Rules("UTC", (everyone,), requirements=(Requirement(("*",), factors),))


class Installation:
    """Sections are dicts, added to or in place of a Pi camera and a relay. None leaves one out."""

    def __init__(self, folder, bundle, key, **sections):
        self.folder, self.state = folder, folder / "state"
        self.process = None
        self.environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests" / "stand_ins")]),
            "SCENE": str(folder / "scene"),
        }
        shutil.copy(bundle, folder / "door.bundle")
        (folder / "synchronized").touch()
        remember(self.state)
        door = {"relay_pin": RELAY, "relay_active": "high", "unlock_seconds": 0.3}
        self.settings = {
            "name": "front",
            "bundle": "door.bundle",
            "trusted_key": f"{key}.pub",
            "state_dir": "state",
            "camera": {"source": "picamera2", "fps": 10},
            "recognition": {"memory_mib": 512},
            "door": door,
        }
        self.configure(**sections)

    def configure(self, **sections):
        for name, value in sections.items():
            merged = isinstance(value, dict)
            self.settings[name] = {**self.settings.get(name, {}), **value} if merged else value
        lines = (f"{key} = {_toml(value)}\n" for key, value in self.settings.items() if value)
        (self.folder / "door.toml").write_text("".join(lines))

    def command(self, *words):
        config = ["--config", self.folder / "door.toml"]
        return [sys.executable, "-m", "tests.mock_board", self.folder, *words, *config]

    def run(self, *words):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(self.command(*words), env=self.environment, timeout=120, **options)

    def start(self, **streams):
        starts = len(self.events("started"))
        command, streams = self.command("run"), {"stdin": subprocess.PIPE, **streams}
        self.process = subprocess.Popen(command, env=self.environment, bufsize=0, **streams)
        wait_for(lambda: self.process.poll() is not None or len(self.events("started")) > starts)
        assert self.process.poll() is None

    def stop(self, kill=False):
        if self.process is None:
            return None
        self.process.kill() if kill else self.process.terminate()
        self.process.stdin.close()
        return self.process.wait(60)

    def tell(self, *words):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")

    def show(self, frames):
        """Put a folder of frames before the camera, or with None an empty doorway."""
        scene = self.folder / "scene"
        if frames is None:
            scene.unlink(missing_ok=True)
        else:
            scene.with_suffix(".next").symlink_to(frames)
            scene.with_suffix(".next").replace(scene)

    def events(self, kind=None, **fields):
        wanted = {"type": kind, **fields} if kind else fields
        with suppress(FacelatchError):
            return [event for event in read_events(self.state) if wanted.items() <= event.items()]
        return []

    def history(self, pin=RELAY):
        """Every change of a pin's level, over all runs. A new process finds each pin low."""
        changes = (line.split() for line in (self.folder / "pins").read_text().splitlines())
        return [int(level) for number, level in changes if int(number) == pin]


def _toml(value):
    if not isinstance(value, dict):
        return json.dumps(value, default=str)
    pairs = (f"{key} = {_toml(item)}" for key, item in value.items() if item is not None)
    return f"{{{', '.join(pairs)}}}"
