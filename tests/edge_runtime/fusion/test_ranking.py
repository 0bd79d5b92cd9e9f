from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from edge_runtime.bundle.manifest import GALLERY, TABLES
from edge_runtime.fusion.pose import thumbnail
from edge_runtime.fusion.ranking import Fusion
from edge_runtime.fusion.rules import FramePosterior
from edge_runtime.methods.standard_face import standard_face
from tests.portraits import portraits, samples_of
from training.assemble import fit_stage
from training.methods.registry import fusion_trainer


def trained(method="pca", **settings):
    trainer = fusion_trainer(method, "haar", settings)
    return trainer, fit_stage(trainer, samples_of(trainer, portraits()[:4]))


def test_eq_11_takes_both_weights_from_the_photo_that_won_each_area():
    trainer, contents = trained(expression_weights=True, pose_weights=True)
    fusion, (image, located) = Fusion(contents), portraits()[1][5]
    face = standard_face(image, located.landmarks)
    scores = np.random.default_rng(0).normal(size=(6, 12))
    largest, flows = contents.arrays(TABLES)["largest_flow"], fusion.flow_magnitudes(face)
    pose, poses = trainer.pose_model.pose(thumbnail(face), 2), contents.arrays(GALLERY)["pose"]
    totals, by_pose = np.zeros(4), np.zeros((6, 4))
    for k, c in np.ndindex(6, 4):
        j = 3 * c + scores[k, 3 * c : 3 * c + 3].argmax()
        by_pose[k, c] = 1 - abs(pose - poses[j]) / 90
        area = softmax(scores[k].reshape(4, 3).max(axis=1))[c]
        weights = max(largest[k], *flows[k]) - flows[k]
        totals[c] += by_pose[k, c] * weights[j] / weights.sum() * area
    evidence = fusion.weigh(face, scores)
    assert np.exp(evidence.log_posterior) == pytest.approx(totals / totals.sum(), rel=1e-4)
    assert evidence.weight == pytest.approx(by_pose.mean(axis=0) @ totals / totals.sum(), rel=1e-4)


def test_the_early_stop_needs_enough_frames_and_a_clear_leader():
    fusion = Fusion(trained("sface", stop_after=3, stop_at=0.8)[1])
    for leader, expected in [(0.97, [False, False, True]), (0.7, [False] * 3)]:
        ranking, settled = fusion(), []
        for _ in range(3):
            ranking.add(FramePosterior(np.log([leader, *[(1 - leader) / 3] * 3])))
            settled.append(ranking.settled)
        assert settled == expected


def test_real_faces_pass_the_outlier_rejection_and_misplaced_landmarks_do_not():
    fusion = Fusion(trained()[1])
    for own in portraits():
        accepts = fusion.new_gate()
        assert all(accepts(face) for _, face in own)
        _, face = own[0]
        eye_on_the_cheek = face.landmarks + np.outer([1, 0, 0, 0, 0], [0, 0.3 * face.size])
        assert not accepts(replace(face, landmarks=eye_on_the_cheek))
