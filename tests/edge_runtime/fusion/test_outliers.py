import numpy as np
import pytest
from scipy.stats import chi2, median_abs_deviation
from sklearn.covariance import MinCovDet

from edge_runtime.fusion.outliers import (
    WINDOW_FRAMES,
    OutlierGate,
    chi_square_cutoff,
    face_shape,
    robust_covariance,
)
from tests.portraits import portraits


def test_projection_pursuit_matches_a_plain_search():
    points = np.random.default_rng(0).normal(size=(30, 4)) * [5, 3, 2, 1]
    model, rest = robust_covariance(points), points - np.median(points, axis=0)
    for axis, scale in zip(model.axes, model.scales, strict=True):
        candidates = [row / np.linalg.norm(row) for row in rest if np.linalg.norm(row) > 1e-9]
        best = max(candidates, key=lambda b, rest=rest: median_abs_deviation(rest @ b))
        assert abs(axis @ best) == pytest.approx(1)
        assert scale == pytest.approx(median_abs_deviation(rest @ best, scale="normal"), rel=1e-4)
        rest = rest - np.outer(rest @ best, best)


def test_figure_5_finds_the_two_outliers_that_scikit_learn_does():
    inliers = np.random.default_rng(1).multivariate_normal([0, 0], [[9, 8], [8, 9]], 60)
    points = np.vstack([inliers, [[5, -5], [-4, 6]]])
    found = np.flatnonzero(~robust_covariance(points).represents(points))
    reference = MinCovDet(random_state=0).fit(points).mahalanobis(points)
    assert set(found) == set(np.argsort(reference)[-2:]) == {60, 61}


@pytest.mark.parametrize("n_dims", [2, 10, 20])
def test_the_cutoff_is_chi_squares(n_dims):
    assert chi_square_cutoff(n_dims) == pytest.approx(chi2.ppf(0.999, n_dims), rel=0.03)


def test_identical_points_still_give_a_whole_basis():
    model = robust_covariance(np.ones((5, 3)), least_scale=0.5)
    assert model.axes @ model.axes.T == pytest.approx(np.eye(3))
    assert list(model.represents(np.array([[1, 1, 2], [1, 1, 9]]))) == [True, False]


def test_the_gate_judges_the_first_frame_and_survives_a_large_minority_of_errors():
    random = np.random.default_rng(2)
    gate = OutlierGate(random.normal(size=(WINDOW_FRAMES, 10)) * 0.5, np.eye(10))
    for index in range(90):
        wrong = index % 3 == 0
        shape = random.normal(size=10) * (20 if wrong else 0.7)
        assert gate.accepts(shape) != wrong


def test_a_face_that_always_looks_unusual_is_not_shut_out():
    gate = OutlierGate(np.zeros((WINDOW_FRAMES, 10)), np.eye(10))
    verdicts = [gate.accepts(np.full(10, 8.0)) for _ in range(WINDOW_FRAMES)]
    assert not verdicts[0]
    assert all(verdicts[WINDOW_FRAMES // 2 :])


def test_walking_closer_does_not_change_a_shape():
    face = portraits()[0][0][1]
    assert face_shape(face.moved(2.5, (90, -20))) == pytest.approx(face_shape(face), abs=1e-5)
