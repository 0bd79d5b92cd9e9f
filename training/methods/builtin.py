"""Training `pca`, `ica`, `lda` (first paper, section 3) and `2dlda` (second paper, section 4)."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, to_builtins
from msgspec.structs import replace

from edge_runtime.arrays import Array, Arrays
from edge_runtime.bundle.networks import Network
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MAX_BUNDLE_BYTES, MIB
from edge_runtime.methods.method import first_templates
from edge_runtime.methods.standard_face import TEXTURE_SIZE, area_masks, texture
from edge_runtime.methods.subspace import best_match
from edge_runtime.vision.face import Face
from export import subspace
from export.subspace import Space
from training.calibration.conformal import calibrate_conformal
from training.calibration.result import Calibrated
from training.methods.base import Fitted, Sample, samples_of
from training.papers.localization import cut_patch, inner_face
from training.papers.mixtures import covariances_from, fit_mixtures, log_densities, main_axes
from training.papers.projections import fit_projection, whitening
from training.papers.shipped import load_localization_error, load_pose_model


class BuiltinSettings(Struct, frozen=True):
    """docs/method/papers.md explains each."""

    areas: Annotated[int, Meta(ge=1, le=16)] = 6
    dimensions: Annotated[int, Meta(ge=1, le=144)] = 49
    components: Annotated[int, Meta(ge=1, le=16)] = 3
    warps: Annotated[int, Meta(ge=2, le=1000)] = 48
    mixture_per: Literal["photo", "person"] = "photo"
    shrinkage: Annotated[float, Meta(ge=0.001, le=1)] = 0.5
    covariance_rank: Annotated[int, Meta(ge=0, le=144)] = 0
    ridge: Annotated[float, Meta(ge=0.0001, le=100)] = 0.1
    localization_error: str = ""


SETTING_NAMES = frozenset(BuiltinSettings.__struct_fields__)

# Projections are fitted on a sample of this many warps, so their cost stops growing.
_FITTING_WARPS = 3600
_FITTING_PHOTOS = 1200
_MOST_WARPS_OF_A_PHOTO = 200
# In the centre of the directions, the shipped mean face counts as this many residents. Without
# it a sole resident would be the centre, and have no direction.
_MEAN_FACE_PEOPLE = 3
# Unless it is set, covariances keep this many axes, or as many as fit in this much memory.
_USUAL_RANK = 8
_GAUSSIAN_BYTES = 6 * MIB
_FOLDS = 5
_CHUNK = 256


class BuiltinTrainer:
    signatures = None

    def __init__(self, method: str, localizer_name: str, settings: BuiltinSettings) -> None:
        square = math.isqrt(settings.dimensions) ** 2 == settings.dimensions
        if method == "2dlda" and (settings.areas != 1 or not square):
            raise FacelatchError(
                "2dlda keeps d by d numbers of the whole face. "
                "Set areas=1, and dimensions to a square such as 9 or 25."
            )
        self.method, self.settings = method, settings
        self.error = load_localization_error(localizer_name, settings.localization_error)
        self._mean_face = texture(load_pose_model().mean_face)
        self._fewest_people = 2 if method == "lda" else 1

    def describe(self, image: Array, face: Face) -> Arrays:
        return {"patch": cut_patch(image, face)}

    def fit(self, samples: Sequence[Sample]) -> Fitted:
        if samples[-1].person + 1 < self._fewest_people:
            raise FacelatchError(
                "lda learns what tells people apart, so it needs two of them. "
                "Add a person, or use --method pca."
            )
        settings = self._settings_for(len(samples))
        space = self.fit_space(samples)
        probes = _textures(samples[:: -(-len(samples) // 8)])
        projection = subspace.export_projection(space, probes)
        network, random = Network(projection), np.random.default_rng(0)
        scorer = subspace.export_scorer(settings.shrinkage)
        gallery: list[Arrays] = []
        for _, group in groupby(samples, lambda sample: sample.person):
            photos = list(group)
            means, axes = self._fit_gaussians(settings, network, photos, random)
            rows = subspace.gaussian_arrays(means, axes, settings.shrinkage)
            rows["templates"] = network(textures=_textures(photos))[1]
            if not gallery:
                features, directions = (output[-1] for output in network(textures=probes))
                covariances = covariances_from(axes, settings.shrinkage)
                fitted = log_densities(features[:, None], means, covariances).max(axis=(2, 3)).T
                subspace.check_scorer(scorer, rows, features, directions, fitted)
            gallery.append(rows)
        return Fitted(
            graphs={"projection.onnx": projection, "scorer.onnx": scorer},
            gallery={name: np.concatenate([rows[name] for rows in gallery]) for name in gallery[0]}
            | {"owner": _owners(samples)},
            settings={"builtin": to_builtins(settings) | {"localization_error": ""}},
        )

    def calibrate(
        self,
        names: Sequence[str],
        samples: Sequence[Sample],
        strangers: Mapping[str, Sequence[Arrays]],
        false_accept: float,
    ) -> Calibrated:
        scores = self.stranger_scores(samples, samples_of(strangers.values()))
        return calibrate_conformal(scores, len(names), false_accept)

    def stranger_scores(self, samples: Sequence[Sample], strangers: Sequence[Sample]) -> Array:
        """The best match of any photo of each resident, as if not enrolled, and each stranger.

        A projection sets apart the people that it was fitted on far better than it does
        newcomers, so each resident is scored in one that was fitted without them.
        """
        people = np.unique(_owners(samples))
        scores: list[float] = []
        for fold in range(min(_FOLDS, len(people))):
            held_out = set(people[fold::_FOLDS].tolist())
            if len(people) - len(held_out) >= self._fewest_people:
                space = self.fit_space([one for one in samples if one.person not in held_out])
                visitors = [one for one in samples if one.person in held_out]
                scores += _best_matches(space, samples, visitors, enrolled=True)
        if strangers:
            scores += _best_matches(self.fit_space(samples), samples, strangers, enrolled=False)
        return np.array(scores)

    def fit_space(self, samples: Sequence[Sample]) -> Space:
        """Each area's projection, fitted on warps of the photos under localization error."""
        settings, random = self.settings, np.random.default_rng(0)
        photos = _whole_people(samples, _FITTING_PHOTOS)
        count = min(_FITTING_WARPS // len(photos), _MOST_WARPS_OF_A_PHOTO)
        warps = np.concatenate([self.error.warps(_patch(one), count, random) for one in photos])
        people = _owners(photos).repeat(count)
        projections = [
            fit_projection(
                self.method,
                subspace.area_vectors(warps, mask),
                people,
                settings.dimensions,
                TEXTURE_SIZE,
            )
            for mask in area_masks(settings.areas, TEXTURE_SIZE)
        ]
        projected = subspace.project(projections, warps).swapaxes(0, 1)
        mixtures = people if settings.mixture_per == "person" else np.arange(len(warps)) // count
        share = _MEAN_FACE_PEOPLE / (_MEAN_FACE_PEOPLE + len(np.unique(people)))
        nobody = subspace.project(projections, self._mean_face[None])[0]
        return Space(
            projections,
            whitening=np.array([whitening(area, mixtures, settings.ridge) for area in projected]),
            centre=share * nobody + (1 - share) * projected.mean(axis=1),
            person_whitening=np.array([whitening(a, people, settings.ridge) for a in projected]),
        )

    def _fit_gaussians(
        self,
        settings: BuiltinSettings,
        network: Network,
        photos: Sequence[Sample],
        random: np.random.Generator,
    ) -> tuple[Array, Array | None]:
        """One person's means and `main_axes`, with photos and areas as the first two axes."""
        warps = (self.error.warps(_patch(photo), settings.warps, random) for photo in photos)
        features = np.array([network(textures=textures)[0] for textures in warps])
        if settings.mixture_per == "person":
            features = features.reshape(1, -1, *features.shape[2:])
        points = features.swapaxes(1, 2)
        means, covariances = fit_mixtures(points, settings.components, settings.shrinkage, random)
        # The gallery has a row for each photo, so a person's mixture is repeated.
        repeats = len(photos) // len(means)
        if covariances is None:
            return means.repeat(repeats, axis=0), None
        axes = main_axes(covariances, settings.shrinkage, settings.covariance_rank)
        return means.repeat(repeats, axis=0), axes.repeat(repeats, axis=0)

    def _settings_for(self, n_photos: int) -> BuiltinSettings:
        """The settings with a covariance rank that suits a gallery of this size."""
        settings = self.settings
        # The means take this much, and so does each axis of the covariances.
        unit_bytes = 4 * n_photos * settings.areas * settings.components * settings.dimensions
        rank = settings.covariance_rank or min(_USUAL_RANK, _GAUSSIAN_BYTES // unit_bytes - 1)
        rank = min(rank, settings.dimensions) if settings.shrinkage < 1 else 0
        size = unit_bytes * (1 + max(rank, 0))
        if size > MAX_BUNDLE_BYTES:
            raise FacelatchError(
                f"These settings need {size // MIB} MiB for {n_photos} photos, over the limit of "
                f"{MAX_BUNDLE_BYTES // MIB}. Lower covariance_rank, or enrol fewer photos."
            )
        if rank < 1:
            return replace(settings, shrinkage=1.0)
        return replace(settings, covariance_rank=rank)


def _best_matches(
    space: Space, samples: Sequence[Sample], visitors: Sequence[Sample], enrolled: bool
) -> list[float]:
    templates = _directions(space, samples).transpose(1, 2, 0)
    starts, owners = first_templates(_owners(samples)), _owners(visitors)
    directions, best = _directions(space, visitors), []
    for person in np.unique(owners):
        likeness = directions[owners == person].swapaxes(0, 1) @ templates
        match = best_match(likeness.swapaxes(0, 1), starts)
        best.append(float((np.delete(match, person, axis=1) if enrolled else match).max()))
    return best


def _directions(space: Space, samples: Sequence[Sample]) -> Array:
    chunks = (samples[start : start + _CHUNK] for start in range(0, len(samples), _CHUNK))
    return np.concatenate([space.transform(_textures(chunk))[1] for chunk in chunks])


def _whole_people(samples: Sequence[Sample], limit: int) -> list[Sample]:
    """At most `limit` photos, spread over the people and keeping several of each."""
    people = [list(group) for _, group in groupby(samples, lambda sample: sample.person)]
    if len(samples) <= limit:
        return list(samples)
    each = max(limit // len(people), 3)
    return [photo for own in _spread(people, limit // each) for photo in _spread(own, each)]


def _spread(items: list[Any], count: int) -> list[Any]:
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def _patch(sample: Sample) -> Array:
    return sample.features["patch"]


def _textures(samples: Sequence[Sample]) -> Array:
    return np.array([texture(inner_face(_patch(sample))) for sample in samples])


def _owners(samples: Sequence[Sample]) -> Array:
    return np.array([sample.person for sample in samples], np.int32)
