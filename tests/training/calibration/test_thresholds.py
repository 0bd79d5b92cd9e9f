import numpy as np
import pytest

from edge_runtime.arrays import unit
from edge_runtime.decision.evidence import FIRST_LOOKS_SHARE
from training.calibration.conformal import calibrate_conformal
from training.calibration.cosine import Faces, calibrate_cosine


def made_up(count, shared=0.0, seed=0):
    """People whose cosines to each other average `shared`."""
    own = unit(np.random.default_rng(seed).standard_normal((count, 128)))
    return unit(own * np.sqrt(1 - shared) + np.sqrt(shared / 128))


def calibrated(people, rate=1e-4, poor=False):
    count = len(people)
    faces = Faces(np.arange(count), people, people, np.broadcast_to(poor, count))
    return calibrate_cosine(list(map(str, range(count))), faces, {}, rate)


def test_the_threshold_rises_with_the_gallery_and_with_a_stricter_budget():
    by_size = [calibrated(made_up(count)).thresholds[0] for count in (30, 300, 3000)]
    by_rate = [calibrated(made_up(60), rate).thresholds[0] for rate in (1e-2, 1e-4, 1e-6)]
    assert (np.diff(by_size) > 0.03).all()
    assert (np.diff(by_rate) > 0.08).all()


@pytest.mark.parametrize("shared", [0, 0.15, 0.3])
@pytest.mark.parametrize("count", [8, 60])
def test_the_budget_holds_among_people_who_resemble_each_other(shared, count):
    residents, strangers = made_up(count, shared), made_up(50_000, shared, seed=1)
    over = strangers @ residents.T > calibrated(residents, 1e-3).thresholds
    assert over.any(axis=1).mean() <= 1e-3


def test_poor_photos_raise_only_their_owners_threshold():
    thresholds = calibrated(made_up(60), poor=np.arange(60) == 7).thresholds
    assert np.flatnonzero(thresholds > thresholds.min() + 0.05).tolist() == [7]


def test_a_rate_far_beyond_the_data_is_not_claimed():
    calibration = calibrated(made_up(60), 1e-12).calibration
    assert not calibration.grants
    assert calibrated(made_up(60), calibration.supported).calibration.grants


@pytest.mark.parametrize(("count", "rate"), [(12, 0.1), (40, 0.1), (200, 0.02)])
def test_conformal_thresholds_keep_their_rate_on_average(count, rate):
    random = np.random.default_rng(0)
    results = [calibrate_conformal(random.random(count), 1, rate) for _ in range(2000)]
    assert results[0].calibration.grants
    passed = np.mean([1 - result.thresholds[0] for result in results])
    assert rate / 2 < passed <= rate * FIRST_LOOKS_SHARE * 1.05


def test_with_no_strangers_nothing_is_supported():
    result = calibrate_conformal(np.zeros(0), 1, 0.99)
    assert not result.calibration.grants
    assert np.isinf(result.thresholds).all()
