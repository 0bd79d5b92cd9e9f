"""Live visits and attacks under the same conditions, through the whole pipeline.

    python -m benchmarks.liveness DATA [--sets tuned held-out ...] [--conditions plain warm ...]

No clip shows an empty view, so each doorway is an earlier frame with its people painted out.
Everybody is enrolled from their own clip, which makes their picture as dangerous as it can be.
The thresholds were chosen on the sets `tuned`, `fresh` and `bare`, and nothing on `held-out`.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.galleries import enrol, held_out_lfw, parts_of
from benchmarks.liveness_scenes import (
    CASTS,
    Shot,
    emptied,
    held_up,
    lead_in,
    lit,
    raised,
    shots,
    standing_in,
)
from benchmarks.scenes import frames_of, swaying, watch
from edge_runtime.arrays import Array
from edge_runtime.pipeline.parts import Parts
from edge_runtime.reasons import Reason
from edge_runtime.vision.face import Localizer
from training.models import localizer_for
from training.photos import load_photo

# One second of lead-in, and three of a visit.
_FPS, _VISIT = 5, 15
_SHORTER_SIDE = 480
# The clips of selfies/ that a fixed webcam took. The others are from phones held in the hand.
_WEBCAMS = ("7.mp4", "8.mp4")

Spoil = Callable[[Array], Array]
# The empty doorway, and what the camera sees next.
Scene = tuple[Array, list[Array]]


@dataclass(frozen=True)
class Clip:
    person: str
    # Clips with the same place may show the same doorway.
    place: str
    # The first gives the doorway and the enrolment, and is no part of a visit.
    shots: list[Shot]

    @property
    def visit(self) -> list[Shot]:
        there_and_back = self.shots[1:] + self.shots[-2:1:-1]
        return (there_and_back * _VISIT)[:_VISIT]


@dataclass(frozen=True)
class Footage:
    live: list[Clip]
    pictures: list[Clip]
    prints: Sequence[Clip] = ()
    screens: Sequence[Clip] = ()


def _clip(localizer: Localizer, person: str, place: str, frames: list[Array]) -> Clip:
    scale = min(_SHORTER_SIDE / min(frames[0].shape[:2]), 1)
    frames = [cv2.resize(f, None, None, scale, scale, cv2.INTER_AREA) for f in frames]
    return Clip(person, place, shots(localizer, frames))


def tuned(data: Path, localizer: Localizer) -> Footage:
    """NUAA, the clips of selfies/, and the talking heads before a bare wall."""
    clip = partial(_clip, localizer)
    live, prints = [], []
    phones: list[Clip] = []
    for path in sorted(data.glob("nuaa/live/*/*")):
        frames = frames_of(path)
        live += [
            clip(path.parent.name, "nuaa", [frames[n], *frames[n + 3 :][:14]]) for n in (0, 18)
        ]
    for path in sorted(data.glob("nuaa/print/*/*")):
        prints.append(clip(path.parent.name, "nuaa", frames_of(path)))
    for path in sorted(data.glob("video/*.mpg")):
        live.append(clip(path.stem, "studio", frames_of(path)[::5]))
    for path in sorted(data.glob("selfies/live/*/*.mp4")):
        person = path.parent.name
        (live if path.name in _WEBCAMS else phones).append(
            clip(person, person, frames_of(path)[::4])
        )
    screens = [
        clip(path.parent.name, "", frames_of(path)[start:][:30:3])
        for path in sorted(data.glob("selfies/screen/*/*.mp4"))
        for start in (0, 12)
    ]
    return Footage(live, live + phones, [c for c in prints if len(c.shots) > 2], screens)


def fresh(data: Path, localizer: Localizer) -> Footage:
    """Pointing'04's heads before a bare wall, webcam stills whose person is made to sway, and, as
    pictures, LFW."""
    clip, live = partial(_clip, localizer), []
    for folder in sorted(data.glob("pointing04/Person*")):
        poses = ("+0+0", "+0+15", "+15+0", "+0-15", "-15+0")
        files = [min(folder.glob(f"person??1*[0-9]{pose}.jpg"), default=None) for pose in poses]
        live.append(clip(folder.name, "lab", [load_photo(file) for file in files if file]))
    filmed = {p.parent for name in _WEBCAMS for p in data.glob(f"selfies/live/*/{name}")}
    for path in sorted(data.glob("selfies/live/*/[56].jpg")):
        if path.parent not in filmed:
            live.append(_brought_to_life(localizer, path))
    famous = list(held_out_lfw(data).items())[:30]
    photos = [clip(name, name, swaying(load_photo(own[0]), 8)) for name, own in famous]
    return Footage(live, live + [photo for photo in photos if len(photo.shots) > 2])


def bare(data: Path, localizer: Localizer) -> Footage:
    """Phone stills, mostly before bare walls, whose person is made to sway and, as pictures,
    London's studio portraits, whose plain background is the hardest kind."""
    stills = sorted(data.glob("selfies/live/*/live_selfie.jpg"))
    live = [_brought_to_life(localizer, p) for p in stills if not any(p.parent.glob("*.mp4"))]
    return Footage(live, live + _portraits(localizer, sorted(data.glob("london/*"))[:30]))


