from hypothesis import given
from hypothesis import strategies as st

from edge_runtime.door.state import DoorState, Signals
from edge_runtime.settings.door import DoorSettings

TICK = 0.02


class Scene:
    def __init__(self, pressed=False, shut=True, **settings):
        self.events, self.now = [], 0.0
        self.inputs = {"pressed": pressed, "shut": shut}
        self.state = DoorState(DoorSettings(17, "high", **settings), self.record)
        self.wait(0.1)

    def record(self, kind, reason):
        self.events.append(reason)

    def wait(self, seconds, **inputs):
        self.inputs.update(inputs)
        for _ in range(round(seconds / TICK)):
            self.now += TICK
            self.state.sense(self.now, **self.inputs)
        return self

    @property
    def unlocked(self):
        return self.state.unlocked(self.now)

    @property
    def just_left(self):
        return self.state.someone_just_left(self.now)


def test_a_resident_walks_in():
    scene = Scene()
    scene.state.unlock(scene.now)
    assert scene.wait(1).wait(2, shut=False).wait(1.9, shut=True).unlocked
    assert not scene.wait(0.2).unlocked
    assert scene.events == ["opened", "closed"]
    assert not scene.just_left


def test_a_button_that_is_stuck_at_start_or_a_spike_on_its_wire_unlocks_nothing():
    assert Scene(pressed=True).wait(10).events == []
    assert Scene().wait(TICK, pressed=True).wait(1, pressed=False).events == []


def test_a_held_button_unlocks_once():
    scene = Scene().wait(1, pressed=True)
    assert scene.unlocked
    assert not scene.wait(20).unlocked
    assert scene.events == ["exit_button"]


def test_someone_has_just_left_until_a_while_after_the_door_shuts():
    scene = Scene().wait(0.2, pressed=True).wait(2, pressed=False, shut=False)
    assert scene.wait(7.5, shut=True).just_left
    assert not scene.wait(1).just_left


def test_forced_and_held_open():
    scene = Scene().wait(1, shut=False)
    assert scene.state.alarm == "forced"
    scene.wait(1, shut=True).state.unlock(scene.now)
    assert scene.wait(29, shut=False).state.alarm is None
    scene.wait(100).wait(1, shut=True)
    assert scene.events == [
        "opened", "forced", "closed", "cleared", "opened", "held_open", "closed", "cleared"
    ]  # fmt: skip


def test_a_push_as_the_lock_falls_shut_or_a_door_open_at_start_is_not_forced():
    scene = Scene()
    scene.state.unlock(scene.now)
    assert scene.wait(5.3).wait(1, shut=False).events == ["opened"]
    assert Scene(shut=False).wait(31).events == ["held_open"]


def test_leaving_by_the_handle_counts_as_leaving():
    scene = Scene(forced_alarm=False).wait(2, shut=False).wait(1, shut=True)
    assert (scene.events, scene.just_left) == (["opened", "closed"], True)


def test_a_cut_sensor_wire_shuts_nobody_out_for_long():
    assert not Scene().wait(14, shut=False).just_left


def test_signals_tell_a_grant_from_a_refusal_and_the_siren_ends():
    def flashes(start, seconds, output):
        levels = "".join(
            str(int(signals.levels(start + t / 100)[output])) for t in range(seconds * 100)
        )
        return [len(run) for run in levels.split("0") if run]

    scene = Scene()
    signals = Signals(scene.state)
    signals.refused_at = 10
    assert len(flashes(10, 2, 0)) == len(flashes(10, 2, 1)) == 3
    scene.state.unlock(20)
    assert (flashes(20, 6, 0), len(flashes(20, 6, 1))) == ([500], 1)
    scene.wait(30).wait(0.1, shut=False)
    assert flashes(40, 1, 1) and flashes(100, 1, 0) and not flashes(100, 1, 1)


@given(st.lists(st.tuples(st.sampled_from([TICK, 0.1, 1, 7]), *[st.booleans()] * 3), max_size=40))
def test_it_is_unlocked_only_just_after_a_grant_or_a_press(steps):
    scene, cause_at = Scene(), -99.0
    for seconds, pressed, shut, granted in steps:
        if pressed and not scene.inputs["pressed"]:
            cause_at = scene.now + 0.1
        if granted:
            scene.state.unlock(scene.now)
            cause_at = max(cause_at, scene.now)
        for _ in range(round(seconds / TICK)):
            scene.wait(TICK, pressed=pressed, shut=shut)
            assert not scene.unlocked or scene.now <= cause_at + 5


def test_somebody_who_takes_long_to_leave_has_just_left_when_the_door_shuts():
    scene = Scene().wait(0.2, pressed=True).wait(20, pressed=False, shut=False)
    assert scene.wait(1, shut=True).just_left


def test_somebody_who_leaves_by_the_handle_has_just_left_while_the_door_is_still_open():
    assert Scene(forced_alarm=False).wait(1, shut=False).just_left
