import numpy as np
import pytest
from scipy.linalg import eigh, subspace_angles

from training.papers.projections import TwoDLDA, fit_projection, imlda, whitening

LABELS = np.repeat(np.arange(4), 30)


def classes(*shape):
    random = np.random.default_rng(0)
    return 2 * random.normal(size=(4, *shape))[LABELS] + random.normal(size=(120, *shape))


def scatters(images):
    between = within = 0
    for label in range(4):
        own = images[label == LABELS]
        apart = own.mean(axis=0) - images.mean(axis=0)
        between = between + len(own) * apart.T @ apart
        within = within + sum((one - own.mean(axis=0)).T @ (one - own.mean(axis=0)) for one in own)
    return between / len(images), within / len(images)


def plain_imlda(images, n_axes):
    return eigh(*scatters(images))[1][:, ::-1][:, :n_axes]


def linear_part(steps, n_inputs):
    return steps.transform(np.eye(n_inputs)) - steps.transform(np.zeros((1, n_inputs)))


def test_pca_spans_the_largest_eigenvectors():
    vectors = classes(30)
    found = linear_part(fit_projection("pca", vectors, LABELS, 3, (30, 1)), 30)
    assert subspace_angles(found, eigh(np.cov(vectors.T))[1][:, -3:]).max() < 1e-3


def test_lda_spans_fishers_axes_and_has_one_fewer_than_there_are_people():
    vectors = classes(12)
    found = linear_part(fit_projection("lda", vectors, LABELS, 49, (12, 1)), 12)
    assert found.shape == (12, 3)
    assert subspace_angles(found, plain_imlda(vectors[:, None], 3)).max() < 0.02


def test_ica_unmixes_sources_and_is_a_fixed_point_of_infomax():
    random = np.random.default_rng(1)
    sources = random.laplace(size=(3000, 3))
    mixed = sources @ random.normal(size=(3, 10))
    found = fit_projection("ica", mixed, np.zeros(3000), 3, (10, 1)).transform(mixed)
    assert np.abs(np.corrcoef(found.T, sources.T)[:3, 3:]).max(axis=1).min() > 0.99
    # Bell and Sejnowski's natural gradient is I - E[tanh(y) y'].
    found *= np.sqrt(3000)  # Picard leaves this factor out of its components.
    assert np.tanh(found).T @ found / 3000 == pytest.approx(np.eye(3), abs=0.01)


def test_imlda_gives_uncorrelated_fisher_axes():
    images = classes(7, 6)
    axes = imlda(images, LABELS, 3, ridge=0)
    assert np.abs(axes) == pytest.approx(np.abs(plain_imlda(images, 3)), abs=1e-6)
    total = axes.T @ sum(scatters(images)) @ axes
    assert total == pytest.approx(np.diag(np.diag(total)), abs=1e-6)


def test_2dlda_is_imlda_across_and_then_down():
    images = classes(7, 6)
    narrow = images @ plain_imlda(images, 3)
    expected = plain_imlda(narrow.swapaxes(1, 2), 3).T @ narrow
    model = TwoDLDA((6, 7), ridge=0)
    found = model.fit_transform(images.reshape(120, -1), LABELS)
    assert np.abs(found) == pytest.approx(np.abs(expected).reshape(120, 9), abs=1e-6)
    assert images.reshape(120, -1) @ model.components_.T == pytest.approx(found)


def test_whitening_makes_the_covariance_within_classes_the_identity():
    vectors = classes(5) * [1, 2, 3, 4, 5]
    white = vectors @ whitening(vectors, LABELS, ridge=0)
    assert scatters(white[:, None])[1] == pytest.approx(np.eye(5), abs=1e-6)