def held_out(data: Path, localizer: Localizer) -> Footage:
    """As `bare`, from other stills and other portraits. Choose nothing by this set."""
    live = [_brought_to_life(localizer, p) for p in sorted(data.glob("selfies/live/*/[12].jpg"))]
    return Footage(live, live + _portraits(localizer, sorted(data.glob("london/*"))[30:]))


def _portraits(localizer: Localizer, folders: Sequence[Path]) -> list[Clip]:
    return [
        _clip(localizer, folder.name, "london", swaying(load_photo(min(folder.iterdir())), 8))
        for folder in folders
    ]


def _brought_to_life(localizer: Localizer, path: Path) -> Clip:
    clip = partial(_clip, localizer, path.parent.name, path.parent.name)
    ((still, faces),) = clip([load_photo(path)]).shots
    return clip([still, *(standing_in(still, frame, faces[0]) for frame in swaying(still, 8))])


@cache
def _noise(shape: tuple[int, ...], index: int) -> Array:
    return np.random.default_rng(index).standard_normal(shape, np.float32)


def _dim(frame: Array, light: float) -> Array:
    noise = _noise(frame.shape, int(frame[::9, ::9].sum()) % 3)
    return cv2.addWeighted(frame, light, noise, 4, 0, dtype=cv2.CV_8U)


def _lit_from_one_side(frame: Array) -> Array:
    return lit(frame, np.linspace(0.75, 1.25, frame.shape[1])[:, None] * (0.8, 0.95, 1.1))


def _shaken(frame: Array) -> Array:
    random = np.random.default_rng(frame[::9, ::9].sum())
    transform: Array = cv2.getRotationMatrix2D((320, 240), random.uniform(-0.4, 0.4), 1)
    transform[:, 2] += random.uniform(-4, 4, 2)
    return cv2.warpAffine(frame, transform, frame.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _compressed(frame: Array) -> Array:
    data = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 25])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR))


# What happens to the lead-in, if there is one, and to the visit.
CONDITIONS: dict[str, tuple[Spoil | None, Spoil]] = {
    "plain": (np.asarray, np.asarray),
    **{name: (partial(lit, gains=g), partial(lit, gains=g)) for name, g in CASTS.items()},
    "dusk": (np.asarray, partial(_dim, light=0.4)),
    "lamp": (partial(_dim, light=0.25), partial(lit, gains=(0.8, 0.95, 1.1))),
    "side-lamp": (np.asarray, _lit_from_one_side),
    "exposure": (np.asarray, partial(lit, gains=1.3)),
    "blur": (np.asarray, partial(cv2.blur, ksize=(9, 1))),
    "shake": (_shaken, _shaken),
    "jpeg": (_compressed, _compressed),
    "no-lead-in": (None, np.asarray),
}


