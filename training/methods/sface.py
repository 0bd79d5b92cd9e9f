"""Training the default method: one template for each person, from SFace's embeddings."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from edge_runtime.arrays import Array, Arrays, unit
from edge_runtime.bundle.networks import Network
from edge_runtime.methods.method import first_templates, sum_by_person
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
# Above this cosine, two photos of a person begin to repeat each other.
_SAME_LOOK = 0.6


def embed_variants(embedder: Network, aligned: Array) -> Array:
    """(3, 128): the face as it is, mirrored, and behind a drawn mask."""
    random = np.random.default_rng(int(aligned[56].sum()))
    variants = aligned, aligned[:, ::-1].copy(), masked(aligned, random)
    return np.vstack([embedder(face=face[None])[0] for face in variants])


def photo_templates(normalizer: Normalizer, variants: Array) -> Array:
    """(n, 128) templates from (n, 3, 128) variants."""
    return unit(_VARIANT_WEIGHTS @ normalizer.signatures(variants))


def photo_shares(templates: Array, owners: Array) -> Array:
    """What each photo counts for in its person's template: one over how many there are like it.

    So each look counts about once, and a long clip does not drown the one photo with glasses.
    """
    people = np.split(templates, first_templates(owners)[1:])
    alike = (np.maximum(own @ own.T - _SAME_LOOK, 0).sum(axis=1) for own in people)
    shares: Array = (1 - _SAME_LOOK) / np.concatenate(list(alike))
    return shares


def faces_of(normalizer: Normalizer, variants: Array, owners: Array) -> Faces:
    templates = photo_templates(normalizer, variants)
    parts = templates * photo_shares(templates, owners)[:, None]
    return Faces(owners, normalizer.signatures(variants[:, 0]), parts)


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

    def fit(self, samples: Sequence[Sample]) -> Fitted:
        faces, cohort = self._faces(samples), load_shipped().cohort
        sums = sum_by_person(faces.parts, faces.owners)
        rows, owners = (faces.parts, faces.owners) if self._per_photo else (sums, range(len(sums)))
        gallery: Arrays = {
            "template": unit(rows).astype(np.float16),
            "owner": np.array(owners, np.int32),
        }
        people = {"length": np.ones(len(sums), np.float32)}
        if len(rows) > len(sums):
            gallery["share"] = np.linalg.norm(rows, axis=1)
            people["length"] = np.linalg.norm(sums, axis=1)
        tables = {"cohort": cohort.centres.astype(np.float16), "cohort_bias": cohort.biases}
        return Fitted(self._graphs, gallery, people, tables=tables)

    def calibrate(
        self,
        names: Sequence[str],
        samples: Sequence[Sample],
        strangers: Mapping[str, Sequence[Arrays]],
        false_accept: float,
    ) -> Calibrated:
        outsiders = {name: self.signatures(own) for name, own in strangers.items()}
        return calibrate_cosine(names, self._faces(samples), outsiders, false_accept)

    def _faces(self, samples: Sequence[Sample]) -> Faces:
        variants = _variants([sample.features for sample in samples])
        return faces_of(self._normalizer, variants, np.array([s.person for s in samples]))


def _variants(described: Sequence[Arrays]) -> Array:
    return np.stack([features["variants"] for features in described])
