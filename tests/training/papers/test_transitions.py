import numpy as np
import pytest
from scipy.stats import norm

from training.papers.transitions import TABLE_1, count_transitions, log_kernel, person_distances

OWNERS = np.array([0, 0, 0, 1, 1, 2, 2, 2])
POINTS = np.random.default_rng(0).normal(size=(8, 4)) + OWNERS[:, None]


def test_table_1s_rows_are_probabilities():
    assert TABLE_1.sum(axis=1) == pytest.approx(1, abs=3e-4)


def test_eq_6_matches_a_plain_loop():
    found = person_distances(POINTS, OWNERS)
    for i, j in np.ndindex(3, 3):
        mean = POINTS[j == OWNERS].mean(axis=0)
        squares = [(r - mean) @ (r - mean) for r in POINTS[i == OWNERS]]
        assert found[i, j] == pytest.approx(np.sqrt(np.mean(squares)))


def test_transitions_between_people_are_a_gaussian_of_eq_6():
    distances = person_distances(POINTS, OWNERS)
    expected = norm(scale=3 * np.diag(distances).mean() / 2).pdf(distances)
    found = np.exp(log_kernel(POINTS, OWNERS, width=3))
    assert found == pytest.approx(expected / np.diag(expected)[:, None])


def test_poses_are_counted_within_a_person_from_row_to_column():
    table = count_transitions(np.array([0, 1, 1, 2, 2]), np.array([0, 0, 0, 1, 1]))
    assert table[0, 1] == table[1, 1] == table[2, 2] == 2 / 8
    assert table[1, 0] == table[1, 2] == 1 / 8
