"""Rejecting badly localized frames by a robust covariance (first paper, 4.3)."""

import cmath
import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Array, unit
from edge_runtime.vision.face import Face

# Makes the median absolute deviation of Gaussian data equal its standard deviation.
_MAD_TO_SIGMA = 1.4826
# The standard normal's 99.9th percentile.
_CUTOFF_SIGMAS = 3.09
WINDOW_FRAMES = 24
_REFIT_EVERY = 4


def face_shape(face: Face) -> Array:
    """The ten landmark coordinates relative to the box, so that walking or tilting the head
    changes nothing."""
    upright = cmath.rect(1 / face.size, -math.radians(face.roll))
    points = (face.landmarks - face.centre) @ np.array([1, 1j]) * upright
    return np.column_stack([points.real, points.imag]).ravel().astype(np.float32)


@dataclass(frozen=True, eq=False)
class RobustCovariance:
    """The covariance is `axes.T @ diag(scales**2) @ axes`."""

    centre: Array
    axes: Array
    scales: Array

    def squared_distances(self, points: Array) -> Array:
        distances: Array = np.square((points - self.centre) @ self.axes.T / self.scales).sum(-1)
        return distances

    def represents(self, points: Array) -> Array:
        """Whether each point lies within the ellipsoid that holds 99.9% of a Gaussian."""
        return self.squared_distances(points) <= chi_square_cutoff(len(self.centre))


def chi_square_cutoff(n_dims: int) -> float:
    """The 99.9th percentile of chi-square, by Wilson and Hilferty's cube."""
    variance = 2 / (9 * n_dims)
    return float(n_dims * (1 - variance + _CUTOFF_SIGMAS * variance**0.5) ** 3)


def robust_covariance(points: Array, least_scale: float = 1e-9) -> RobustCovariance:
    """Projection pursuit: each axis has the largest MAD of those orthogonal to the earlier ones.

    The candidates are the directions from the median to each of `points`, (n_points, n_dims).
    """
    n_dims = points.shape[1]
    centre = np.median(points, axis=0)
    remaining = (points - centre).astype(np.float64)
    axes = np.zeros((0, n_dims))
    scales = np.full(n_dims, least_scale)
    for index in range(n_dims):
        candidates = unit(remaining[np.linalg.norm(remaining, axis=1) > 1e-9])
        if not len(candidates):
            break
        projected = candidates @ remaining.T
        deviations = _MAD_TO_SIGMA * _row_medians(np.abs(projected - _row_medians(projected)))
        best = deviations.argmax()
        if deviations[best, 0] <= least_scale:
            break
        scales[index] = deviations[best, 0]
        axes = np.vstack([axes, candidates[best]])
        remaining -= np.outer(projected[best], candidates[best])
    # The other axes all have the least scale, so any orthonormal completion will do.
    rest = np.linalg.qr(axes.T, mode="complete")[0].T[len(axes) :]
    return RobustCovariance(centre, np.vstack([axes, rest]), scales)


class OutlierGate:
    """Judges each frame's shape against a window of the latest, which starts as `seeds`.

    Shapes are multiplied by `whitening`, after which jitter and turns of the head have scale one.
    No scale falls below that, or a head that has been still could not move. Rejected shapes enter
    the window too: what most frames show is, by the paper's assumption, right.
    """

    def __init__(self, seeds: Array, whitening: Array) -> None:
        self._whitening = whitening
        self._window = deque(seeds @ whitening, WINDOW_FRAMES)
        self._frames = 0

    def accepts(self, shape: Array) -> bool:
        if self._frames % _REFIT_EVERY == 0:
            self._model = robust_covariance(np.array(self._window), least_scale=1)
        self._frames += 1
        self._window.append(shape @ self._whitening)
        return bool(self._model.represents(self._window[-1]))


def _row_medians(rows: Array) -> Array:
    # Several times quicker than np.median on arrays this small.
    ordered, n = np.sort(rows, axis=1), rows.shape[1]
    medians: Array = (ordered[:, (n - 1) // 2, None] + ordered[:, n // 2, None]) / 2
    return medians
