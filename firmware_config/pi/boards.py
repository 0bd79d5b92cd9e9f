"""What differs between the supported boards."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Board:
    title: str
    # The starting values of the settings with these names. The memory allows for picamera2.
    memory_mib: int
    threads: int
    fps: int
    # The config.txt lines that put a full UART on GPIO 14 and 15, as /dev/ttyAMA0.
    uart: tuple[str, ...]
    has_real_time_clock: bool = False


_UART_FROM_BLUETOOTH = ("enable_uart=1", "dtoverlay=disable-bt")

BOARDS = {
    "pi5": Board("Raspberry Pi 5", 256, 2, 15, ("dtoverlay=uart0-pi5",), has_real_time_clock=True),
    "pi4": Board("Raspberry Pi 4", 256, 2, 15, _UART_FROM_BLUETOOTH),
    "zero2w": Board("Raspberry Pi Zero 2 W", 192, 2, 10, _UART_FROM_BLUETOOTH),
}


def memory_limit_mib(budget_mib: int) -> int:
    """Where systemd ends the service: above the budget, by room for a second bundle in a switch."""
    return budget_mib + max(128, budget_mib // 2)
