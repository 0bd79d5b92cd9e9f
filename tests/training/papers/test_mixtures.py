import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from training.papers.mixtures import expectation, fit_mixtures, maximization


def test_eq_1_matches_scipy():
    random = np.random.default_rng(0)
    points, means, spread = (random.normal(size=s) for s in [(2, 20, 3), (2, 4, 3), (2, 4, 3, 6)])
    covariances = spread @ spread.swapaxes(-1, -2)
    found = expectation(points, means, covariances)
    for index in range(2):
        gaussians = zip(means[index], covariances[index], strict=True)
        densities = np.transpose(
            [multivariate_normal(m, c).pdf(points[index]) for m, c in gaussians]
        )
        assert found[index] == pytest.approx(densities / densities.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("shrinkage", [0, 0.4])
def test_eq_2_matches_numpys_weighted_moments(shrinkage):
    random = np.random.default_rng(1)
    points, shares = random.normal(size=(30, 3)), random.dirichlet(np.ones(2), 30)
    means, covariances = maximization(points, shares, shrinkage)
    for g in range(2):
        own = np.cov(points, rowvar=False, aweights=shares[:, g], ddof=0)
        assert means[g] == pytest.approx(np.average(points, axis=0, weights=shares[:, g]))
        assert covariances[g] == pytest.approx((1 - shrinkage) * own + shrinkage * np.eye(3))


@pytest.mark.parametrize("shrinkage", [0.5, 1])
def test_em_finds_the_clusters_that_scikit_learn_does(shrinkage):
    random = np.random.default_rng(2)
    points = np.vstack([random.normal(centre, 1, (150, 2)) for centre in ([-6, 2], [6, -2])])
    means, _ = fit_mixtures(points, 2, shrinkage, random)
    reference = GaussianMixture(2, random_state=0).fit(points).means_
    assert np.sort(means, axis=0) == pytest.approx(np.sort(reference, axis=0), abs=0.05)
