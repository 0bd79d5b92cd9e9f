"""Who gets in, beside the usual fixed-threshold rule on the same visits.

    python -m benchmarks.accuracy DATA [lfw masks nuaa poor]

Residents and strangers come from the half of LFW that the cohort has not seen. The strongest peer
is given, in hindsight, the lowest threshold at which it admits none of the experiment's strangers.
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from benchmarks import scenes
from benchmarks.galleries import FixedThreshold, Photos, enrol, held_out_lfw, parts_of
from edge_runtime.arrays import Array
from edge_runtime.camera.recordings import listing
from training.evaluation.summary import Rate
from training.methods.conditions import harsh_grey
from training.photos import load_photo

_RESIDENTS = 60
_FRAMES = 8
# OpenCV's suggestion.
_USUAL_THRESHOLD = 0.363

# The true name, or None for somebody who must stay out, and the frames.
Attempt = tuple[str | None, list[Array]]


@dataclass(frozen=True)
class Played:
    truth: str | None
    # Whom we admitted, with None for a look-alike whom we did not name.
    ours: set[str | None]
    # The peer's best name and cosine in each frame.
    theirs: list[tuple[str, float]]

    def named_above(self, threshold: float) -> set[str | None]:
        return {name for name, cosine in self.theirs if cosine > threshold}


@dataclass
class Bench:
    data: Path
    work: Path
    lfw: Photos
    fixed: FixedThreshold
    played: dict[str, list[Played]] = field(default_factory=dict)

    def residents(self, seed: int, count: int = _RESIDENTS) -> dict[str, list[Path]]:
        """People with a photo to spare, enrolled from their first three."""
        names = [name for name, photos in self.lfw.items() if len(photos) > 3]
        chosen = np.random.default_rng(seed).choice(names, count, replace=False).tolist()
        return {name: list(self.lfw[name][:3]) for name in chosen}

    def measure(
        self, enrolled: Photos, rows: Mapping[str, Iterable[Attempt]], liveness: bool, fps: int = 15
    ) -> None:
        parts = parts_of(enrol(self.work, enrolled))
        names, gallery = self.fixed.gallery(enrolled)
        for label, attempts in rows.items():
            for truth, frames in attempts:
                # Somebody whom training could not enrol counts as refused.
                visits = [v for v in scenes.watch(parts, frames, fps, liveness) if v.granted]
                cosines = np.stack([self.fixed.embed(frame) for frame in frames[:12]]) @ gallery.T
                best = [(names[row.argmax()], float(row.max())) for row in cosines]
                played = Played(truth, {visit.person for visit in visits}, best)
                self.played.setdefault(label, []).append(played)

    def report(self) -> None:
        """Print one experiment's rows, and forget them."""
        strangers = (p for each in self.played.values() for p in each if p.truth is None)
        strictest = max(cosine for played in strangers for _, cosine in played.theirs)
        for label, each in self.played.items():
            cells = [
                _tally(each, [played.ours for played in each]),
                _tally(each, [played.named_above(_USUAL_THRESHOLD) for played in each]),
                _tally(each, [played.named_above(strictest) for played in each]),
            ]
            print(f"| {label} | {len(each)} | {' | '.join(cells)} | {strictest:.3f} |", flush=True)
        self.played.clear()


def _tally(visits: Sequence[Played], answers: Sequence[set[str | None]]) -> str:
    """A resident counts as admitted only under their own name."""
    pairs = [(visit.truth, names) for visit, names in zip(visits, answers, strict=True)]
    admitted = Rate.of(truth in names if truth else names for truth, names in pairs)
    misnamed = sum(bool(truth and names - {truth, None}) for truth, names in pairs)
    unnamed = sum(bool(truth) and names == {None} for truth, names in pairs)
    low, high = admitted.interval
    return (
        f"{admitted.count} ({low:.1%} to {high:.1%})"
        + f", {misnamed} misnamed" * bool(misnamed)
        + f", {unnamed} unnamed" * bool(unnamed)
    )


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
            "LFW residents, one photo a visit": _stills(visits),
            "LFW residents, all photos in one visit": _albums(spare),
            "LFW strangers": _stills((None, p) for p in strangers[half::2]),
        }
        bench.measure(residents, rows, liveness=False)


def masks(bench: Bench) -> None:
    people = listing(bench.data / "mfr2")
    for half in (0, 1):
        inside, outside = people[half::2], people[1 - half :: 2]
        enrolled = {person.name: sorted(person.glob("clear*")) for person in inside}
        worn = {person.name: sorted(person.glob("masked*")) for person in inside}
        rows = {
            "MFR2 masked, one photo a visit": _stills(
                (name, photo) for name, photos in worn.items() for photo in photos
            ),
            "MFR2 masked, all photos in one visit": _albums(worn),
            "MFR2 strangers": _stills(
                (None, photo) for person in outside for photo in listing(person)
            ),
        }
        bench.measure(bench.residents(1, _RESIDENTS - len(inside)) | enrolled, rows, liveness=False)


def nuaa(bench: Bench) -> None:
    live, names = bench.data / "nuaa" / "live", ("0001", "0004", "0007")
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
            "NUAA live": [visit for visit in visits if visit[0]],
            "NUAA strangers": [visit for visit in visits if not visit[0]],
        }
        bench.measure(bench.residents(2, _RESIDENTS - 3) | enrolled, rows, liveness=True, fps=5)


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
    parser.add_argument("only", nargs="*", default=list(experiments))
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - experiments.keys():
        parser.error(f"no experiment {min(unknown)}; choose from {', '.join(experiments)}")
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(arguments.data, Path(work), held_out_lfw(arguments.data), FixedThreshold())
        print("| Visits | Count | Facelatch admits | Fixed 0.363 | Best fixed | Its threshold |")
        print("|---" * 6 + "|")
        for name in arguments.only:
            experiments[name](bench)
            bench.report()


if __name__ == "__main__":
    main()
