"""Whether poor light refuses one group of people before another.

    python -m benchmarks.fairness DATA

Everybody in `london` sat in one studio. Their portraits are exposed again through one simulated
camera, to be enrolled, and to visit a door that knows them from their other portrait.
"""

import csv
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from benchmarks import scenes
from benchmarks.galleries import enrol, parts_of
from edge_runtime.arrays import Array
from edge_runtime.vision.photo import find_in_photo
from edge_runtime.vision.quality import assess
from training.photos import load_photo
from training.stages import Choices, Stages

STOPS = (2, 1.5, 1, 0, -1, -2, -3, -4, -5, -5.5, -6, -7, -7.5, -8)
_GAMMA = 2.2
_NOISE = 4
_PIXELS = 360
_FRAMES = 5

# For each test, the share of each group that it refused.
Rates = dict[str, dict[str, float]]


def exposed(portrait: Array, stops: float, random: np.random.Generator) -> Array:
    return scenes.noisy(portrait * np.float32(2 ** (stops / _GAMMA)), _NOISE, random)


class Studio:
    def __init__(self, data: Path, work: Path, choices: Choices, most: int = 100) -> None:
        """Takes `most` people of each group."""
        self.groups: dict[str, list[str]] = defaultdict(list)
        with (data / "london-people.csv").open() as file:
            for row in csv.DictReader(file):
                group = self.groups[row["face_eth"].partition("/")[0]]
                group += [row["face_id"]] * (len(group) < most)
        folders = {name: data / "london" / name for own in self.groups.values() for name in own}
        neutral = {name: [folder / "neutral.jpg"] for name, folder in folders.items()}
        self._parts = parts_of(enrol(work, neutral, choices))
        self._finder, self._work = Stages(choices).new_finder(), work
        self._portraits = {
            name: cv2.resize(
                load_photo(folder / "smiling.jpg"), (_PIXELS, _PIXELS), interpolation=cv2.INTER_AREA
            )
            for name, folder in folders.items()
        }

    def refusals(self, stops: float) -> Rates:
        rates: Rates = defaultdict(dict)
        for group, names in self.groups.items():
            refused = [self._refusals(name, stops) for name in names]
            for test in refused[0]:
                rates[test][group] = float(np.mean([each[test] for each in refused]))
        return rates

    def _refusals(self, name: str, stops: float) -> dict[str, bool]:
        random, portrait = np.random.default_rng(int(name)), self._portraits[name]
        frames = [exposed(frame, stops, random) for frame in scenes.swaying(portrait, _FRAMES)]
        cv2.imwrite(str(self._work / "photo.bmp"), frames[0])
        visits = scenes.watch(self._parts, frames, liveness=False)
        faces = find_in_photo(self._parts.localizer, frames[0])
        quality = assess(frames[0], faces[0]) if faces else None
        return {
            "enrolment": not self._finder.in_file(self._work / "photo.bmp").faces,
            "door": name not in scenes.granted(visits),
            # A grey face cannot pass liveness. Where the door refuses anyway, that is no matter.
            "door, or as grey": name not in scenes.granted(visits) or not quality or quality.grey,
        }


def gap(shares: Iterable[float]) -> float:
    """In percentage points."""
    return 100 * float(np.ptp(list(shares)))


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as work:
        studio = Studio(data, Path(work), Choices())
        heads = [f"{group} ({len(names)})" for group, names in studio.groups.items()]
        print("| Stops | Refused at |", " | ".join(heads), "| Gap |\n" + "|---" * 7 + "|")
        for stops in STOPS:
            for test, shares in studio.refusals(stops).items():
                cells = " | ".join(f"{share:.0%}" for share in shares.values())
                print(f"| {stops:+} | {test} | {cells} | {gap(shares.values()):.0f} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
