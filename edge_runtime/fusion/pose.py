"""Pose from view-based eigenspaces, and pose weights (first paper, 4.2). Angles are degrees."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.methods.standard_face import texture

THUMBNAIL_SIZE = (20, 28)


def thumbnail(face: Array) -> Array:
    """A standard face as a unit vector, too coarse to say much but its pose."""
    small = cv2.resize(texture(face), THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA).ravel()
    return unit(small - small.mean())


@dataclass(frozen=True, eq=False)
class Eigenspaces:
    """One eigenspace of thumbnails for each view."""

    angles: Array  # (n_views,)
    centres: Array  # (n_views, n_pixels)
    axes: Array  # (n_views, rank, n_pixels), orthonormal
    variances: Array  # (n_views, rank), along the axes
    # The variance of each direction outside an eigenspace. Views share it, or the loosest wins.
    noise: Array

    def distances(self, pixels: Array) -> Array:
        """To each view: Mahalanobis within its eigenspace, and Euclidean from it."""
        offsets = pixels - self.centres
        within = np.square(self.axes @ offsets[:, :, None])[:, :, 0]
        outside = np.maximum(np.square(offsets).sum(axis=1) - within.sum(axis=1), 0)
        distances: Array = np.sqrt((within / self.variances).sum(axis=1) + outside / self.noise)
        return distances

    def pose(self, pixels: Array, n_nearest: int) -> float:
        return interpolate_pose(self.distances(pixels), self.angles, n_nearest)


def interpolate_pose(distances: Array, angles: Array, n_nearest: int) -> float:
    """Eq. 9: the nearest views' angles, weighted by their distances in reverse order."""
    nearest = np.argsort(distances)[:n_nearest]
    weights = distances[nearest[::-1]] + 1e-12
    return float(weights @ angles[nearest] / weights.sum())


def pose_weights(pose: float, template_poses: Array) -> Array:
    """Eq. 10: one at the same pose, falling to zero at 90 degrees apart."""
    weights: Array = 1 - np.minimum(np.abs(pose - template_poses), 90) / 90
    return weights
