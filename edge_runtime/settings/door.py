"""[door]: the lock and what is wired beside it."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_runtime.settings.section import Pin, Section, Switch


class DoorSettings(Section, frozen=True):
    relay_pin: Pin
    # No default: the wrong guess holds the door unlocked.
    relay_active: Annotated[
        Literal["high", "low"], Meta(description='"high" or "low", the level that unlocks')
    ]
    unlock_seconds: Annotated[
        float, Meta(ge=0.1, le=60, description="a number of seconds from 0.1 to 60")
    ] = 5
    # The button and the sensor connect their pin to ground when pressed and when shut.
    exit_button_pin: Pin | None = None
    sensor_pin: Pin | None = None
    light_pin: Pin | None = None
    buzzer_pin: Pin | None = None
    # The door is held released while this is active. With "low", a cut wire does not release it.
    fire_alarm_pin: Pin | None = None
    fire_alarm_active: Annotated[
        Literal["high", "low"], Meta(description='"high" or "low", the level in an alarm')
    ] = "low"
    forced_alarm: Switch = True
    held_open_seconds: Annotated[
        float, Meta(ge=1, le=86400, description="a number of seconds from 1 to 86400")
    ] = 30
    # Longer keeps a slow leaver from reopening the door, and the next arrival waiting.
    just_left_seconds: Annotated[
        float, Meta(ge=0, le=300, description="a number of seconds from 0 to 300")
    ] = 8

    @property
    def pins(self) -> dict[str, int]:
        names = (name for name in self.__struct_fields__ if name.endswith("_pin"))
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}
