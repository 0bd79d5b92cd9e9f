import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from scipy.stats import ortho_group

from edge_runtime.fusion.pose import Eigenspaces, interpolate_pose, pose_weights


def test_the_distance_to_a_view_is_mahalanobis_under_its_full_covariance():
    random = np.random.default_rng(0)
    axes = ortho_group.rvs(12, 3, random_state=0)[:, :4]
    centres, variances, point = (
        random.normal(size=(3, 12)),
        1 + random.random((3, 4)),
        random.normal(size=12),
    )
    views = Eigenspaces(np.array([-15, 0, 15]), centres, axes, variances, np.array(0.3))
    expected = [
        mahalanobis(point, centre, np.linalg.inv(u.T @ np.diag(v - 0.3) @ u + 0.3 * np.eye(12)))
        for centre, u, v in zip(centres, axes, variances, strict=True)
    ]
    assert views.distances(point) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n_nearest", "expected"),
    [(1, 15), (2, (3 * 15 + 1 * 0) / 4), (3, (6 * 15 + 3 * 0 + 1 * 40) / 10)],
)
def test_eq_9_gives_the_nearest_view_the_largest_distance_as_its_weight(n_nearest, expected):
    distances, angles = np.array([9.0, 3, 1, 6]), np.array([-15, 0, 15, 40])
    assert interpolate_pose(distances, angles, n_nearest) == pytest.approx(expected)


def test_eq_10_falls_from_one_to_zero_over_ninety_degrees():
    found = pose_weights(-40, np.array([-40, 5, -70, 50, 60]))
    assert found == pytest.approx([1, 0.5, 2 / 3, 0, 0])
