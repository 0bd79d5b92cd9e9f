"""Expression weights from optical flow (first paper, 4.1).

The paper takes the flow from each frame to each training photo. Here both are measured from one
mean face and subtracted, so a frame costs one field and the bundle holds no photo.
"""

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.fusion.rules import LEAST_WEIGHT
from edge_runtime.methods.standard_face import FACE_SIZE, TEXTURE_SIZE, area_masks

FLOW_GRID = (12, 17)


class Flow:
    """Dense inverse search, from the face `reference` to others. Not for several threads."""

    def __init__(self, reference: Array) -> None:
        self._reference = _small(reference)
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(0)

    def to(self, face: Array) -> Array:
        """(n_cells, 2) float32, in pixels of the standard face."""
        field = self._search.calc(self._reference, _small(face), None)  # type: ignore[call-overload]
        field *= FACE_SIZE[0] / TEXTURE_SIZE[0]
        coarse: Array = cv2.resize(field, FLOW_GRID, interpolation=cv2.INTER_AREA)
        return coarse.reshape(-1, 2)


class FlowGallery:
    """The training photos' flows, (n_templates, n_cells, 2), summed over `n_areas` areas."""

    def __init__(self, flows: Array, n_areas: int) -> None:
        self._flows = _complex(flows)
        self._masks = area_masks(n_areas, FLOW_GRID).astype(np.float32)

    def magnitudes(self, flow: Array) -> Array:
        """||O(T_k, I_jk)||, as (n_areas, n_templates)."""
        summed: Array = self._masks @ np.abs(self._flows - _complex(flow)).T
        return summed


def expression_weights(magnitudes: Array, largest: Array) -> Array:
    """Eq. 6-7: W = O_max - ||O||, normalized over the training photos.

    O_max spans frames not yet seen. It is taken as `largest`, (n_areas,), from among the training
    photos, or as this frame's own largest where that is more.
    """
    most = np.maximum(largest, magnitudes.max(axis=1))
    weights: Array = most[:, None] - magnitudes + LEAST_WEIGHT
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _small(face: Array) -> Array:
    return cv2.resize(face, TEXTURE_SIZE, interpolation=cv2.INTER_AREA)


def _complex(flows: Array) -> Array:
    return np.ascontiguousarray(flows, np.float32).view(np.complex64)[..., 0]
