"""Mixtures of equally probable Gaussians, fitted by EM (first paper, Eq. 1-2).

Leading axes count independent mixtures, which are fitted at once. `points` are
(..., n_points, n_dims), `means` (..., n_components, n_dims) and `covariances`
(..., n_components, n_dims, n_dims), or None where each is the identity.
"""

import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.fusion.rules import log_normalize

_ITERATIONS = 12
# Each mean starts this share of the way from the sample mean to a random point.
_FIRST_STEP = 0.3


def log_densities(points: Array, means: Array, covariances: Array | None) -> Array:
    """(..., n_points, n_components): log(|S|^(-1/2) exp(-(x - m)' S^-1 (x - m) / 2))."""
    apart = points[..., None, :, :] - means[..., None, :]
    if covariances is None:
        exponents = np.einsum("...d,...d->...", apart, apart)
    else:
        exponents = np.einsum("...d,...d->...", apart @ np.linalg.inv(covariances), apart)
        exponents += np.linalg.slogdet(covariances)[1][..., None]
    densities: Array = -exponents.swapaxes(-1, -2) / 2
    return densities


def expectation(points: Array, means: Array, covariances: Array | None) -> Array:
    """Eq. 1: h, each component's share of each point."""
    shares: Array = np.exp(log_normalize(log_densities(points, means, covariances)))
    return shares


def maximization(points: Array, shares: Array, shrinkage: float) -> tuple[Array, Array | None]:
    """Eq. 2, with each covariance moved the share `shrinkage` of the way to the identity."""
    weights = shares.swapaxes(-1, -2) + 1e-12
    weights /= weights.sum(axis=-1, keepdims=True)
    means = weights @ points
    if shrinkage == 1:
        return means, None
    apart = points[..., None, :, :] - means[..., None, :]
    own = (apart * weights[..., None]).swapaxes(-1, -2) @ apart
    return means, (1 - shrinkage) * own + shrinkage * np.eye(points.shape[-1])


def fit_mixtures(
    points: Array, n_components: int, shrinkage: float, random: np.random.Generator
) -> tuple[Array, Array | None]:
    """Means and covariances. The points are in a space where the shared covariance is I."""
    points = points.astype(np.float64)
    mean, covariances = maximization(points, np.ones((*points.shape[:-1], 1)), shrinkage)
    if n_components == 1:
        return mean, covariances
    picked = np.resize(random.permutation(points.shape[-2]), n_components)
    means = mean + _FIRST_STEP * (points[..., picked, :] - mean)
    for _ in range(_ITERATIONS):
        shares = expectation(points, means, covariances)
        means, covariances = maximization(points, shares, shrinkage)
    return means, covariances


def main_axes(covariances: Array, shrinkage: float, rank: int) -> Array:
    """(..., rank, n_dims): A such that `shrinkage * I + A.T @ A` is nearest to each covariance."""
    variances, vectors = np.linalg.eigh(covariances)
    lengths = np.sqrt(np.maximum(variances[..., -rank:] - shrinkage, 0))
    axes: Array = (vectors[..., -rank:] * lengths[..., None, :]).swapaxes(-1, -2)
    return axes


def covariances_from(axes: Array | None, shrinkage: float) -> Array | None:
    if axes is None:
        return None
    covariances: Array = shrinkage * np.eye(axes.shape[-1]) + axes.swapaxes(-1, -2) @ axes
    return covariances
