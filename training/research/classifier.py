"""Both papers on arrays of cropped faces, in scikit-learn's manner."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from edge_runtime.arrays import Array
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.networks import Networks
from edge_runtime.errors import FacelatchError
from edge_runtime.fusion.outliers import robust_covariance
from edge_runtime.fusion.ranking import Fusion
from edge_runtime.fusion.rules import FramePosterior
from edge_runtime.methods.standard_face import FACE_SIZE
from edge_runtime.methods.subspace import BUILTIN_METHODS, Subspace
from training.assemble import fit_stage
from training.methods.base import Sample
from training.methods.registry import builtin_trainer, fusion_trainer
from training.papers.localization import pad_face

# Of the landmarks' spread over a face: the least deviation that the outlier rejection assumes.
_JITTER = 0.1


@dataclass(repr=False, eq=False)
class FaceClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Names faces one by one, or fuses a sequence of them.

    `method` is "pca", "ica" or "lda" (first paper) or "2dlda" (second paper), and `localizer`
    chooses the shipped model of localization error. The rest are as in docs/method/papers.md;
    None is the method's default.

    Faces are (height, width) grey or (height, width, 3) BGR, from 0 to 255, or floats from 0 to
    1. They are stretched to 120x170. `fit` exports the same graphs as `facelatch train`, and the
    answers come from the device's code.
    """

    method: str = "pca"
    localizer: str = "yunet"
    areas: int | None = None
    dimensions: int | None = None
    components: int | None = None
    warps: int | None = None
    mixture_per: str | None = None
    shrinkage: float | None = None
    covariance_rank: int | None = None
    ridge: float | None = None
    localization_error: str | None = None
    fusion: str | None = None
    expression_weights: bool | None = None
    pose_weights: bool | None = None
    normalize_areas: bool | None = None
    weigh_frames: bool | None = None
    nearest_views: int | None = None
    stop_at: float | None = None
    stop_after: int | None = None
    pose_model: str | None = None
    view_dimensions: int | None = None
    pose_classes: str | None = None
    pose_clusters: str | None = None
    pose_features: str | None = None
    pose_transitions: str | None = None
    kernel_width: float | None = None

    def fit(self, X: Iterable[Array], y: Any) -> Self:
        """Enrol the faces `X` of the people `y`. Give a person's frames in the order of time."""
        if self.method not in BUILTIN_METHODS or self.localizer not in ("yunet", "haar"):
            raise ValueError(f"method is one of {BUILTIN_METHODS}, and localizer yunet or haar.")
        faces, labels = _standard_faces(X), column_or_1d(y)
        check_consistent_length(faces, labels)
        classes, owners = np.unique(labels, return_inverse=True)
        samples = [
            Sample(int(owners[index]), {"patch": pad_face(faces[index])})
            for index in np.argsort(owners, kind="stable")
        ]
        # Crops say nothing of where their landmarks were, so `fuse` takes those itself.
        settings = {"reject_outliers": False} | {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if value is not None
        }
        try:
            fusion = fusion_trainer(self.method, self.localizer, settings)
            trainers = builtin_trainer(self.method, self.localizer, settings), fusion
            self._contents = [fit_stage(trainer, samples) for trainer in trainers]
        except FacelatchError as error:
            raise ValueError(str(error)) from error
        self._stages: tuple[Subspace, Fusion] | None = None
        self.classes_, self.contact_sheet_ = classes, fusion.contact_sheet
        return self

    def predict_log_proba(self, X: Iterable[Array]) -> Array:
        """(n_faces, n_classes): each face alone."""
        return np.array([self._weigh(face).log_posterior for face in _standard_faces(X)])

    def predict_proba(self, X: Iterable[Array]) -> Array:
        probabilities: Array = np.exp(self.predict_log_proba(X))
        return probabilities

    def predict(self, X: Iterable[Array]) -> Array:
        best = self.predict_log_proba(X).argmax(axis=1)
        names: Array = self.classes_[best]
        return names

    def fuse(
        self, frames: Iterable[Array], landmarks: Array | None = None, early_stop: bool = False
    ) -> Array:
        """(n_frames, n_classes): the log-posterior after each frame of one person's sequence.

        With `landmarks`, (n_frames, n_points, 2), frames whose points are outliers are passed
        over. With `early_stop` the result ends at the frame that settles it.
        """
        faces, ranking = _standard_faces(frames), self._loaded()[1]()
        kept = np.ones(len(faces), bool) if landmarks is None else _inliers(landmarks, len(faces))
        running = []
        for face, keep in zip(faces, kept, strict=True):
            if keep:
                ranking.add(self._weigh(face))
            running.append(ranking.log_posterior)
            if early_stop and ranking.settled:
                break
        return np.array(running)

    def predict_sequence(self, frames: Iterable[Array], landmarks: Array | None = None) -> Any:
        """The one name for a whole sequence."""
        best = self.fuse(frames, landmarks)[-1].argmax()
        return self.classes_[best]

    def __getstate__(self) -> dict[str, Any]:
        # Sessions cannot be pickled; they are made again from the graphs.
        return {**super().__getstate__(), "_stages": None}

    def _loaded(self) -> tuple[Subspace, Fusion]:
        check_is_fitted(self)
        if self._stages is None:
            contents: list[Contents] = self._contents
            self._stages = Subspace(contents[0], Networks()), Fusion(contents[1])
        return self._stages

    def _weigh(self, face: Array) -> FramePosterior:
        method, fusion = self._loaded()
        return fusion.weigh(face, method.compare(face).scores)


def _standard_faces(faces: Iterable[Array]) -> list[Array]:
    images = [np.asarray(face) for face in faces]
    if not images or any(
        image.shape[2:] not in ((), (1,), (3,)) or image.ndim < 2 or min(image.shape[:2]) < 8
        for image in images
    ):
        raise ValueError(
            "Give at least one face, each (height, width) or (height, width, 3) and at least "
            "8 pixels on a side. Reshape flattened faces, and put a single one in a list."
        )
    if not all(image.min() >= 0 and image.max() <= 255 for image in images):
        raise ValueError("Pixels must lie from 0 to 255, or from 0 to 1.")
    standard = []
    for image in images:
        scale = 255 if image.dtype.kind == "f" and image.max() <= 1 else 1
        pixels = np.rint(image * scale).astype(np.uint8)
        if pixels.shape[2:] == (3,):
            pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        shrinks = pixels.shape[1] > FACE_SIZE[0]
        resampling = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        standard.append(cv2.resize(pixels, FACE_SIZE, interpolation=resampling))
    return standard


def _inliers(landmarks: Array, n_frames: int) -> Array:
    points = np.asarray(landmarks, float)
    if points.ndim != 3 or points.shape[::2] != (n_frames, 2) or not np.isfinite(points).all():
        raise ValueError(f"landmarks must be finite, and of shape ({n_frames}, n_points, 2).")
    rows = points.reshape(n_frames, -1)
    least = max(_JITTER * float(np.median(points.std(axis=1))), 1e-9)
    return robust_covariance(rows, least).represents(rows)
