"""CPU at the door. Frames are decoded beforehand, and everything runs on one thread."""

import dataclasses
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
import msgspec
import numpy as np

from benchmarks import scenes
from benchmarks.galleries import enrol, held_out_lfw, parts_of
from benchmarks.peers import least_cpu
from benchmarks.rig import Rig, ours, row
from edge_runtime.arrays import Array, unit
from edge_runtime.bundle.contents import Contents, pack_arrays
from edge_runtime.bundle.manifest import GALLERY, PEOPLE
from edge_runtime.bundle.networks import Networks
from edge_runtime.bundle.roster import Person
from edge_runtime.camera.recordings import listing
from edge_runtime.pipeline.parts import Parts, load_parts

_FRAMES = 30
_NUAA_RESIDENTS = ("0001", "0004", "0007")


@dataclasses.dataclass(frozen=True)
class Clip:
    source: str
    frames: list[Array]
    resident: bool

    @property
    def name(self) -> str:
        return "resident " * self.resident + self.source


def report(rig: Rig) -> None:
    lfw = list(held_out_lfw(rig.data).items())
    enrolled = {name: photos[:3] for name, photos in lfw if len(photos) >= 3}
    enrolled = dict(list(enrolled.items())[:55])
    live = rig.data / "nuaa" / "live"
    enrolled |= {n: listing(max((live / n).glob("*_01")))[::12] for n in _NUAA_RESIDENTS}
    talking = sorted((rig.data / "video").glob("*.mpg"))
    clips = [
        Clip(s.name, scenes.frames_of(s)[:_FRAMES], s.parent.name in _NUAA_RESIDENTS)
        for s in sorted(live.glob("*/*"))
        if not (s.parent.name in _NUAA_RESIDENTS and s.name.endswith("01"))
    ]
    for index, path in enumerate(talking):
        frames = [cv2.resize(frame, (640, 480)) for frame in scenes.frames_of(path)]
        clips.append(Clip(path.stem, frames[:_FRAMES], index % 2 == 0))
        if clips[-1].resident:
            enrolled[path.stem] = [rig.work / f"{path.stem}.png"]
            cv2.imwrite(str(enrolled[path.stem][0]), frames[-1])
    empty = Clip("empty", _empty_doorway(clips[0].frames[0]), False)
    trained = enrol(rig.work, enrolled)
    parts = parts_of(trained)
    theirs = _peer_visits(rig, [*clips, empty])
    _visits(parts, clips, theirs)
    doorway = least_cpu(partial(scenes.watch, parts, empty.frames))
    row(f"Empty doorway, {len(empty.frames)} frames", doorway, theirs["empty plain"], "plain", 20)
    embedder = Networks().get(trained.bundle, "embedder")
    embedding = least_cpu(partial(embedder, face=np.zeros((1, 112, 112, 3), np.uint8)), 50)
    row("One embedding", embedding, rig.peer_seconds("embedding")["embedding"], "OpenCV 5", 2)
    crowded = load_parts(with_made_up_people(trained.bundle, 10_000), Networks())
    row("Visit, 10,000 residents", _mean_cpu(crowded, clips), _mean_cpu(parts, clips), "60", 0.8)
    _start(rig, clips[0].frames[0])


def with_made_up_people(contents: Contents, total: int) -> Contents:
    """Random templates cost what real ones do, and LFW has too few people."""
    count = total - len(contents.recipe.people)
    templates = unit(np.random.default_rng(0).standard_normal((count, 128))).astype(np.float16)
    gallery = {
        "template": np.vstack([contents.arrays(GALLERY)["template"], templates]),
        "owner": np.arange(total, dtype=np.int32),
    }
    people = {name: np.resize(array, total) for name, array in contents.arrays(PEOPLE).items()}
    people["kin"] = gallery["owner"]
    # As training would: the budget is now divided among more people.
    decades = math.log10(total / len(contents.recipe.people))
    people["threshold"] += decades * contents.recipe.calibration.score_per_decade
    everyone = contents.recipe.people + tuple(Person(f"template {i}") for i in range(count))
    files = {name: contents.read(name) for name in contents.members}
    files |= {GALLERY: pack_arrays(gallery), PEOPLE: pack_arrays(people)}
    return Contents.in_memory(msgspec.structs.replace(contents.recipe, people=everyone), files)


def _empty_doorway(frame: Array) -> list[Array]:
    """Ten seconds of a room's corner, with sensor noise, while the light rises by a third."""
    room, random = cv2.resize(frame[:200, :200], (640, 480)), np.random.default_rng(0)
    return [scenes.noisy(room * gain, 4, random) for gain in np.linspace(0.75, 1, 150)]


def _peer_visits(rig: Rig, clips: Sequence[Clip]) -> dict[str, float]:
    (rig.work / "visits").mkdir()
    for clip in clips:
        np.save(rig.work / "visits" / clip.name, clip.frames)
    return rig.peer_seconds("visits")


def _visits(parts: Parts, clips: Sequence[Clip], theirs: dict[str, float]) -> None:
    for label, resident in (("Resident", True), ("Stranger", False)):
        chosen = [clip for clip in clips if clip.resident == resident]
        plain, tuned = (
            fmean(theirs[f"{c.name} {peer}"] for c in chosen) for peer in ("plain", "tuned")
        )
        for fps in (15, 5):
            own = _mean_cpu(parts, chosen, fps)
            row(f"{label}'s visit of 30 frames at {fps} fps", own, plain, "plain", 10)
            row("The same", own, tuned, "tuned", 2)
    residents = [clip for clip in clips if clip.resident]
    until_unlock = [
        Clip(clip.source, clip.frames[: grant.frame + 1], True)
        for clip in residents
        for grant in scenes.watch(parts, clip.frames)
        if grant.granted
    ]
    assert len(until_unlock) == len(residents), "speed may not cost a resident their entry"
    frames = 2.5 / _FRAMES * fmean(theirs[f"{clip.name} plain"] for clip in residents)
    row("First sight to unlock", _mean_cpu(parts, until_unlock), frames, "plain, 2.5 frames", 1)


def _mean_cpu(parts: Parts, clips: Sequence[Clip], fps: float = 15) -> float:
    return fmean(least_cpu(partial(scenes.watch, parts, clip.frames, fps), 5) for clip in clips)


def _start(rig: Rig, frame: Array) -> None:
    first: Path = rig.work / "first"
    first.mkdir()
    cv2.imwrite(str(first / "0.png"), frame)
    own = min(ours("facelatch-edge", "replay", rig.work / "bundle", first).cpu for _ in range(7))
    row("Start to first frame", own, min(rig.peer("start").cpu for _ in range(7)), "plain", 1)
