"""Training what ranks people over a track: the weights, the outlier rejection and the filter."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from edge_runtime.arrays import Array, Arrays
from edge_runtime.errors import FacelatchError
from edge_runtime.fusion.expression import Flow, FlowGallery
from edge_runtime.fusion.outliers import WINDOW_FRAMES, face_shape, robust_covariance
from edge_runtime.fusion.pose import Eigenspaces
from edge_runtime.fusion.ranking import FusionSettings
from edge_runtime.methods.standard_face import TEXTURE_SIZE
from edge_runtime.vision.face import Face
from training.methods.base import Fitted, Sample
from training.papers import poses, transitions
from training.papers.localization import cut_patch, inner_face
from training.papers.projections import TwoDLDA
from training.papers.shipped import load_localization_error, load_pose_classes, load_pose_model


class FusionTraining(FusionSettings, frozen=True):
    """The device's settings, and those that only training needs (docs/method/papers.md)."""

    pose_model: str = ""
    view_dimensions: Annotated[int, Meta(ge=1, le=100)] = 5
    pose_classes: str = ""
    pose_clusters: Literal["auto", "kmeans", "shared"] = "auto"
    pose_features: Literal["2dlda", "pca"] = "2dlda"
    pose_transitions: Literal["table", "counted"] = "table"
    kernel_width: Annotated[float, Meta(ge=0.01, le=100)] = 1.0


SETTING_NAMES = frozenset(FusionTraining.__struct_fields__)

# The filter's table and its cost for each frame grow with the square of this.
MAX_FILTER_PEOPLE = 2000
# k-means needs a typical person to show each pose about twice.
_PHOTOS_TO_CLUSTER = 2 * len(poses.POSES)
_PLANE_WARPS = 4000
_SAMPLED_PHOTOS = 200
# In pixels of the standard face. A few alike photos would put O_max below any frame's flow.
_LEAST_LARGEST_FLOW = 6.0
# Deviations that are no error of localization: a landmark's, in face sizes, and the head's roll.
_JITTER = 0.02
_ROLL_RADIANS = 0.17


