"""[osdp_reader], [wiegand], [usb_reader] and [panel]: cards and PINs in, and card numbers out."""

from typing import Annotated, Literal

from msgspec import Meta

from edge_runtime.settings.section import Pin, Section, Text


class OsdpSettings(Section, frozen=True):
    port: Text
    # The 16-byte key of the secure channel, as hex. There is no talking without one.
    key_file: Text
    address: Annotated[int, Meta(ge=0, le=126, description="a whole number from 0 to 126")] = 0
    baud: Annotated[
        Literal[9600, 19200, 38400, 57600, 115200, 230400],
        Meta(description="9600, 19200, 38400, 57600, 115200 or 230400"),
    ] = 9600


class WiegandSettings(Section, frozen=True):
    d0_pin: Pin
    d1_pin: Pin

    @property
    def pins(self) -> dict[str, int]:
        return {"d0_pin": self.d0_pin, "d1_pin": self.d1_pin}


class UsbReaderSettings(Section, frozen=True):
    # Kept apart, because an unknown card's number is logged, and a PIN must never be.
    device: Text | None = None
    keypad: Text | None = None
