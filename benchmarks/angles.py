"""Residents who tilt their heads, and photos that were saved sideways or upside down.

python -m benchmarks.angles DATA
"""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from benchmarks import scenes
from benchmarks.galleries import enrol, held_out_lfw, parts_of
from edge_runtime.arrays import Array
from edge_runtime.pipeline.parts import Parts
from training.photos import load_photo

_RESIDENTS = 55


def rolled(image: Array, degrees: float) -> Array:
    """Clockwise, about the middle."""
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), -degrees, 1)
    return cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)


def admitted(parts: Parts, people: Mapping[str, list[Path]], degrees: float) -> int:
    count = 0
    for name, own in people.items():
        frames = scenes.swaying(rolled(load_photo(own[1]), degrees), 6)
        count += name in scenes.granted(scenes.watch(parts, frames, liveness=False))
    return count


def main(data: Path) -> None:
    cv2.setNumThreads(1)
    # The end of the alphabet, on which the roll network was not fitted.
    known = [(name, own) for name, own in held_out_lfw(data).items() if len(own) > 1]
    people = dict(known[-_RESIDENTS:])
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        parts = parts_of(enrol(work, {name: own[:1] for name, own in people.items()}))
        for degrees in (0, 15, -28, 28, 36, -45, 60):
            print(f"| Rolled by {degrees}° | {admitted(parts, people, degrees)} of {len(people)} |")
        for turns in (1, 2, 3):
            for name, own in people.items():
                cv2.imwrite(str(work / f"{name}.png"), np.rot90(load_photo(own[0]), turns))
            parts = parts_of(enrol(work, {name: [work / f"{name}.png"] for name in people}))
            print(f"| Enrolled at {90 * turns}° | {admitted(parts, people, 0)} of {len(people)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
