import cv2
import numpy as np
import pytest

from training.papers import poses
from training.papers.poses import POSES, PoseClasses


def test_k_means_finds_named_poses_even_where_people_differ_more_than_poses():
    random = np.random.default_rng(0)
    centres, people = random.normal(size=(7, 20)), 10 * random.normal(size=(5, 20))
    owners, truth = np.divmod(np.arange(70), 14)[0], np.arange(70) % 7
    thumbnails = people[owners] + centres[truth] + 0.1 * random.normal(size=(70, 20))
    start = PoseClasses(centres + 0.4 * random.normal(size=(7, 20)), np.eye(20))
    assert list(poses.cluster_poses(thumbnails, owners, start)) == list(truth)


def test_a_pose_that_a_person_never_showed_is_the_shared_one_shifted():
    classes = PoseClasses(np.arange(14.0).reshape(7, 2), np.eye(2))
    thumbnails = classes.centres[[0, 0, 1]] + [[1, 1], [3, 3], [-5, 0]]
    found = poses.personal_classifiers(
        classes, thumbnails, np.array([0, 0, 1]), np.array([0, 0, 1])
    )
    assert found.means == pytest.approx(classes.centres + np.array([[[2, 2]], [[-5, 0]]]))


def test_the_contact_sheet_has_a_row_for_each_pose():
    labels = np.array([0, 2, 2] + [6] * 40)
    faces = [np.full((170, 120), 10 * label, np.uint8) for label in labels]
    sheet = cv2.imdecode(np.frombuffer(poses.contact_sheet(faces, labels), np.uint8), 0)
    cells = sheet[40::85, 150::60]
    assert len(cells) == len(POSES)
    assert [int((row == 10 * pose).sum()) for pose, row in enumerate(cells)] == [
        1,
        0,
        2,
        0,
        0,
        0,
        14,
    ]
