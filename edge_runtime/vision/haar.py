"""OpenCV's Haar cascades: frontal faces and their eyes, with no download."""

from pathlib import Path

import cv2
import cv2.data
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.errors import FacelatchError
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import similarity, warp

# Where YuNet puts the five landmarks, on average, in a cascade's box of side one.
_TYPICAL = np.array([[0.32, 0.385], [0.665, 0.385], [0.49, 0.58], [0.35, 0.73], [0.635, 0.73]])
# The image is shrunk until the smallest face of interest is this wide.
_SMALLEST_SEEN = 24
# A cascade's box reaches past the edge of a tightly cropped portrait.
_BORDER = 0.12
_WINDOW_PIXELS = 64
_WINDOW_FACES = 1.6
# Eyes are sought in squares of this share of the box, scaled to this many pixels.
_EYE_REGION = 0.42
_EYE_PIXELS = 52
# The eye cascades take in the brow, so the pupil lies below the middle of their box.
_PUPIL = np.array([0.5, 0.63])
# The typical position counts as this many detections, so one stray hit moves an eye little.
_TYPICAL_VOTES = 1.5


class Haar:
    """The eyes are detected; the nose and mouth follow from them and the box."""

    def __init__(self) -> None:
        self._faces = _cascade("frontalface_alt2")
        self._eyes = _cascade("righteye_2splits"), _cascade("lefteye_2splits")

    def find(self, image: Array, smallest: float) -> list[Face]:
        scale = min(_SMALLEST_SEEN / smallest, 1.0)
        size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
        grey = cv2.resize(_grey(image), size, interpolation=cv2.INTER_AREA)
        border = round(_BORDER * min(size))
        grey = cv2.copyMakeBorder(grey, border, border, border, border, cv2.BORDER_REPLICATE)
        boxes = self._faces.detectMultiScale(grey, 1.15, 1)
        faces: list[Face] = []
        for box in sorted(map(tuple, boxes)):
            # A second look at one scale steadies the box and drops most false alarms.
            face = self._look(image, (np.array(box) - (border, border, 0, 0)) / scale)
            if face is not None:
                faces.append(face)
        kept = cv2.dnn.NMSBoxes(
            [face.box.tolist() for face in faces], [face.confidence for face in faces], 0, 0.3
        )
        return [faces[index] for index in kept]

    def follow(self, image: Array, last: Face) -> Face | None:
        return self._look(image, last.box)

    def refine(self, image: Array, face: Face) -> Face:
        return face

    def _look(self, image: Array, near: Array) -> Face | None:
        side = _WINDOW_FACES * near[2]
        corner = near[:2] + near[2:] / 2 - side / 2
        hits = _hits(self._faces, _cut(image, corner, side, _WINDOW_PIXELS), 30, 54)
        if len(hits) < 3:
            return None
        box = _consensus(hits) * side / _WINDOW_PIXELS
        box[:2] += corner
        typical = box[:2] + _TYPICAL * box[2]
        eyes = [
            self._eye(image, cascade, guess, _EYE_REGION * box[2])
            for cascade, guess in zip(self._eyes, typical[:2], strict=True)
        ]
        # The box knows the face's size better than the eyes do, so the mouth stays in the fit.
        moved = similarity(typical[[0, 1, 0, 1, 3, 4]], np.vstack([eyes, eyes, typical[3:]]))
        landmarks = np.vstack([eyes, typical[2:] @ moved[:, :2].T + moved[:, 2]])
        confidence = len(hits) / (len(hits) + 2)
        return Face(box.astype(np.float32), landmarks.astype(np.float32), confidence)

    def _eye(
        self, image: Array, cascade: cv2.CascadeClassifier, guess: Array, side: float
    ) -> Array:
        corner = guess - side / 2
        hits = _hits(cascade, _cut(image, corner, side, _EYE_PIXELS), 20, 28)
        found = corner + (hits[:, :2] + hits[:, 2:] * _PUPIL) * side / _EYE_PIXELS
        eye: Array = (found.sum(axis=0) + _TYPICAL_VOTES * guess) / (len(hits) + _TYPICAL_VOTES)
        return eye


def _cascade(name: str) -> cv2.CascadeClassifier:
    path = Path(cv2.data.haarcascades, f"haarcascade_{name}.xml")
    if not path.is_file():
        raise FacelatchError(f"{path}: is missing. Install opencv-python-headless 4 with pip.")
    # OpenCV cannot open a Windows path that is not ASCII, so it gets the text.
    storage = cv2.FileStorage(path.read_text("latin-1"), cv2.FILE_STORAGE_MEMORY)
    cascade = cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


def _grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def _cut(image: Array, corner: Array, side: float, pixels: int) -> Array:
    transform = np.column_stack([np.eye(2), -corner]) * (pixels / side)
    return _grey(warp(image, transform, (pixels, pixels)))


def _hits(cascade: cv2.CascadeClassifier, grey: Array, least: int, most: int) -> Array:
    """Every window that the cascade accepts, ungrouped, as rows of (left, top, width, height)."""
    boxes = cascade.detectMultiScale(grey, 1.1, 0, minSize=(least, least), maxSize=(most, most))
    return np.array(boxes, float).reshape(-1, 4)


def _consensus(hits: Array) -> Array:
    """The mean of the boxes near the median one, which is finer than a pixel."""
    distance = np.abs(hits - np.median(hits, axis=0)).max(axis=1)
    box: Array = hits[distance <= max(np.median(distance), 6)].mean(axis=0)
    return box
