import numpy as np
import pytest
from scipy.special import softmax

from edge_runtime.fusion.rules import (
    FramePosterior,
    Voting,
    WeightedAverage,
    best_templates,
    frame_posterior,
)
from edge_runtime.methods.method import first_templates

OWNERS = np.array([0, 0, 0, 1, 2, 2])


def test_eq_3_takes_each_persons_best_photo_in_each_area():
    scores = np.random.default_rng(0).integers(0, 4, (5, 6)).astype(np.float32)
    best, chosen = best_templates(scores, OWNERS, first_templates(OWNERS))
    for area, person in np.ndindex(5, 3):
        photo = max(np.flatnonzero(person == OWNERS), key=lambda j: scores[area, j])
        assert (best[area, person], chosen[area, person]) == (scores[area, photo], photo)


@pytest.mark.parametrize("weighted", [False, True], ids=["eq_4", "eq_8_and_11"])
@pytest.mark.parametrize("normalize", [False, True])
def test_a_frames_posterior_is_the_normalized_sum_over_areas(weighted, normalize):
    random = np.random.default_rng(1)
    logs, weights = random.normal(size=(6, 4)), random.random((6, 4)) if weighted else None
    areas = softmax(logs, axis=1) if normalize else np.exp(logs)
    sums = [
        sum((weights[k, c] if weighted else 1) * areas[k, c] for k in range(6)) for c in range(4)
    ]
    found = np.exp(frame_posterior(logs, weights, normalize))
    assert found == pytest.approx(np.array(sums) / sum(sums))


def test_one_peaked_area_outvotes_the_rest_only_in_the_literal_sum():
    logs = np.array([[0.0, -900], [-500, -400], [-500, -400]])
    assert frame_posterior(logs, None, normalize_areas=False).argmax() == 0
    assert frame_posterior(logs, None).argmax() == 1


def test_weights_that_are_all_zero_leave_the_posterior_unweighted():
    logs = np.array([[0.0, -1], [-2, -1]])
    assert frame_posterior(logs, np.zeros((2, 2))) == pytest.approx(frame_posterior(logs, None))


def test_eq_5_is_the_weighted_mean_of_the_frames_so_far():
    random = np.random.default_rng(2)
    frames, weights = random.dirichlet(np.ones(5), 8), random.random(8)
    rule = WeightedAverage(5)
    assert np.exp(rule.log_posterior) == pytest.approx([0.2] * 5)
    for seen in range(1, 9):
        rule.add(FramePosterior(np.log(frames[seen - 1]), weights[seen - 1]))
        mean = np.average(frames[:seen], axis=0, weights=weights[:seen])
        assert np.exp(rule.log_posterior) == pytest.approx(mean)


def test_people_too_unlikely_for_a_float_keep_their_order():
    rule = WeightedAverage(3)
    rule.add(FramePosterior(np.array([0, -3000.0, -2000])))
    assert list(np.argsort(-rule.log_posterior)) == [0, 2, 1]


def test_voting_counts_frames_and_not_their_confidence():
    voting, average = Voting(2), WeightedAverage(2)
    for frame in ([0.55, 0.45], [0.55, 0.45], [0.01, 0.99]):
        voting.add(FramePosterior(np.log(frame)))
        average.add(FramePosterior(np.log(frame)))
    assert np.exp(voting.log_posterior) == pytest.approx([2 / 3, 1 / 3], abs=1e-5)
    assert average.log_posterior.argmax() == 1
