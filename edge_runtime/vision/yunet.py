"""YuNet: faces and five landmarks, at any pose."""

import math

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.bundle.networks import Network
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import warp

_STRIDES = (8, 16, 32)
_MIN_CONFIDENCE = 0.6
_MAX_OVERLAP = 0.3
# The image is shrunk until the smallest face of interest is this wide.
_SMALLEST_SEEN = 16
_WINDOW_PIXELS = 96
_WINDOW_FACES = 1.5
# Landmarks are best, above all on masked faces, from an upright face in a larger window.
_FINE_PIXELS = 160
_FINE_FACES = 1.8


class YuNet:
    def __init__(self, network: Network) -> None:
        self._network = network

    def find(self, image: Array, smallest: float) -> list[Face]:
        scale = min(_SMALLEST_SEEN / smallest, 1.0)
        if scale < 1:
            image = _shrink(image, scale)
        return [face.moved(1 / scale) for face in self.detect(image)]

    def follow(self, image: Array, last: Face) -> Face | None:
        side = _WINDOW_FACES * last.size
        scale, corner = _WINDOW_PIXELS / side, last.centre - side / 2
        transform = np.column_stack([np.eye(2), -corner]) * scale
        window = warp(image, transform, (_WINDOW_PIXELS, _WINDOW_PIXELS))
        faces = [face.moved(1 / scale, corner) for face in self.detect(window)]
        return max(faces, key=last.overlap, default=None)

    def refine(self, image: Array, face: Face) -> Face:
        across, down = (face.landmarks[1] - face.landmarks[0]).tolist()
        roll, scale = math.degrees(math.atan2(down, across)), _FINE_PIXELS / _FINE_FACES / face.size
        transform: Array = cv2.getRotationMatrix2D(face.centre.tolist(), roll, scale)
        transform[:, 2] += _FINE_PIXELS / 2 - face.centre
        for found in self.detect(warp(image, transform, (_FINE_PIXELS, _FINE_PIXELS))):
            if np.abs(found.centre - _FINE_PIXELS / 2).max() < found.width / 3:
                back = cv2.invertAffineTransform(transform).astype(np.float32)
                return Face(face.box, found.landmarks @ back[:, :2].T + back[:, 2], face.confidence)
        return face

    def detect(self, image: Array) -> list[Face]:
        """The faces in `image` at its own scale."""
        height, width = image.shape[:2]
        padded = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        padded[0, :, :height, :width] = image.transpose(2, 0, 1)
        outputs = self._network(input=padded)
        boxes, landmarks, scores = [], [], []
        for level, stride in enumerate(_STRIDES):
            kind, presence, box, points = (output[0] for output in outputs[level::3])
            squared = (kind * presence).ravel()
            hits = np.flatnonzero(squared >= _MIN_CONFIDENCE**2)
            if not hits.size:
                continue
            cell = np.column_stack(np.divmod(hits, padded.shape[3] // stride)[::-1])
            size = np.exp(box[hits, 2:]) * stride
            boxes += np.hstack([(cell + box[hits, :2]) * stride - size / 2, size]).tolist()
            landmarks += list((cell[:, None] + points[hits].reshape(-1, 5, 2)) * stride)
            scores += np.sqrt(squared[hits]).tolist()
        return [
            Face(np.array(boxes[i], np.float32), landmarks[i].astype(np.float32), scores[i])
            for i in cv2.dnn.NMSBoxes(boxes, scores, 0.0, _MAX_OVERLAP)
        ]


def _shrink(image: Array, scale: float) -> Array:
    # Sampling at twice the size and averaging 2x2 costs the same for any camera.
    height, width = (max(round(side * scale), 1) for side in image.shape[:2])
    if scale < 0.5:
        image = cv2.resize(image, (2 * width, 2 * height))
    return cv2.resize(image, (width, height))
