"""PCA, Infomax ICA and LDA (first paper, 3.3), and 2DLDA (second paper, section 4)."""

import math
import warnings
from typing import Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline, make_pipeline

from edge_runtime.arrays import Array

# LDA works in a PCA space this many times larger than its own, as Fisherfaces do.
_LDA_INPUT = 3
_ICA_ITERATIONS = 40


def less_class_means(vectors: Array, labels: Array) -> Array:
    centred = np.array(vectors)
    for label in np.unique(labels):
        centred[labels == label] -= centred[labels == label].mean(axis=0)
    return centred


def whitening(vectors: Array, labels: Array, ridge: float) -> Array:
    """W such that W' (S + r I) W = I, for the covariance S within classes.

    r is `ridge` times S's mean variance.
    """
    within = less_class_means(vectors.astype(np.float64), labels)
    covariance = within.T @ within / len(within)
    return np.linalg.cholesky(np.linalg.inv(_regularized(covariance, ridge)))


def imlda(images: Array, labels: Array, n_axes: int, ridge: float) -> Array:
    """(width, n_axes): the Fisher axes of the rows of `images`, (n, height, width).

    They solve G_b u = l G_w u, so they are uncorrelated: u_i' (G_b + G_w) u_j = 0 for i != j.
    """
    width = images.shape[2]
    within = less_class_means(images, labels).reshape(-1, width)
    total = (images - images.mean(axis=0)).reshape(-1, width)
    scatter = (within.T @ within).astype(np.float64) / len(images)
    # The total scatter gives the same axes as G_b, and some even for a single class.
    _, axes = eigh(total.T @ total / len(images), _regularized(scatter, ridge))
    best: Array = axes[:, ::-1][:, :n_axes]
    return best


class TwoDLDA(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """IMLDA along the rows and then the columns: an image A becomes V' A U, `side` by `side`.

    Images come flattened, and `size` is their (width, height).
    """

    def __init__(self, size: tuple[int, int], side: int = 3, ridge: float = 1e-2) -> None:
        self.size, self.side, self.ridge = size, side, ridge

    def fit(self, vectors: Array, labels: Array) -> Self:
        images = vectors.reshape(-1, *self.size[::-1])
        self.n_features_in_ = math.prod(self.size)
        self.horizontal_ = imlda(images, labels, self.side, self.ridge)
        narrow = images @ self.horizontal_.astype(images.dtype)
        self.vertical_ = imlda(narrow.swapaxes(1, 2), labels, self.side, self.ridge)
        self.components_ = np.kron(self.vertical_, self.horizontal_).T
        return self

    def transform(self, vectors: Array) -> Array:
        images = vectors.reshape(-1, *self.size[::-1])
        features: Array = (self.vertical_.T @ images @ self.horizontal_).reshape(len(images), -1)
        return features


def fit_projection(
    kind: str, vectors: Array, labels: Array, n_dims: int, size: tuple[int, int]
) -> Pipeline:
    """Up to `n_dims` features, as the data allow. Only `2dlda` needs the images' `size`."""
    most = min(len(vectors) - 1, vectors.shape[1])
    if kind == "2dlda":
        steps = [TwoDLDA(size, math.isqrt(n_dims))]
    elif kind == "lda":
        n_classes = len(np.unique(labels))
        n_inputs = min(_LDA_INPUT * n_dims, most)
        n_outputs = min(n_dims, n_classes - 1, n_inputs)
        fisher = LinearDiscriminantAnalysis("eigen", shrinkage=0.01, n_components=n_outputs)
        steps = [_pca(n_inputs), fisher]
    elif kind == "ica":
        from picard import Picard  # Slow to import.

        # Without the orthogonal constraint and the extension, Picard's objective is Infomax's.
        infomax = Picard(
            ortho=False, extended=False, max_iter=_ICA_ITERATIONS, tol=1e-3, random_state=0
        )
        steps = [_pca(min(n_dims, most)), infomax]
    else:
        steps = [_pca(min(n_dims, most))]
    with warnings.catch_warnings():
        # Any unmixing matrix spans the same subspace, so stopping early is harmless.
        warnings.filterwarnings("ignore", "Picard did not converge")
        # A person with one photo adds nothing to LDA's scatter within classes.
        warnings.filterwarnings("ignore", "Only one sample available")
        return make_pipeline(*steps).fit(vectors, labels)


def _pca(n_dims: int) -> PCA:
    return PCA(n_dims, svd_solver="randomized", iterated_power=3, random_state=0)


def _regularized(covariance: Array, ridge: float) -> Array:
    n_dims = len(covariance)
    added: Array = covariance + (ridge * np.trace(covariance) / n_dims + 1e-12) * np.eye(n_dims)
    return added
