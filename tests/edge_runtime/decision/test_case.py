import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.decision.case import Case, Policy
from edge_runtime.decision.evidence import FIRST_LOOKS_SHARE, Thresholds, penalty
from edge_runtime.decision.throttle import Throttle
from edge_runtime.reasons import Reason
from edge_runtime.vision.liveness import Sign

NAMES = ("ann", "twin of ann", "bo")
STANDARD = Thresholds(np.full(3, 0.45), 0.05, lookalike_groups=np.array([0, 0, 2]))
ANN, BO, NOBODY = (0.75, 0.2, 0), (0, 0, 0.75), (0.1, 0.1, 0.1)
LIVE, FAKE = Sign(5), Sign(-9)


def decide(looks, signs=None, refusals=None, throttle=None, bar=None):
    """The verdict, and the index of the look that settled it."""
    access = (refusals or {}).get
    policy = Policy(NAMES, STANDARD, access, throttle or Throttle(), signs is not None, bar)
    case = Case(policy, arrived_at=0)
    for index, look in enumerate(looks):
        if verdict := case.weigh(np.array(look), lambda i=index: signs[i], index, index / 10):
            return verdict, index
    return case.denial(), None


def test_strong_evidence_grants_on_the_second_look():
    verdict, index = decide([ANN] * 5, [LIVE] * 5)
    assert (verdict.granted, verdict.person, index) == (True, "ann", 1)


@pytest.mark.parametrize("position", range(6))
def test_one_perfect_frame_never_grants(position):
    looks = [(0.42, 0, 0)] * 6
    looks[position] = (1, 0, 0)
    assert not decide(looks)[0].granted


def test_a_minute_just_under_the_threshold_adds_up_to_nothing():
    scores = np.random.default_rng(0).normal(0.40, 0.02, 900)
    assert not decide([(score, 0, 0) for score in scores])[0].granted


def test_poor_first_looks_delay_a_resident_and_no_more():
    verdict, index = decide([NOBODY] * 20 + [ANN] * 6)
    assert verdict.granted
    assert 21 < index <= 23


def test_the_shares_of_the_budget_sum_to_at_most_one():
    shares = [FIRST_LOOKS_SHARE * 10 ** -penalty(looks) for looks in range(1, 60_000, 6)]
    assert 0.999 < sum(shares) <= 1


@given(st.lists(st.tuples(*[st.floats(-1, 1)] * 3), max_size=20))
def test_a_grant_needs_its_person_in_the_present_look_and_in_another(looks):
    verdict, index = decide(looks)
    if verdict.granted:
        near = np.array(looks[: index + 1]) > 0.429
        assert any(
            near[-1, NAMES.index(n)] and near[:-1, NAMES.index(n)].any() for n in verdict.among
        )
    else:
        assert verdict.person is None or index is not None


@pytest.mark.parametrize("look", [(0.6, 0.55, 0), (0.5, 0.35, 0), (0.95, 0.6, 0)])
def test_look_alikes_get_in_unnamed_only_if_both_may(look):
    both, _ = decide([look] * 4)
    assert (both.granted, both.reason, both.person) == (True, Reason.LOOKALIKE, None)
    for name in NAMES[:2]:
        one, _ = decide([look] * 4, refusals={name: Reason.EXPIRED})
        assert (one.granted, one.reason, one.person) == (False, Reason.LOOKALIKE, None)


def test_look_alikes_who_swap_places_are_still_one_live_face():
    assert decide([(0.7, 0.69, 0), (0.6, 0.7, 0)], [LIVE] * 2)[0].granted


def test_a_refused_resident_is_named_with_the_reason():
    verdict, _ = decide([BO] * 3, refusals={"bo": Reason.EXPIRED})
    assert (verdict.granted, verdict.reason, verdict.person) == (False, Reason.EXPIRED, "bo")


@pytest.mark.parametrize(
    ("signs", "reason"),
    [
        ([FAKE] * 8, Reason.SPOOF),
        ([FAKE] * 4 + [LIVE] * 2 + [FAKE] * 2, Reason.SPOOF),
        ([Sign(50)] + [Sign(-0.5)] * 7, Reason.SPOOF),
        ([Sign(-3, poor=True)] * 8, Reason.POOR_IMAGE),
        ([Reason.TOO_CLOSE] * 8, Reason.TOO_CLOSE),
    ],
)
def test_doubt_about_life_keeps_the_door_shut(signs, reason):
    verdict, _ = decide([ANN] * 8, signs)
    assert (verdict.granted, verdict.reason) == (False, reason)


def test_one_persons_life_does_not_vouch_for_another():
    verdict, _ = decide([BO] + [ANN] * 4, [Sign(8), FAKE, FAKE, FAKE, Sign(1)])
    assert not verdict.granted


@pytest.mark.parametrize("bar", [Reason.UNCALIBRATED, Reason.NO_LIVENESS_MODEL])
def test_a_barred_bundle_names_and_never_grants(bar):
    verdict, _ = decide([ANN] * 8, bar=bar)
    assert (verdict.granted, verdict.reason, verdict.person) == (False, bar, "ann")


def test_repeated_failures_are_reported_once_and_slow_the_next_visit():
    throttle = Throttle()
    reports = [throttle.record(Reason.UNKNOWN, False, second) for second in range(-7, 0)]
    assert reports == [False] * 4 + [True, False, False]
    assert decide([ANN] * 20, throttle=throttle)[0].reason is Reason.SLOWED
    assert decide([ANN] * 40, throttle=throttle)[1] == 30
    assert not throttle.holds(arrived_at=60, seconds=60)


def test_passers_by_are_not_failures():
    throttle = Throttle()
    assert not any(throttle.record(Reason.TOO_FAR, False, second) for second in range(20))
