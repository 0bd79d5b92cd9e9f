"""Fitting the network that reads a face's roll, from public faces that are turned at random.

python -m training.research.roll DATA
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from edge_runtime.arrays import Array
from edge_runtime.vision.face import Face
from edge_runtime.vision.roll import WEIGHTS, edges
from edge_runtime.vision.warp import STANDARD_LANDMARKS, similarity, warp
from training.methods.conditions import CONDITIONS
from training.models import localizer_for
from training.photos import load_photo

# One photo in so many of each set. The heads of pointing04 are turned, and level.
_SETS = {"lfw/[A-K]*/*": 2, "utkface/*/*": 3, "fiw/F0[0-4]*/*": 3, "pointing04/*/*": 2}
_TURNS_PER_PHOTO = 24
# The conditions are drawn on the aligned face, which lies this far inside its surroundings.
_MARGIN = 56
_INSIDE = slice(_MARGIN, _MARGIN + 112), slice(_MARGIN, _MARGIN + 112)


def examples(data: Path, random: np.random.Generator) -> Iterator[tuple[Array, float]]:
    localizer = localizer_for("yunet", None)
    for pattern, step in _SETS.items():
        for path in sorted(data.glob(pattern))[::step]:
            image = load_photo(path)
            faces = localizer.find(image, min(image.shape[:2]) / 6)
            if faces:
                yield from _turned(image, max(faces, key=lambda face: face.size), random)


def _turned(image: Array, face: Face, random: np.random.Generator) -> Iterator[tuple[Array, float]]:
    transform = similarity(face.landmarks, STANDARD_LANDMARKS + _MARGIN)
    clean = warp(image, transform, (112 + 2 * _MARGIN,) * 2)
    centre, size = transform @ [*face.centre, 1], face.size * np.hypot(*transform[0, :2])
    for index in range(_TURNS_PER_PHOTO):
        picture = clean
        if index % 3 == 0:
            picture = clean.copy()
            picture[_INSIDE] = CONDITIONS[random.integers(len(CONDITIONS))](clean[_INSIDE], random)
        # Most faces are nearly upright, and those need the finest reading.
        roll = random.uniform(-180, 180) if index % 4 == 0 else random.normal(0, 30)
        # The box of a rolled face is looser.
        slack = 0.03 + 0.05 * min(abs(roll) / 45, 1)
        side = size * random.lognormal(0, 1.5 * slack)
        corner = centre + random.normal(0, slack * size, 2) - side / 2
        yield edges(picture, Face(np.array([*corner, side, side]), face.landmarks, 1), -roll), roll


def main(data: Path) -> None:
    features, rolls = zip(*examples(data, np.random.default_rng(0)), strict=True)
    radians = np.radians(rolls, dtype=np.float32)
    network = MLPRegressor(hidden_layer_sizes=[64], max_iter=30, tol=0, random_state=0)
    warnings.simplefilter("ignore", ConvergenceWarning)
    network.fit(np.array(features), np.column_stack([np.cos(radians), np.sin(radians)]))
    layers = [
        part for pair in zip(network.coefs_, network.intercepts_, strict=True) for part in pair
    ]
    np.savez(WEIGHTS, *(layer.astype(np.float16) for layer in layers))
    print(f"Wrote {WEIGHTS}, from {len(rolls) // _TURNS_PER_PHOTO} photos.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
