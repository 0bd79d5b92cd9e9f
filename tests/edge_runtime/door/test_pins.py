import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from edge_runtime.door import relay_guard
from edge_runtime.door.controller import Door
from edge_runtime.door.gpio import open_header
from edge_runtime.door.pins import LEASE_SECONDS, Pins
from edge_runtime.door.state import DoorState
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.door import DoorSettings
from tests.brokers import wait_for
from tests.mock_board import STAND_INS

RELAY, SENSOR, LIGHT = 17, 23, 24
HOLD_UNLOCKED = """
import time
from edge_runtime.door.pins import Pins
from edge_runtime.settings.door import DoorSettings
pins = Pins(DoorSettings(17, "high"))
while True:
    pins.drive(True)
    time.sleep(0.02)
"""


@pytest.fixture
def lgpio(tmp_path, monkeypatch):
    monkeypatch.setenv("PINS", str(tmp_path / "pins"))
    monkeypatch.syspath_prepend(STAND_INS)
    (tmp_path / "pins").touch()
    yield importlib.import_module("lgpio")
    del sys.modules["lgpio"]


def history(pin=RELAY):
    changes = map(str.split, Path(os.environ["PINS"]).read_text().splitlines())
    return [int(level) for number, level in changes if int(number) == pin]


def guard_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    (guard,) = (c for c in children if "relay_guard" in Path(f"/proc/{c}/cmdline").read_text())
    return int(guard)


def unlocked_door(**more):
    settings = DoorSettings(RELAY, "high", unlock_seconds=60, **more)
    door = Door(Pins(settings), DoorState(settings, print))
    door.unlock()
    wait_for(lambda: history() == [1])
    return closing(door)


def failure_of(door):
    try:
        door.require_working()
    except FacelatchError as error:
        return str(error)


@pytest.mark.parametrize(("active", "locked"), [("high", 0), ("low", 1)])
def test_the_relay_pulses_only_when_asked_and_closing_locks_for_good(lgpio, active, locked):
    settings = DoorSettings(RELAY, active, unlock_seconds=0.3)
    # The pull resistor that the wiring guide asks for.
    lgpio.apply(RELAY, locked)
    start = len(history())
    door = Door(Pins(settings), DoorState(settings, print))
    door.unlock()
    wait_for(lambda: len(history()) == start + 2)
    door.unlock()
    wait_for(lambda: len(history()) >= start + 3)
    door.close()
    door.unlock()
    assert history()[start:] == [1 - locked, locked, 1 - locked, locked]


def test_the_relay_rests_until_it_is_asked_and_falls_at_once_when_told(lgpio):
    with closing(Pins(DoorSettings(RELAY, "high"))) as pins:
        pins.drive(False)
        time.sleep(0.2)
        assert 1 not in history()
        pins.drive(True)
        wait_for(lambda: history()[-1:] == [1])
        pins.drive(False)
        time.sleep(LEASE_SECONDS / 2)
        assert history()[-1] == 0


def test_a_living_door_stays_unlocked_for_longer_than_a_lease(lgpio):
    with unlocked_door():
        time.sleep(LEASE_SECONDS + 0.5)
        assert history() == [1]


@pytest.mark.parametrize(("active", "alarm"), [("low", 0), ("high", 1)])
def test_the_fire_input_holds_the_door_unlocked_while_it_is_active(lgpio, active, alarm):
    settings = DoorSettings(RELAY, "high", 0.1, fire_alarm_pin=SENSOR, fire_alarm_active=active)
    lgpio.apply(SENSOR, 1 - alarm)
    with closing(Pins(settings)) as pins:
        assert pins.fire is False
        with closing(Door(pins, DoorState(settings, print))):
            lgpio.apply(SENSOR, alarm)
            wait_for(lambda: history() == [1])
            lgpio.apply(SENSOR, 1 - alarm)
            wait_for(lambda: history() == [1, 0])


@pytest.mark.parametrize("times", [1, 3, 255])
def test_a_failed_write_to_the_relay_ends_locked_and_is_reported(lgpio, times):
    with unlocked_door() as door:
        lgpio.fail(RELAY, times)
        door.state.unlock(-1000)
        wait_for(lambda: failure_of(door))
        assert history() == [1, 0]
        assert "GPIO 17: bad write" in failure_of(door)


@pytest.mark.parametrize("times", [1, 255])
def test_closing_locks_although_a_write_fails(lgpio, times):
    with unlocked_door():
        lgpio.fail(RELAY, times)
    assert history() == [1, 0]


