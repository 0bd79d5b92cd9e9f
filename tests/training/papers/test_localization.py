import cv2
import numpy as np
import pytest

from edge_runtime.methods.standard_face import LANDMARKS
from training.papers.localization import MARGIN, LocalizationError, eye_error


def test_the_error_is_in_standard_pixels_whatever_the_size_and_roll_of_the_face():
    turn = 3 * np.array([[0, 1], [-1, 0]])
    true_eyes = LANDMARKS[:2] - [[2, 0], [0, -1]]
    assert eye_error(LANDMARKS @ turn + 50, true_eyes @ turn + 50) == pytest.approx([2, 0, 0, -1])


def test_warps_move_an_eye_as_far_as_the_error_says():
    patch = np.zeros((170 + 2 * MARGIN, 120 + 2 * MARGIN), np.uint8)
    cv2.circle(patch, np.rint(LANDMARKS[0] + MARGIN).astype(int), 4, 255, -1)
    error = LocalizationError(np.diag([16.0, 4, 16, 4]))
    spots = [
        cv2.moments(np.maximum(t, 0)) for t in error.warps(patch, 300, np.random.default_rng(0))
    ]
    places = [(2 * spot["m10"] / spot["m00"], 2 * spot["m01"] / spot["m00"]) for spot in spots]
    assert np.std(places, axis=0) == pytest.approx([4, 2], rel=0.15)