class FusionTrainer:
    """Its pose models may be replaced before `fit`, which leaves a `contact_sheet` of a filter."""

    def __init__(self, settings: FusionTraining, n_areas: int, localizer_name: str) -> None:
        self.settings, self._n_areas, self._localizer_name = settings, n_areas, localizer_name
        self.needs_photos = settings.needs_pixels or settings.reject_outliers
        self.pose_model = load_pose_model(settings.pose_model)
        self.pose_classes = load_pose_classes(settings.pose_classes)
        self.contact_sheet: bytes | None = None
        rank = self.pose_model.axes.shape[1]
        if settings.pose_weights and settings.view_dimensions > rank:
            raise FacelatchError(
                f"The pose model has {rank} dimensions, fewer than view_dimensions. Make a larger "
                "one with 'facelatch refit pose --dimensions N', and set pose_model to it."
            )

    def describe(self, image: Array, face: Face) -> Arrays:
        return {"patch": cut_patch(image, face), "shape": face_shape(face)}

    def fit(self, samples: Sequence[Sample]) -> Fitted:
        settings = self.settings
        shipped = {name: getattr(settings, name) for name in FusionSettings.__struct_fields__}
        fitted = Fitted(settings={"fusion": shipped})
        if settings.reject_outliers:
            self._fit_shapes(samples, fitted)
        if settings.expression_weights:
            self._fit_expression(samples, fitted)
        if settings.pose_weights:
            self._fit_pose(samples, fitted)
        if settings.fusion == "filter":
            self._fit_filter(samples, fitted)
        return fitted

    def _fit_shapes(self, samples: Sequence[Sample], fitted: Fitted) -> None:
        """Seeds are draws from the photos' robust Gaussian, so that none is any one person's."""
        shapes = np.array([one.features["shape"] for one in _some(samples)])
        rolled = _ROLL_RADIANS * (np.median(shapes, axis=0).reshape(-1, 2) @ [[0, 1], [-1, 0]])
        usual = self.pose_model.shape_covariance + np.outer(rolled, rolled)
        whitening = np.linalg.cholesky(np.linalg.inv(usual + _JITTER**2 * np.eye(len(usual))))
        model = robust_covariance(shapes @ whitening)
        draws = np.random.default_rng(0).standard_normal((WINDOW_FRAMES // 2, len(usual)))
        seeds = model.centre + np.vstack([draws, -draws]) * model.scales @ model.axes
        fitted.tables["shape_seeds"] = seeds @ np.linalg.inv(whitening)
        fitted.tables["shape_whitening"] = whitening

    def _fit_expression(self, samples: Sequence[Sample], fitted: Fitted) -> None:
        flow = Flow(self.pose_model.mean_face)
        flows = np.array([flow.to(face) for face in _faces(samples)], np.float16)
        some = _some(flows)
        gallery = FlowGallery(some, self._n_areas)
        floor = some[0] + np.array([_LEAST_LARGEST_FLOW, 0])
        largest = [gallery.magnitudes(one).max(axis=1) for one in some]
        largest.append(gallery.magnitudes(floor)[:, 0])
        fitted.gallery["flow"] = flows
        fitted.tables["largest_flow"] = np.max(largest, axis=0)
        fitted.tables["mean_face"] = self.pose_model.mean_face

    def _fit_pose(self, samples: Sequence[Sample], fitted: Fitted) -> None:
        model, rank = self.pose_model, self.settings.view_dimensions
        views = replace(model, axes=model.axes[:, :rank], variances=model.variances[:, :rank])
        thumbnails = poses.thumbnails_of(_faces(samples))
        angles = [views.pose(pixels, self.settings.nearest_views) for pixels in thumbnails]
        fitted.gallery["pose"] = np.array(angles, np.float32)
        fitted.tables |= {f"view_{f.name}": getattr(views, f.name) for f in fields(Eigenspaces)}

    def _fit_filter(self, samples: Sequence[Sample], fitted: Fitted) -> None:
        settings, faces = self.settings, _faces(samples)
        owners = np.array([sample.person for sample in samples])
        if owners[-1] >= MAX_FILTER_PEOPLE:
            raise FacelatchError(
                f"The filter is limited to {MAX_FILTER_PEOPLE} people. Use --fusion weighted."
            )
        thumbnails, classes = poses.thumbnails_of(faces), self.pose_classes
        labels = classes.classify(thumbnails)
        if self._clusters(owners, labels):
            labels = poses.cluster_poses(thumbnails, owners, classes)
            if len(np.unique(labels)) < len(poses.POSES):
                raise FacelatchError(
                    "The photos do not fall into seven poses. Enrol clips in which people turn "
                    "their heads, or set pose_clusters=shared."
                )
            classes = poses.fit_pose_classes(thumbnails, labels, settings.pose_features)
        classifiers = poses.personal_classifiers(classes, thumbnails, labels, owners)
        counted = settings.pose_transitions == "counted"
        fitted.tables["pose_transitions"] = (
            transitions.count_transitions(labels, owners) if counted else transitions.TABLE_1
        )
        fitted.tables["pose_projection"] = classifiers.projection
        fitted.people["pose_means"] = classifiers.means
        logs = transitions.log_kernel(*self._plane(samples, owners), settings.kernel_width)
        fitted.pairs["log_kernel"] = logs.astype(np.float32)
        self.contact_sheet = poses.contact_sheet(faces, labels)

    def _clusters(self, owners: Array, shared_labels: Array) -> bool:
        """Whether to find the poses by k-means. Frontal clips would give seven frontal ones."""
        if self.settings.pose_clusters == "shared":
            return False
        enough = np.median(np.bincount(owners)) >= _PHOTOS_TO_CLUSTER
        if self.settings.pose_clusters == "auto":
            shares = np.bincount(shared_labels, minlength=len(poses.POSES)) / len(owners)
            return bool(enough and shares.min() >= 0.03)
        if not enough:
            raise FacelatchError(
                f"pose_clusters=kmeans needs {_PHOTOS_TO_CLUSTER} photos of a typical person. "
                "Enrol clips in which people turn their heads, or set pose_clusters=shared."
            )
        return True

    def _plane(self, samples: Sequence[Sample], owners: Array) -> tuple[Array, Array]:
        """Points and their owners in a 2DLDA plane, whatever method gives the likelihood."""
        error, random = load_localization_error(self._localizer_name), np.random.default_rng(0)
        count = int(np.clip(_PLANE_WARPS // len(samples), 2, 8))
        warps = [error.warps(one.features["patch"], count, random) for one in samples]
        vectors, labels = np.reshape(warps, (count * len(samples), -1)), owners.repeat(count)
        return TwoDLDA(TEXTURE_SIZE).fit_transform(vectors, labels), labels


def _some(rows: Any) -> Any:
    return rows[:: -(-len(rows) // _SAMPLED_PHOTOS)]


def _faces(samples: Sequence[Sample]) -> list[Array]:
    return [inner_face(sample.features["patch"]) for sample in samples]
