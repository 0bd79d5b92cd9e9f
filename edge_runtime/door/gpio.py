"""The board's 40-pin header: its GPIO chip, through lgpio, and its UART."""

import os
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from edge_runtime.errors import FacelatchError

# Pi 5, Pi 4, and the boards before. A chip's number changes with the kernel; its label does not.
_HEADER_LABELS = {"pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835"}
_CHIP_NUMBERS = range(64)
# Each of these is the UART on GPIO 14 and 15 on some Pi, and leads elsewhere on another.
HEADER_PORTS = {"/dev/serial0", "/dev/ttyAMA0", "/dev/ttyS0"}


class Chip(NamedTuple):
    """Use as `chip.lgpio.gpio_read(chip.handle, pin)`. Its calls raise `chip.lgpio.error`."""

    lgpio: Any
    handle: int
    number: int
    label: str

    def close(self) -> None:
        """Give up every pin that was claimed through this handle."""
        with suppress(self.lgpio.error):
            self.lgpio.gpiochip_close(self.handle)


def open_header(section: str) -> Chip:
    """A handle of the caller's own. `section` names the settings that ask for pins."""
    lgpio = _import_lgpio(section)
    # By name, since Raspberry Pi OS links a second number to the header's chip.
    chips: dict[str, tuple[int, str]] = {}
    for number in _CHIP_NUMBERS:
        with suppress(lgpio.error):
            handle = lgpio.gpiochip_open(number)
            *_, name, label = lgpio.gpio_get_chip_info(handle)
            lgpio.gpiochip_close(handle)
            chips.setdefault(name, (number, label))
    headers = [chip for chip in chips.values() if chip[1] in _HEADER_LABELS]
    if not headers:
        headers = [_only_chip(section, list(chips.values()))]
    number, label = headers[0]
    return Chip(lgpio, lgpio.gpiochip_open(number), number, label)


def serial_device(port: str, root: Path = Path("/")) -> str:
    """The device to open for a port's name. On a Pi, all of HEADER_PORTS mean the header."""
    try:
        board = (root / "proc/device-tree/compatible").read_bytes()
    except OSError:
        return port
    if port not in HEADER_PORTS or b"raspberrypi," not in board:
        return port
    # A Pi 5 gives the name serial0 to its debug connector.
    device = root / ("dev/ttyAMA0" if b"brcm,bcm2712" in board else "dev/serial0")
    if not device.exists():
        raise FacelatchError(
            f"{port}: the UART on GPIO 14 and 15 is off. Start the service once, and reboot."
        )
    return str(device.resolve())


def lgpio_folder() -> TemporaryDirectory[str]:
    """A working directory to import lgpio in: it makes a pipe there, and never looks again.

    The service's runtime folder is in memory, so a full card does not stop the door.
    """
    return TemporaryDirectory(dir=os.environ.get("RUNTIME_DIRECTORY"))


def _only_chip(section: str, chips: list[tuple[int, str]]) -> tuple[int, str]:
    """On a board that is no Pi, pin numbers are unambiguous only if it has a single chip."""
    for path in sorted(Path("/dev").glob("gpiochip*")):
        if not os.access(path, os.R_OK | os.W_OK):
            raise FacelatchError(f"{section}: this user may not open {path}. Join the gpio group.")
    if len(chips) == 1:
        return chips[0]
    found = ", ".join(f"gpiochip{number} is {label}" for number, label in chips)
    raise FacelatchError(
        f"{section}: this machine has no Raspberry Pi header ({found or 'no GPIO chip'}). "
        "Run the door on a Pi, or leave the pins out."
    )


def _import_lgpio(section: str) -> Any:
    try:
        with lgpio_folder() as folder, chdir(folder):
            import lgpio
    except (ImportError, OSError) as error:
        raise FacelatchError(
            f"{section}: the GPIO pins cannot be used ({error}). "
            "On a Pi, install python3-lgpio. Elsewhere, leave the pins out."
        ) from error
    return lgpio
