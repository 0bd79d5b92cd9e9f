import pytest
from gpiozero.pins.mock import MockFactory

from edge_runtime.door.controller import Door
from edge_runtime.door.pins import Pins
from edge_runtime.door.state import DoorState
from edge_runtime.errors import FacelatchError
from edge_runtime.settings.door import DoorSettings
from tests.brokers import wait_for
from tests.mock_board import LgpioLikePin


@pytest.fixture
def factory():
    with MockFactory(pin_class=LgpioLikePin) as factory:
        yield factory
        factory.reset()


@pytest.mark.parametrize("active", ["high", "low"])
def test_the_relay_pulses_only_when_asked_and_closing_locks_for_good(factory, active):
    settings, unlocking = DoorSettings(17, active, unlock_seconds=0.1), active == "high"
    pin = factory.pin(17)
    # The pull resistor that the wiring guide asks for.
    pin.drive_low() if unlocking else pin.drive_high()
    pin.clear_states()
    door = Door(Pins(settings, factory), DoorState(settings, print))
    door.unlock()
    wait_for(lambda: len(pin.states) == 3)
    door.unlock()
    door.close()
    door.unlock()
    assert [change.state == unlocking for change in pin.states] == [False, True, False, True, False]


def test_an_input_that_fails_locks_the_door_and_is_reported(factory, monkeypatch):
    settings = DoorSettings(17, "high", unlock_seconds=60, sensor_pin=23)
    door = Door(Pins(settings, factory), DoorState(settings, print))
    door.unlock()
    monkeypatch.setattr(factory.pin(23), "_get_state", lambda: 1 / 0)
    wait_for(lambda: not factory.pin(17).state)
    with pytest.raises(FacelatchError, match="GPIO"):
        door.require_working()
