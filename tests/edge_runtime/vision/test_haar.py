import shutil

import cv2
import numpy as np

from edge_runtime.vision.haar import Haar
from tests.portraits import portraits
from training.papers.labelled import labelled_eyes, locate


def test_faces_are_found_in_tight_crops():
    assert sum(map(len, portraits())) >= 127


def test_two_faces_are_found_and_one_is_followed():
    scene, haar = np.full((300, 500, 3), 90, np.uint8), Haar()
    for left, own in zip((30, 280), portraits(), strict=False):
        scene[40:264, left : left + 184] = cv2.resize(own[0][0], None, fx=2, fy=2)
    first, _ = sorted(haar.find(scene, 80), key=lambda face: face.box[0])
    moved = haar.follow(np.roll(scene, 12, axis=1), first)
    assert np.abs(moved.centre - first.centre - (12, 0)).max() < 4
    assert haar.follow(np.zeros_like(scene), first) is None


def test_the_eyes_are_near_bioids_labels(data):
    haar, errors = Haar(), []
    for path, eyes in labelled_eyes(data("bioid") / "eyes.csv")[::3]:
        face = locate(haar, path)[1]
        apart = np.inf if face is None else np.linalg.norm(face.landmarks[:2] - eyes, axis=1).max()
        errors.append(apart / np.linalg.norm(eyes[0] - eyes[1]))
    assert np.mean(np.array(errors) < 0.1) > 0.85


def test_the_cascades_load_from_a_path_that_opencv_cannot_open(tmp_path, monkeypatch):
    shutil.copytree(cv2.data.haarcascades, tmp_path / "Zoë 李")
    monkeypatch.setattr(cv2.data, "haarcascades", str(tmp_path / "Zoë 李"))
    classifier = cv2.CascadeClassifier
    # As on Windows, where a file of such a name gives an empty cascade.
    monkeypatch.setattr(cv2, "CascadeClassifier", lambda *path: classifier())
    assert Haar().find(portraits()[0][0][0], 40)
