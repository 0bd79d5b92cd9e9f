"""The methods that need no download: `pca`, `ica`, `lda` and `2dlda`.

They differ only in what training put into the two graphs; export.subspace describes the tensors.
"""

import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import GALLERY
from edge_runtime.bundle.networks import Networks
from edge_runtime.methods.method import Reading, first_templates
from edge_runtime.methods.standard_face import standard_face, texture
from edge_runtime.vision.face import Face

BUILTIN_METHODS = ("pca", "ica", "lda", "2dlda")
SCORER_INPUTS = ("means", "offsets", "factors", "shifts", "templates")
# Below this deviation in grey levels, a face's texture is mostly noise.
_LEAST_CONTRAST = 5.0


def by_area(rows: Array) -> Array:
    """A gallery array with its areas first, as the scorer takes it."""
    return np.ascontiguousarray(rows.swapaxes(0, 1), np.float32)


def best_match(likeness: Array, starts: Array) -> Array:
    """(..., n_areas, n_templates) -> (..., n_people): each area's best photo, averaged."""
    match: Array = np.maximum.reduceat(likeness, starts, axis=-1).mean(axis=-2)
    return match


class Subspace:
    different_below = 0.2

    def __init__(self, contents: Contents, networks: Networks) -> None:
        self._projection = networks.get(contents, "projection")
        self._scorer = networks.get(contents, "scorer")
        gallery = contents.arrays(GALLERY)
        self._starts = first_templates(gallery["owner"])
        self._gallery = {
            name: by_area(gallery.pop(name)) for name in SCORER_INPUTS if name in gallery
        }

    def read(self, image: Array, face: Face) -> Reading:
        return self.compare(standard_face(image, face.landmarks))

    def compare(self, face: Array) -> Reading:
        """Score a face that is already in the standard position."""
        (features,), (directions,) = self._projection(textures=texture(face)[None])
        scores, likeness = self._scorer(features=features, directions=directions, **self._gallery)
        return Reading(
            scores=scores,
            match=best_match(likeness, self._starts),
            signature=unit(directions.ravel()),
            clear=bool(face[::4, ::4].std() >= _LEAST_CONTRAST),
        )
