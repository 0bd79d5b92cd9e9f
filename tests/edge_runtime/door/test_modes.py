"""Every pair of what can hold a door open or shut."""

from itertools import combinations

import pytest

from edge_runtime.decision.modes import Mode
from edge_runtime.door.state import DoorState
from edge_runtime.settings.door import DoorSettings

# What each does by itself, the strongest first: whether it unlocks, and the mode that it brings.
CAUSES = {
    "fire": (True, Mode.FIRE),
    "exit_button": (True, None),
    "lockdown": (False, Mode.LOCKDOWN),
    "schedule": (True, Mode.UNLOCKED),
    "grant": (True, None),
}


class Door:
    def __init__(self):
        self.events, self.now, self.on = [], 0.0, set()
        settings = DoorSettings(17, "high", held_open_seconds=10)
        self.state = DoorState(settings, lambda *event: self.events.append(event))
        self.run(0.1)

    def run(self, seconds, *causes, without=(), renewed=True):
        self.on = self.on.union(causes).difference(without)
        if "grant" in causes:
            self.state.unlock(self.now)
        for _ in range(round(seconds * 20)):
            self.now, on = self.now + 0.05, self.on
            if renewed:
                self.state.follow_rules(
                    self.now, lockdown="lockdown" in on, scheduled="schedule" in on
                )
            self.state.sense(
                self.now, pressed="exit_button" in on, shut="open" not in on, fire="fire" in on
            )
        return self.state.unlocked(self.now)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("pair", list(combinations(CAUSES, 2)))
def test_the_stronger_of_each_pair_wins_whichever_came_first(pair, reverse):
    door = Door()
    first, second = pair[::-1] if reverse else pair
    assert door.run(0.2, first) == CAUSES[first][0]
    assert door.run(0.2, second) == CAUSES[pair[0]][0]
    modes = [CAUSES[cause][1] for cause in pair]
    assert door.state.mode(door.now) is next(filter(None, modes), Mode.NORMAL)


@pytest.mark.parametrize("cause", ["fire", "schedule"])
def test_a_door_that_stands_open_raises_no_alarm_until_that_ends(cause):
    door = Door()
    door.run(0.2, cause)
    assert door.run(120, "open")
    assert not door.run(9, without=[cause])
    assert door.state.alarm is None
    door.run(2)
    assert door.state.alarm == "held_open"


def test_a_schedule_that_is_not_renewed_ends_and_a_fire_does_not():
    door = Door()
    door.run(1, "schedule")
    assert not door.run(4, renewed=False)
    assert door.run(60, "fire", renewed=False)
    assert door.events == [("unlock", "fire_alarm")]


def test_a_grant_during_a_lockdown_does_not_wait_for_its_end():
    door = Door()
    door.run(0.2, "lockdown")
    door.run(0.2, "grant")
    assert not door.run(0.2, without=["lockdown"])


def test_a_fire_alarm_that_is_already_active_releases_a_door_that_starts():
    state = DoorState(DoorSettings(17, "high"), lambda *event: None)
    for now in 0, 0.05:
        state.sense(now, pressed=None, shut=None, fire=True)
    assert state.unlocked(0.05)


def test_the_end_of_a_fire_alarm_is_no_unlock():
    door = Door()
    door.run(1, "fire")
    assert not door.run(1, without=["fire"])
    assert door.events == [("unlock", "fire_alarm")]
