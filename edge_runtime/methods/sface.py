"""The default method: SFace's embedding against each person's template."""

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import GALLERY, PEOPLE
from edge_runtime.bundle.networks import Networks
from edge_runtime.methods.method import Reading, first_templates
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import align

# Turns a cosine into a log-likelihood, up to a constant.
_CONCENTRATION = 20.0
# Noise and near-black pictures embed shorter than this, and resemble one another.
_MIN_STRENGTH = 6.5


class SFace:
    different_below = 0.25

    def __init__(self, contents: Contents, networks: Networks) -> None:
        self._embedder = networks.get(contents, "embedder")
        self._scorer = networks.get(contents, "scorer")
        gallery = contents.arrays(GALLERY)
        self._templates = np.ascontiguousarray(gallery["template"].T, np.float32)
        # Where a person has several templates, they count as their mean, scaled to length one.
        self._lengths = contents.arrays(PEOPLE)["length"]
        self._starts = first_templates(gallery["owner"])

    def read(self, image: Array, face: Face) -> Reading:
        (embedding,) = self._embedder(face=align(image, face.landmarks)[None])
        cosines, signature = self._scorer(embedding=embedding, templates=self._templates)
        match = cosines[0]
        if len(match) > len(self._lengths):
            match = np.add.reduceat(match, self._starts) / self._lengths
        clear = bool(np.linalg.norm(embedding) >= _MIN_STRENGTH)
        return Reading(_CONCENTRATION * cosines, match, signature[0], clear)
