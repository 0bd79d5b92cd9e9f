"""Which visits are attempts, and what they light and raise."""

import pytest

from edge_runtime.reasons import Reason
from tests.visitors import ANN, BO, FAKE, GRANT, POSTER, STRANGER, Shown, Stage


def alarms(stage):
    stage.endings()
    return sum(visit.repeated_failures for visit in stage.visits)


def strangers_one_by_one(stage, count):
    for number in range(count):
        stage.show(1, Shown(f"stranger {number}"), track=10 + number).show(2.2)
    return stage


def test_the_light_goes_out_when_a_face_is_gone():
    stage = Stage().show(1, ANN.but(sign=FAKE))
    assert stage.owner.someone_waits
    assert not stage.show(0.7).owner.someone_waits


def test_repeated_failures_are_reported_once_and_slow_the_next_visit():
    stage = strangers_one_by_one(Stage(), 7)
    arrival = stage.frame
    assert not stage.show(2.9, ANN).granted
    assert stage.show(1, ANN).visits[-1].frame - arrival in range(30, 33)
    assert [visit.repeated_failures for visit in stage.visits[:7]] == [0, 0, 0, 0, 1, 0, 0]
    assert stage.show(40).show(0.2, BO, track=2).granted == ["ann", "bo"]


def test_each_further_failure_keeps_the_door_slow():
    stage = strangers_one_by_one(strangers_one_by_one(Stage(), 5).show(25), 1)
    assert not stage.show(20).show(1, ANN).granted


def test_people_who_may_not_enter_just_now_have_not_failed():
    stage = Stage()
    stage.refusals["ann"] = Reason.OUTSIDE_HOURS
    for track in range(6):
        stage.show(0.5, ANN, track=track).show(2.5)
    assert (alarms(stage), len(stage.visits)) == (0, 6)


def test_pictures_that_are_held_still_in_one_place_are_attempts_and_no_poster():
    stage = Stage().show(5)
    for track in range(5):
        stage.show(0.1, POSTER.but(still=False), track=track).show(1.6, POSTER, track=track).show(
            1.2
        )
    assert alarms(stage) == 1


def test_failures_far_apart_or_around_a_grant_raise_nothing():
    assert alarms(strangers_one_by_one(strangers_one_by_one(Stage(), 4).show(30), 4)) == 0
    assert alarms(strangers_one_by_one(strangers_one_by_one(Stage(), 4).show(1, ANN), 4)) == 0


def test_pictures_shown_in_turn_are_each_an_attempt_even_beside_an_accomplice():
    stage = Stage().show(10, STRANGER)
    for number in range(5):
        stage.show(1.5, STRANGER, Shown(f"picture {number}", changed=True, place=1))
    assert alarms(stage) == 1


@pytest.mark.parametrize("apart", [0.1, 1.5])
def test_guests_who_arrive_together_make_one_attempt(apart):
    guests, stage = [Shown(f"guest {number}", place=number) for number in range(6)], Stage()
    for count in range(1, 7):
        stage.show(apart, *guests[:count])
    assert alarms(stage.show(5, *guests)) == 0
    assert len(stage.visits) == 6


def test_passers_by_make_no_attempt_and_light_nothing():
    stage = Stage()
    for number in range(9):
        assert not stage.show(1, STRANGER.far, track=number).owner.someone_waits
        stage.show(2.1)
    assert alarms(stage) == 0


@pytest.mark.parametrize("needs_life", [True, False])
@pytest.mark.parametrize("hung_after", [0, 60])
def test_a_poster_that_people_walk_past_is_not_a_stream_of_visitors(needs_life, hung_after):
    stage = Stage(needs_life).show(hung_after)
    for number in range(12):
        stage.show(0.1, POSTER.but(still=False), track=number).show(4, POSTER, track=number)
        assert not stage.owner.someone_waits
        stage.show(1.2)
    assert alarms(stage) == 0
    assert len(stage.visits) <= (4 if hung_after else 1)


def test_a_posters_place_hides_nobody_who_stands_there():
    stage = Stage().show(0.1, POSTER.but(still=False)).show(20, POSTER).show(3)
    stage.show(4, STRANGER.but(place=3), track=2).show(3).show(1, ANN.but(place=3), track=3)
    assert stage.endings()[1:] == [(None, "unknown"), GRANT]


def test_the_light_is_on_while_a_better_view_could_open_the_door():
    stage = Stage()
    assert stage.show(1, ANN.but(hindrance=Reason.NOT_FACING)).owner.someone_waits
    assert not stage.show(1, ANN).owner.someone_waits
