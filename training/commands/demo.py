"""`facelatch demo`."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2

from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from training import demo as film
from training.demo import att_faces
from training.photos import load_photo

_RESIDENTS = 10
_VISITING_STRANGERS = 5
_ENROLLED_PHOTOS = 5
_FALSE_ACCEPT = "0.1"
_MARK = "ABOUT.txt"
_ABOUT = f"""This is a trial, not a lock. The visits are made from stills, so the replay passes
--no-liveness, and the built-in method needs a loose --false-accept of {_FALSE_ACCEPT}.
The faces are from the Database of Faces of AT&T Laboratories Cambridge.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="(demo)")


def run(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    if out.exists() and any(out.iterdir()) and not (out / _MARK).exists():
        raise FacelatchError(f"{out}: holds other files. Name a new folder with --out.")
    faces = list(att_faces().items())
    residents, others = dict(faces[:_RESIDENTS]), faces[_RESIDENTS:]
    write_atomically(out / _MARK, _ABOUT.encode())
    print(_ABOUT)
    people, strangers, bundle, video = (
        out / name for name in ("people", "strangers", "door.bundle", "visits.mp4")
    )
    _save(people, {name: photos[:_ENROLLED_PHOTOS] for name, photos in residents.items()})
    # The strangers who visit are not those whom the threshold is set on.
    _save(strangers, dict(others[_VISITING_STRANGERS:]))
    scenes = [film.Scene(f"resident {n}", own[_ENROLLED_PHOTOS:]) for n, own in residents.items()]
    for index, (name, photos) in enumerate(others[:_VISITING_STRANGERS]):
        scenes.insert(3 * index + 2, film.Scene(f"stranger {name}", photos))
    film.write_video(video, scenes)

    budget = "--false-accept", _FALSE_ACCEPT, "--strangers", strangers
    _call(
        "facelatch",
        "train",
        people,
        "-o",
        bundle,
        "--method",
        "pca",
        *budget,
        "--key",
        out / "demo.key",
    )
    replayed = _call("facelatch-edge", "replay", bundle, video, "--no-liveness")
    visits = list(map(json.loads, replayed.splitlines()))
    endings = [
        _ending([visit for visit in visits if visit["frame"] // film.FRAMES_A_VISIT == index])
        for index in range(len(scenes))
    ]
    for scene, (_, caption) in zip(scenes, endings, strict=True):
        print(f"  {scene.who:14} {caption}")
    for kind in ("resident", "stranger"):
        opened = [end[0] for s, end in zip(scenes, endings, strict=True) if s.who.startswith(kind)]
        print(f"{sum(opened)} of {len(opened)} {kind}s got in.")
    film.write_picture(out / "visits.png", scenes, endings)
    print(f"\nHave a look at {out / 'visits.png'}, {video}, {people} and {bundle}.")
    print(_next_steps())
    return 0


def _save(folder: Path, people: Mapping[str, Sequence[Path]]) -> None:
    for name, photos in people.items():
        for photo in photos:
            encoded = cv2.imencode(".png", load_photo(photo))[1].tobytes()
            write_atomically(folder / name / f"{photo.stem}.png", encoded)


def _call(program: str, *arguments: str | Path) -> str:
    print(f"\n$ {_typed(program, *arguments)}", flush=True)
    module = {"facelatch": "facelatch", "facelatch-edge": "edge_runtime"}[program]
    command = [sys.executable, "-m", module, *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise FacelatchError(f"The demo stopped because {program} failed, as it says above.")
    return result.stdout


def _typed(program: str, *arguments: str | Path) -> str:
    """The command as the user would type it here, where the environment may not be active."""
    ours = shutil.which(program, path=sysconfig.get_path("scripts"))
    if ours and ours != shutil.which(program):
        program = os.path.relpath(ours) if Path(ours).is_relative_to(Path.cwd()) else ours
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([program, *map(str, arguments)])


def _ending(visits: Sequence[Mapping[str, Any]]) -> tuple[bool, str]:
    for visit in visits:
        if visit["decision"] == "granted":
            return True, f"let in as {visit['person'] or 'a look-alike'}"
    return False, f"kept out: {visits[0]['reason'] if visits else 'no face found'}"


def _next_steps() -> str:
    train, replay = ("train", "people", "-o", "door.bundle"), ("replay", "door.bundle", "visit.mp4")
    return f"""
Now with your own faces. Put a few photos of each person in people/NAME/, and film visit.mp4.
With the default method, which downloads three models (12 MB) once:
  {_typed("facelatch", *train)}
  {_typed("facelatch-edge", *replay)}
With no download, as a trial (this rate needs five people, or more given with --strangers DIR):
  {_typed("facelatch", *train, "--method", "pca", "--false-accept", "0.25")}
  {_typed("facelatch-edge", *replay, "--no-liveness")}"""
