"""The door's wiring, through gpiozero."""

import warnings
from typing import Any

from edge_runtime.errors import FacelatchError
from edge_runtime.settings.door import DoorSettings


class Pins:
    """Starts locked, and never passes through the level that unlocks."""

    def __init__(self, settings: DoorSettings, factory: Any = None) -> None:
        self._unlocking_level = settings.relay_active == "high"
        self._levels = (False, False, False)
        try:
            factory = factory or _default_factory()
            pins = {name: factory.pin(number) for name, number in settings.pins.items()}
            self._relay = pins["relay_pin"]
            if self._unlocking_level:
                self._relay.output_with_state(False)
            else:
                # lgpio makes an output low before it sets the level asked for. Low would unlock,
                # so the pin stays an input, pulled up, until the first time that it should.
                self._relay.input_with_pull("up")
            self._button, self._sensor = pins.get("exit_button_pin"), pins.get("sensor_pin")
            self._light, self._buzzer = pins.get("light_pin"), pins.get("buzzer_pin")
            for pin in filter(None, (self._button, self._sensor)):
                pin.input_with_pull("up")
            for pin in filter(None, (self._light, self._buzzer)):
                pin.output_with_state(False)
        # Each of gpiozero's back ends has errors of its own.
        except Exception as error:
            raise FacelatchError(
                f"[door]: the GPIO pins cannot be used ({error}). On a Pi, install python3-lgpio, "
                "join the gpio group and stop what else uses them. Elsewhere, leave out [door]."
            ) from error

    @property
    def pressed(self) -> bool | None:
        return None if self._button is None else not self._button.state

    @property
    def shut(self) -> bool | None:
        return None if self._sensor is None else not self._sensor.state

    def drive(self, unlocked: bool, light: bool = False, buzzer: bool = False) -> None:
        was_unlocked, was_lit, was_buzzing = self._levels
        self._levels = unlocked, light, buzzer
        if unlocked != was_unlocked:
            if self._relay.function != "output":
                self._relay.function = "output"
            self._relay.state = unlocked == self._unlocking_level
        if self._light is not None and light != was_lit:
            self._light.state = light
        if self._buzzer is not None and buzzer != was_buzzing:
            self._buzzer.state = buzzer


def _default_factory() -> Any:
    # Imported here, so that a door without pins does not pay for it in memory.
    from gpiozero import Device

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        Device.ensure_pin_factory()
    return Device.pin_factory
