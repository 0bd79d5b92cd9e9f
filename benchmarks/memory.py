"""Resident and private memory of `facelatch-edge run`: its peak, and whether it creeps.

    python -m benchmarks.memory DATA --models DIR [--people 1000] [--visits 1000]

The real command runs with MQTT and mock pins, before a stand-in for the Pi camera that shows NUAA
visitors in turn. Its residents come from LFW. Twice a person is removed, and the update arrives
through a real Mosquitto while someone stands at the door. A visit takes about 3 s.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.doors import TrialSite, mosquitto
from benchmarks.galleries import enrol
from benchmarks.liveness_scenes import shots, standing_in
from benchmarks.scenes import frames_of
from edge_runtime.bundle.archive import open_bundle
from edge_runtime.camera.recordings import listing
from edge_runtime.log.review import read_events
from training.models import localizer_for
from training.stages import Choices

_STAND_INS = Path(__file__).parents[1] / "tests" / "stand_ins"
_RESIDENTS = ("0001", "0004", "0007")
# Long enough for a decision, and for the visit to end.
_PRESENT_SECONDS, _ABSENT_SECONDS = 0.5, 2.3
_SETTINGS = """
name = "front"
bundle = "first.bundle"
trusted_key = "signing.key.pub"
update_key = "update.key"
state_dir = "state"
camera = {{ source = "picamera2", fps = 90 }}
recognition = {{ networks = "{networks}", memory_mib = 1024 }}
door = {{ relay_pin = 17, relay_active = "high", unlock_seconds = 0.2 }}
mqtt = {{ host = "{host}", port = {port} }}
"""


def train_residents(data: Path, work: Path, count: int, models: Path | None) -> Path:
    """Some of LFW's people have no usable photo, so a few more than `count` are offered."""
    others = listing(data / "lfw")[: round(1.025 * count)]
    photos = {folder.name: listing(folder)[:3] for folder in others}
    for name in _RESIDENTS:
        photos[name] = listing(max((data / "nuaa" / "live" / name).glob("*_01")))[::12]
    enrol(work, photos, Choices(models=models))
    return work / "bundle"


def mib(process: subprocess.Popen[bytes], field: str) -> float:
    return _status_mib(process.pid, field)


def guard_mib(process: subprocess.Popen[bytes], field: str) -> float:
    """Of the small process that holds the relay."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return sum(_status_mib(int(child), field) for child in children)


def _status_mib(pid: int, field: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(round(int(line.split()[1]) / 1024, 1) for line in lines if line.startswith(field))


def before_the_wall(source: Path, folder: Path) -> Path:
    """The clip's visitor in the doorway that the stand-in camera shows when it is empty."""
    folder.mkdir(parents=True)
    wall = np.full((480, 640, 3), 110, np.uint8)
    for index, (frame, faces) in enumerate(shots(localizer_for("yunet", None), frames_of(source))):
        cv2.imwrite(str(folder / f"{index:03}.jpg"), standing_in(wall, frame, faces[0]))
    return folder


@contextmanager
def running_door(site: TrialSite, networks: str) -> Iterator[subprocess.Popen[bytes]]:
    host, port = site.broker.address
    config = site.folder / "door.toml"
    config.write_text(_SETTINGS.format(networks=networks, host=host, port=port))
    hardware = {
        "PYTHONPATH": str(_STAND_INS),
        "SCENE": str(site.folder / "scene"),
        "PINS": str(site.folder / "pins"),
    }
    command = [Path(sys.executable).with_name("facelatch-edge"), "run", f"--config={config}"]
    with subprocess.Popen(list(map(str, command)), env=os.environ | hardware) as process:
        try:
            while not (site.folder / "scene.frames").exists():
                if process.poll() is not None:
                    sys.exit("The door did not start.")
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()


def measure(
    data: Path, bundle: Path, folder: Path, visits: int, networks: str
) -> dict[str, object]:
    def visit(frames: Path, meanwhile: Callable[[], None]) -> None:
        (folder / "scene").symlink_to(frames.absolute())
        meanwhile()
        (folder / "scene").unlink()
        time.sleep(_ABSENT_SECONDS)

    def remove_someone() -> None:
        site.timed("remove", leavers.pop())
        site.timed("flash", site.bundle, site.address)
        site.timed("doors", site.address, "--wait")

    manifest = open_bundle(bundle).manifest
    leavers = [person.name for person in manifest.recipe.people]
    clips = sorted((data / "nuaa" / "live").glob("*/*"), key=lambda path: path.name[::-1])
    visitors = [before_the_wall(clip, folder / "visitors" / clip.name) for clip in clips[:visits]]
    with mosquitto(folder) as broker:
        site = TrialSite(folder, bundle, broker)
        with running_door(site, networks) as door:
            idle, samples, private = mib(door, "VmRSS"), [], []
            for index, frames in enumerate(islice(cycle(visitors), visits)):
                changing = index in (visits // 20, visits // 2)
                visit(frames, remove_someone if changing else lambda: time.sleep(_PRESENT_SECONDS))
                samples.append(mib(door, "VmRSS"))
                private.append(mib(door, "RssAnon"))
            peak, shared = mib(door, "VmHWM"), mib(door, "RssFile")
            guard = guard_mib(door, "RssAnon")
    tenth = max(visits // 10, 1)
    decisions = Counter(event.get("decision") for event in read_events(folder / "state"))
    return {
        "people": len(manifest.recipe.people),
        "networks": networks,
        "stated_mib": manifest.memory_mib,
        "peak_mib": peak,
        "idle_mib": idle,
        "private_mib": max(private),
        "relay_guard_private_mib": guard,
        "mapped_libraries_mib": shared,
        "second_tenth_mib": max(samples[tenth : 2 * tenth]),
        "last_tenth_mib": max(samples[-tenth:]),
        "frames": int((folder / "scene.frames").read_text()),
        "granted": decisions["granted"],
        "denied": decisions["denied"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds lfw and nuaa")
    parser.add_argument("--models", type=Path)
    parser.add_argument("--bundle", type=Path, help="measure this one, and train none")
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--visits", type=int, default=1000)
    parser.add_argument("--networks", choices=("int8", "float"), default="int8")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, data = Path(scratch), options.data
        bundle = options.bundle or train_residents(data, folder, options.people, options.models)
        print(json.dumps(measure(data, bundle, folder, max(options.visits, 2), options.networks)))


if __name__ == "__main__":
    main()