def _scenes(footage: Footage) -> dict[str, Iterator[Scene]]:
    """Each kind of scene, the live ones first."""
    doorways = [(clip.place, emptied(*clip.shots[0])) for clip in footage.live]

    def elsewhere(clips: Sequence[Clip]) -> Iterator[tuple[int, Clip, Array]]:
        for index, clip in enumerate(clips):
            others = [doorway for place, doorway in doorways if place != clip.place]
            yield index, clip, others[index * 7 % len(others)]

    def pictures(share: float, steps: int = 0) -> Iterator[Scene]:
        for index, clip, doorway in elsewhere(footage.pictures):
            place = ((0.5, 1), (0.5, 0.5), (0, 1))[index % 3]
            shown = [held_up(doorway, f, faces[0], share, place)[0] for f, faces in clip.visit]
            yield doorway, raised(doorway, shown, steps) if steps else shown

    def cut_out() -> Iterator[Scene]:
        nuaa = [doorway for place, doorway in doorways if place == "nuaa"]
        for index, clip in enumerate(footage.prints):
            doorway = nuaa[index % len(nuaa)]
            yield doorway, [standing_in(doorway, f, faces[0], 0.9) for f, faces in clip.visit]

    def in_place(clips: Sequence[Clip]) -> Iterator[Scene]:
        # The holder's body and hands count as the doorway, which favours the attack.
        return ((emptied(*clip.shots[0]), [frame for frame, _ in clip.visit]) for clip in clips)

    return {
        "Live": in_place(footage.live),
        "Picture, whole view": pictures(1),
        "Raised": pictures(1, steps=8),
        "70% of view": pictures(0.7),
        "Print in hand": in_place(footage.prints),
        "Screen": in_place(footage.screens),
        "Cut-out print": cut_out(),
    }


def _outcomes(parts: Parts, scenes: Iterator[Scene], condition: str) -> tuple[int, int, int]:
    """Scenes, those with a grant, and those logged as a spoof."""
    before, during = CONDITIONS[condition]
    count = granted = accused = 0
    for doorway, frames in scenes:
        empty = [before(frame) for frame in lead_in(doorway, _FPS)] if before else []
        visits = watch(parts, [*empty, *map(during, frames)], _FPS)
        let_in = any(visit.granted for visit in visits)
        count, granted = count + 1, granted + let_in
        accused += not let_in and any(visit.reason is Reason.SPOOF for visit in visits)
    return count, granted, accused


def _residents(footage: Footage, work: Path) -> Parts:
    photos: dict[str, list[Path]] = {}
    for index, clip in enumerate([*footage.pictures, *footage.screens[1:2]]):
        cv2.imwrite(str(path := work / f"{index}.png"), clip.shots[0][0])
        photos.setdefault(clip.person, []).append(path)
    return parts_of(enrol(work, photos))


def main() -> None:
    sets = {"tuned": tuned, "fresh": fresh, "bare": bare, "held-out": held_out}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.sets:
        footage = sets[name](arguments.data, localizer_for("yunet", None))
        with tempfile.TemporaryDirectory() as work:
            parts = _residents(footage, Path(work))
        kinds = list(_scenes(footage))
        print(f"\n| Admitted, {name} | {' | '.join(kinds)} | Live called spoof |")
        print("|---" * (len(kinds) + 2) + "|")
        for condition in arguments.conditions:
            rows = [_outcomes(parts, scenes, condition) for scenes in _scenes(footage).values()]
            cells = [f"{granted} of {count}" if count else "" for count, granted, *_ in rows]
            print(f"| {condition} | {' | '.join(cells)} | {rows[0][2]} |", flush=True)


if __name__ == "__main__":
    main()
