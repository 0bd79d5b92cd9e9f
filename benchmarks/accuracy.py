"""Who gets in, beside the usual fixed-threshold rule on the same visits.

    python -m benchmarks.accuracy DATA [lfw masks nuaa poor budget]

Residents and strangers come from the half of LFW that the shipped statistics have not seen.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from benchmarks import budget, scenes
from benchmarks.galleries import FixedThreshold, Photos, enrol, held_out_lfw, lfw_people, parts_of
from edge_runtime.arrays import Array
from edge_runtime.camera.recordings import listing
from edge_runtime.vision.photo import find_in_photo
from training.methods.conditions import harsh_grey
from training.models import localizer_for
from training.photos import load_photo

_RESIDENTS = 60
_FRAMES = 8
# OpenCV's suggestion, and a strict one.
_FIXED_THRESHOLDS = (0.363, 0.5)

# The true name, or None for somebody who must stay out, and the frames.
Attempt = tuple[str | None, list[Array]]


@dataclass
class Bench:
    data: Path
    work: Path
    lfw: Photos
    fixed: FixedThreshold

    def residents(self, seed: int, count: int = _RESIDENTS) -> dict[str, list[Path]]:
        """People with a photo to spare, enrolled from their first three."""
        names = [name for name, photos in self.lfw.items() if len(photos) > 3]
        chosen = np.random.default_rng(seed).choice(names, count, replace=False).tolist()
        return {name: list(self.lfw[name][:3]) for name in chosen}

    def measure(
        self, enrolled: Photos, rows: Mapping[str, Iterable[Attempt]], liveness: bool, fps: int = 15
    ) -> None:
        parts = parts_of(enrol(self.work, enrolled))
        names, gallery = self.fixed.gallery({name: enrolled[name] for name in parts.names})
        for label, attempts in rows.items():
            ours, theirs, looks = [], [], []
            for truth, frames in attempts:
                if truth is not None and truth not in parts.names:
                    continue
                visits = [v for v in scenes.watch(parts, frames, fps, liveness) if v.granted]
                ours.append(_tally(truth, {visit.person or truth for visit in visits}))
                looks += [visit.analysed_frames for visit in visits[:1]]
                cosines = np.stack([self.fixed.embed(frame) for frame in frames[:12]]) @ gallery.T
                best = [(names[row.argmax()], row.max()) for row in cosines]
                named = ({name for name, cosine in best if cosine > t} for t in _FIXED_THRESHOLDS)
                theirs.append([_tally(truth, set(each)) for each in named])
            counts = [np.sum(ours, axis=0), *np.sum(theirs, axis=0)]
            cells = [
                f"{admitted}" + f" ({wrong} misnamed)" * bool(wrong) for admitted, wrong in counts
            ]
            analysed = f"{median(looks):g}" if looks else ""
            print(f"| {label} | {len(ours)} | {' | '.join(cells)} | {analysed} |", flush=True)


def _tally(truth: str | None, admitted_as: set[str | None]) -> tuple[bool, bool]:
    if truth is None:
        return bool(admitted_as), False
    return truth in admitted_as, bool(admitted_as - {truth})


def _stills(photos: Iterable[tuple[str | None, Path]]) -> Iterator[Attempt]:
    return ((name, scenes.swaying(load_photo(path), _FRAMES)) for name, path in photos)


def _albums(people: Photos) -> Iterator[Attempt]:
    for name, photos in people.items():
        yield name, [frame for path in photos for frame in scenes.swaying(load_photo(path), 3)]


def lfw(bench: Bench) -> None:
    enrolled = bench.residents(seed=0, count=2 * _RESIDENTS)
    strangers = [photos[0] for name, photos in bench.lfw.items() if name not in enrolled]
    for half in (0, 1):
        residents = dict(list(enrolled.items())[half::2])
        spare = {name: bench.lfw[name][3:] for name in residents}
        visits = [(name, photo) for name, photos in spare.items() for photo in photos]
        rows = {
            f"LFW residents, one photo a visit, gallery {half + 1}": _stills(visits),
            f"LFW residents, all photos in one visit, gallery {half + 1}": _albums(spare),
            f"LFW strangers, gallery {half + 1}": _stills((None, p) for p in strangers[half::2]),
        }
        bench.measure(residents, rows, liveness=False)


def masks(bench: Bench) -> None:
    people = listing(bench.data / "mfr2")
    for half in (0, 1):
        inside, outside = people[half::2], people[1 - half :: 2]
        enrolled = {person.name: sorted(person.glob("clear*")) for person in inside}
        worn = {person.name: sorted(person.glob("masked*")) for person in inside}
        rows = {
            f"MFR2 masked, one photo a visit, gallery {half + 1}": _stills(
                (name, photo) for name, photos in worn.items() for photo in photos
            ),
            f"MFR2 masked, all photos in one visit, gallery {half + 1}": _albums(worn),
            f"MFR2 strangers, gallery {half + 1}": _stills(
                (None, photo) for person in outside for photo in listing(person)
            ),
        }
        bench.measure(bench.residents(1, _RESIDENTS - len(inside)) | enrolled, rows, liveness=False)


def nuaa(bench: Bench) -> None:
    live, names = bench.data / "nuaa" / "live", ("0001", "0004", "0007")
    localizer, random = localizer_for("yunet", None), np.random.default_rng(0)

    def close(frame: Array, times: float) -> Array:
        faces = find_in_photo(localizer, frame)
        return scenes.cropped(frame, faces[0], times) if faces else frame

    spoilers: dict[str, Callable[[Array], Array]] = {
        "as recorded": lambda frame: frame,
        "darkened": lambda frame: scenes.noisy(frame * 0.4, 4, random),
        "grey": scenes.grey,
        "cropped to 1.2 faces": lambda frame: close(frame, 1.2),
        "cropped to 1.7 faces": lambda frame: close(frame, 1.7),
    }
    for date in ("01", "02"):
        first = {name: sorted((live / name).glob(f"*_{date}"))[-1] for name in names}
        enrolled = {name: listing(sequence)[::12] for name, sequence in first.items()}
        others = [
            s for s in sorted(live.glob("*/*")) if s.parent.name not in names or s.name[-2:] != date
        ]
        # Each recording gives three visits of twelve frames.
        visits = [
            (
                s.parent.name if s.parent.name in names else None,
                scenes.frames_of(s)[start : start + 12],
            )
            for s in others
            for start in (0, 12, 24)
        ]
        rows: dict[str, Iterable[Attempt]] = {
            f"NUAA live, enrolled on date {date}": [visit for visit in visits if visit[0]],
            f"NUAA strangers, enrolled on date {date}": [visit for visit in visits if not visit[0]],
        }
        prints = [s for name in names for s in listing(bench.data / "nuaa" / "print" / name)]
        for label, spoil in spoilers.items() if date == "01" else ():
            rows[f"NUAA prints, {label}"] = _spoiled(prints, spoil)
        bench.measure(bench.residents(2, _RESIDENTS - 3) | enrolled, rows, liveness=True, fps=5)


def _spoiled(sources: list[Path], spoil: Callable[[Array], Array]) -> Iterator[Attempt]:
    return ((None, list(map(spoil, scenes.frames_of(source)))) for source in sources)


def poor(bench: Bench) -> None:
    """Everybody through one bad camera: LFW made grey and harshly lit, then real faces94 too."""
    random = np.random.default_rng(0)

    def spoiled(path: Path) -> Path:
        target = bench.work / f"poor-{path.parent.name}-{path.stem}.png"
        cv2.imwrite(str(target), harsh_grey(load_photo(path), random))
        return target

    residents = bench.residents(3)
    strangers = [photos[0] for name, photos in bench.lfw.items() if name not in residents][::3]
    rows = {
        "Poor camera (LFW), residents": _stills((n, spoiled(bench.lfw[n][3])) for n in residents),
        "Poor camera (LFW), strangers": _stills((None, spoiled(photo)) for photo in strangers),
    }
    bench.measure({n: list(map(spoiled, own)) for n, own in residents.items()}, rows, False)
    people = {person.name: listing(person) for person in listing(bench.data / "faces94")}
    inside, outside = list(people)[::2], list(people)[1::2]

    def talking(name: str) -> list[Array]:
        return [load_photo(spoiled(frame)) for frame in people[name][8:]]

    rows = {
        "Poor camera (faces94), residents": ((name, talking(name)) for name in inside),
        "Poor camera (faces94), strangers": ((None, talking(name)) for name in outside),
    }
    bench.measure({name: list(map(spoiled, people[name][:3])) for name in inside}, rows, False)


def main() -> None:
    experiments = {run.__name__: run for run in (lfw, masks, nuaa, poor)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("only", nargs="*", default=[*experiments, "budget"])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments.data, Path(work), held_out_lfw(arguments.data), FixedThreshold())
        print("| Visits | Count | Facelatch admits | Fixed 0.363 | Fixed 0.5 | Analysed frames |")
        print("|---" * 6 + "|")
        for name in arguments.only:
            if name in experiments:
                experiments[name](bench)
        if "budget" in arguments.only:
            budget.report(lfw_people(arguments.data))


if __name__ == "__main__":
    main()
