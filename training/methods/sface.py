"""Training the default method: one template for each person, from SFace's embeddings."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_runtime.arrays import Array, Arrays, unit
from edge_runtime.bundle.networks import Network
from edge_runtime.methods.method import sum_by_person
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import align
from export.cosine_scorer import Normalizer
from training.calibration.cosine import Faces, calibrate_cosine
from training.calibration.result import Calibrated
from training.methods.base import Fitted, Sample
from training.methods.conditions import masked
from training.models import network_graphs
from training.shipped.strangers import load_shipped

# What a photo, its mirror image and its copy behind a drawn mask add to a template.
_VARIANT_WEIGHTS = np.array([1, 1, 0.7], np.float32)


def embed_variants(embedder: Network, aligned: Array) -> Array:
    """(3, 128): the face as it is, mirrored, and behind a drawn mask."""
    random = np.random.default_rng(int(aligned[56].sum()))
    variants = aligned, aligned[:, ::-1].copy(), masked(aligned, random)
    return np.vstack([embedder(face=face[None])[0] for face in variants])


def photo_templates(normalizer: Normalizer, variants: Array) -> Array:
    """(n, 128) templates from (n, 3, 128) variants."""
    return unit(_VARIANT_WEIGHTS @ normalizer.signatures(variants))


class SFaceTrainer:
    """With `per_photo` the gallery keeps every photo, which the papers' weights need."""

    def __init__(self, folder: Path | None, per_photo: bool = False) -> None:
        self._graphs = network_graphs("embedder", folder)
        self._per_photo = per_photo
        self._normalizer = load_shipped().normalizer

    @cached_property
    def _embedder(self) -> Network:
        return Network(self._graphs["embedder.int8.onnx"])

    def describe(self, image: Array, face: Face) -> Arrays:
        variants = embed_variants(self._embedder, align(image, face.landmarks))
        return {"variants": variants, "strength": np.array(np.linalg.norm(variants[0]))}

    def signatures(self, described: Sequence[Arrays]) -> Array:
        """(n, 128): each face as the door would see it."""
        return self._normalizer.signatures(_variants(described)[:, 0])

    def templates(self, described: Sequence[Arrays]) -> Array:
        return photo_templates(self._normalizer, _variants(described))

    def fit(self, samples: Sequence[Sample]) -> Fitted:
        described = [sample.features for sample in samples]
        templates, owners = self.templates(described), np.array([s.person for s in samples])
        if not self._per_photo:
            templates, owners = unit(sum_by_person(templates, owners)), np.unique(owners)
        return Fitted(
            graphs=self._graphs,
            gallery={"template": templates.astype(np.float16), "owner": owners.astype(np.int32)},
            people={"length": np.linalg.norm(sum_by_person(templates, owners), axis=1)},
        )

    def calibrate(
        self,
        names: Sequence[str],
        samples: Sequence[Sample],
        strangers: Mapping[str, Sequence[Arrays]],
        false_accept: float,
    ) -> Calibrated:
        described = [sample.features for sample in samples]
        faces = Faces(
            np.array([sample.person for sample in samples]),
            self.signatures(described),
            self.templates(described),
            np.array([features["poor"] for features in described]),
        )
        outsiders = {name: self.signatures(own) for name, own in strangers.items()}
        return calibrate_cosine(names, faces, outsiders, false_accept)


def _variants(described: Sequence[Arrays]) -> Array:
    return np.stack([features["variants"] for features in described])
