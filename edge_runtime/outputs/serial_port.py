"""Events as JSON lines on a serial port."""

import io
import select
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import serial

from edge_runtime.door.gpio import serial_device
from edge_runtime.errors import FacelatchError
from edge_runtime.log.events import encode
from edge_runtime.outputs.outbox import Outbox
from edge_runtime.outputs.output import Output
from edge_runtime.settings.outputs import SerialSettings

# A write may wait for the kernel's buffer, of about this many bits, to go down the wire.
_BUFFER_BITS = 4096 * 10


@contextmanager
def open_port(settings: SerialSettings) -> Iterator[Any]:
    timeout = 1 + _BUFFER_BITS / settings.baud
    device = serial_device(settings.port)
    try:
        with serial.serial_for_url(device, settings.baud, write_timeout=timeout) as port:
            yield port
    except serial.SerialTimeoutException as error:
        raise FacelatchError(
            f"{settings.port}: the port is blocked. Check that the other end reads it."
        ) from error
    except (OSError, ValueError, termios.error) as error:
        raise FacelatchError(
            f"{settings.port}: the serial port failed ({error}). "
            "Check the name, the cable and the dialout group."
        ) from error


def _await_room(port: Any) -> None:
    """On a port that is already full, pyserial would spin until its time-out."""
    with suppress(io.UnsupportedOperation):
        if not select.select([], [port], [], port.write_timeout)[1]:
            raise serial.SerialTimeoutException


class SerialOutput(Output):
    part = "serial"

    def __init__(self, settings: SerialSettings, outbox: Outbox) -> None:
        super().__init__(outbox)
        self._settings = settings
        self._line_torn = False

    def _serve(self) -> None:
        with open_port(self._settings) as port:
            self._connected()
            while self._carry_on(1):
                # One at a time: on a slow line, an event can become late while others are sent.
                while not self._stopping.is_set() and (events := self.outbox.take(1)):
                    _await_room(port)
                    start = b"\n" if self._line_torn else b""
                    self._line_torn = True
                    port.write(start + encode(events[0]) + b"\n")
                    self._line_torn = False
                    self._confirm(events[0]["seq"])