def test_a_failed_write_to_the_light_locks_at_once(lgpio):
    with closing(Pins(DoorSettings(RELAY, "high", light_pin=LIGHT))) as pins:
        lgpio.fail(LIGHT)
        with pytest.raises(FacelatchError, match="GPIO"):
            pins.drive(True, light=True)
        assert history() == [1, 0]


def test_an_input_that_fails_locks_the_door_and_is_reported(lgpio):
    with unlocked_door(sensor_pin=SENSOR, light_pin=LIGHT) as door:
        lgpio.fail(SENSOR)
        wait_for(lambda: history() == history(LIGHT) == [1, 0])
        assert "GPIO" in failure_of(door)


def test_a_fault_in_the_door_s_thread_locks(lgpio, monkeypatch):
    with unlocked_door(light_pin=LIGHT) as door:
        monkeypatch.setattr(door.state, "sense", None)
        wait_for(lambda: history() == history(LIGHT) == [1, 0])
        with pytest.raises(TypeError):
            door.require_working()


def test_closing_does_not_wait_for_a_frozen_guard(lgpio):
    pins = Pins(DoorSettings(RELAY, "high"))
    os.kill(guard_of(os.getpid()), signal.SIGSTOP)
    lgpio.apply(RELAY, 1)
    closer = threading.Thread(target=pins.close, daemon=True)
    closer.start()
    wait_for(lambda: history() == [1, 0] and not closer.is_alive())


def test_the_door_locks_when_the_guard_is_killed(lgpio):
    with unlocked_door() as door:
        os.kill(guard_of(os.getpid()), signal.SIGKILL)
        wait_for(lambda: history() == [1, 0])
        assert "GPIO 17" in failure_of(door) or "Broken pipe" in failure_of(door)


@pytest.mark.parametrize(
    ("name", "both"),
    [("SIGKILL", False), ("SIGSTOP", False), ("SIGABRT", True), ("SIGSTOP", True)],
)
def test_the_relay_falls_when_the_door_dies_or_freezes(lgpio, tmp_path, name, both):
    paths = os.pathsep.join([str(STAND_INS), str(STAND_INS.parents[1])])
    environment = {**os.environ, "PYTHONPATH": paths}
    door = subprocess.Popen([sys.executable, "-c", HOLD_UNLOCKED], env=environment, cwd=tmp_path)
    try:
        wait_for(lambda: history()[-1:] == [1])
        guard = guard_of(door.pid)
        for pid in [guard, door.pid] if both else [door.pid]:
            os.kill(pid, signal.Signals[name])
        wait_for(lambda: history()[-1:] == [0])
    finally:
        door.kill()
        door.wait()
        with suppress(ProcessLookupError):
            os.kill(guard, signal.SIGCONT)


def test_the_unit_can_lock_after_both_processes_are_killed(lgpio, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    Pins(DoorSettings(RELAY, "high")).close()
    lgpio.apply(RELAY, 1)
    script, *wiring = (tmp_path / "relay").read_text().splitlines()
    subprocess.run([sys.executable, "-I", "-S", script, *wiring], input=b"", check=True)
    assert (script, history()) == (relay_guard.__file__, [1, 0])


def test_a_pin_in_use_is_named(lgpio):
    with closing(open_header("")) as other:
        lgpio.gpio_claim_input(other.handle, SENSOR)
        for settings in DoorSettings(SENSOR, "high"), DoorSettings(17, "high", sensor_pin=SENSOR):
            with pytest.raises(FacelatchError, match=r"gpiochip15.*GPIO 23: GPIO busy"):
                Pins(settings)


@pytest.mark.parametrize(
    ("chips", "number"),
    [
        ("0=gpio-brcmstb@107d508500,4=gpio-brcmstb@107d517c20,15=pinctrl-rp1", 15),
        ("0=gpio-brcmstb@107d508500,4=pinctrl-rp1", 4),
        ("0=raspberrypi-exp-gpio,1=pinctrl-bcm2711", 1),
        ("0=pinctrl-bcm2835,1=brcmvirt-gpio", 0),
        ("2=another-board", 2),
    ],
)
def test_the_header_is_found_by_what_it_is(lgpio, monkeypatch, chips, number):
    monkeypatch.setenv("CHIPS", chips)
    assert open_header("[door]").number == number


@pytest.mark.parametrize(("chips", "told"), [("", "no GPIO chip"), ("0=a,1=b", "gpiochip1 is b")])
def test_without_a_header_the_error_says_what_there_is(lgpio, monkeypatch, chips, told):
    monkeypatch.setenv("CHIPS", chips)
    with pytest.raises(FacelatchError, match=told):
        open_header("[door]")
