"""The default method: SFace's embedding against each person's template."""

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import GALLERY, PEOPLE
from edge_runtime.networks import Networks
from edge_runtime.scoring.method import Reading
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import align

# Turns a cosine into a log-likelihood, up to a constant.
_CONCENTRATION = 20.0
# Noise and near-black pictures embed shorter than this, and resemble one another.
_MIN_STRENGTH = 6.5


class SFace:
    """Its two areas, which are also its views, are the whole face and the face above a mask."""

    different_below = 0.25

    def __init__(self, contents: Contents, networks: Networks) -> None:
        self._embedder = networks.get(contents, "embedder")
        self._scorer = networks.get(contents, "scorer")
        gallery = contents.arrays(GALLERY)
        self._templates = np.ascontiguousarray(gallery["template"].swapaxes(0, 1), np.float32)
        # A person's templates are compared as their mean, scaled back to length one.
        self._lengths = contents.arrays(PEOPLE)["length"].T
        self._starts = np.searchsorted(gallery["owner"], np.arange(self._lengths.shape[1]))

    def read(self, image: Array, face: Face) -> Reading:
        (parts,) = self._embedder(face=align(image, face.landmarks)[None])
        cosines, signatures = self._scorer(parts=parts, templates=self._templates)
        match = cosines
        if cosines.shape != self._lengths.shape:
            match = np.add.reduceat(cosines, self._starts, axis=1) / self._lengths
        clear = bool(np.linalg.norm(parts.sum(axis=0)) >= _MIN_STRENGTH)
        return Reading(_CONCENTRATION * cosines, match, signatures[0], clear)
