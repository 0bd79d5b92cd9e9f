import numpy as np
import pytest

from edge_runtime.arrays import unit
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import TABLES
from edge_runtime.bundle.networks import Networks
from edge_runtime.methods.sface import NEAREST_CENTRES, SFace
from training.assemble import fit_stage
from training.methods.base import samples_of
from training.methods.sface import SFaceTrainer
from training.shipped.strangers import load_shipped

LOOKS = 12 * unit(np.random.default_rng(0).standard_normal((3, 128))).astype(np.float32)


@pytest.fixture(scope="module")
def enrol(models):
    """One person has a clip of 24 frames and one photo that differs, and another has one photo."""
    clip = LOOKS[0] + np.random.default_rng(1).normal(0, 0.3, (24, 128)).astype(np.float32)
    people = [
        [{"variants": np.tile(face, (3, 1))} for face in own]
        for own in ([*clip, LOOKS[1]], [LOOKS[2]])
    ]
    return lambda **options: fit_stage(SFaceTrainer(models, **options), samples_of(people))


@pytest.fixture(scope="module")
def method(enrol):
    return SFace(enrol(), Networks())


def test_the_match_is_the_cosine_less_the_nearest_centres(method):
    reading, cohort = method.compare(LOOKS[2:]), load_shipped().cohort
    pairs = sorted(zip(cohort.centres @ reading.signature, cohort.biases, strict=True))
    offset = np.mean([likeness + bias for likeness, bias in pairs[-NEAREST_CENTRES:]])
    assert reading.offset == pytest.approx(offset, abs=1e-5)
    assert reading.match[1] == pytest.approx(1 - offset, abs=1e-3)


def test_a_bundle_without_a_cohort_gives_plain_cosines_of_equal_weight(enrol):
    new = enrol()
    members = {name: member for name, member in new.members.items() if name != TABLES}
    reading = SFace(Contents(new.recipe, members, new.read), Networks()).compare(0.8 * LOOKS[2:])
    assert (reading.weight, reading.offset) == (1, None)
    assert reading.match[1] == pytest.approx(1, abs=1e-3)


def test_a_short_embedding_weighs_less_within_bounds_and_noise_is_not_judged(method):
    readings = [method.compare(LOOKS[:1] * length / 12) for length in (6, 7, 10, 12, 40)]
    weights = [reading.weight for reading in readings]
    assert weights[1] < weights[2] < weights[3] < weights[4] < 20 * weights[0]
    assert [reading.clear for reading in readings] == [False, True, True, True, True]


def test_a_long_clip_does_not_drown_the_one_photo_that_differs(method):
    assert min(method.compare(look[None]).match[0] for look in LOOKS[:2]) > 0.55


def test_a_gallery_that_keeps_every_photo_matches_alike(enrol, method):
    whole = SFace(enrol(per_photo=True), Networks()).compare(LOOKS[1:2])
    assert whole.scores.shape == (1, 26)
    assert whole.match == pytest.approx(method.compare(LOOKS[1:2]).match, abs=2e-3)
