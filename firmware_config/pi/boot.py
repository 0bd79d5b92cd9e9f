"""The firmware's and the kernel's settings, which follow from the door's."""

from pathlib import Path

from msgspec.structs import astuple

from edge_runtime.door.gpio import HEADER_PORTS
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from edge_runtime.settings.model import Settings
from firmware_config.pi.boards import Board

BOOT_SETTINGS = "facelatch-boot.txt"
_SERIAL_CONSOLES = ("console=serial0", "console=ttyAMA0", "console=ttyS0")
_MEMORY_CGROUP = "cgroup_enable=memory"
_UART_PINS, _I2C_PINS = {14, 15}, {2, 3}


def boot_settings(board: Board, settings: Settings) -> str:
    lines = [
        "# Written from the door's settings whenever the service starts. Do not edit.",
        "# Otherwise a pin keeps its last level after a crash, and the door could stay unlocked.",
        "dtparam=strict_gpiod",
    ]
    if door := settings.door:
        level = "dl" if door.relay_active == "high" else "dh"
        lines += ["# Locked from the firmware's start.", f"gpio={door.relay_pin}=op,{level}"]
    if _uses_header_uart(settings):
        _require_free(settings, _UART_PINS, "the serial port")
        lines += board.uart
    if settings.clock.real_time_clock and not board.has_real_time_clock:
        _require_free(settings, _I2C_PINS, "the real-time clock")
        lines += ["dtparam=i2c_arm=on", "dtoverlay=i2c-rtc,ds3231"]
    return "".join(f"{line}\n" for line in lines)


def apply_boot_settings(boot: Path, board: Board, settings: Settings) -> bool:
    """Bring a boot partition up to date. True if anything changed, which takes a reboot."""
    wanted = {boot / BOOT_SETTINGS: boot_settings(board, settings).encode()}
    config, cmdline = boot / "config.txt", boot / "cmdline.txt"
    if config.is_file():
        text, include = config.read_bytes(), f"include {BOOT_SETTINGS}".encode()
        if include not in map(bytes.strip, text.splitlines()):
            wanted[config] = text + b"\n[all]\n" + include + b"\n"
    if cmdline.is_file():
        words = cmdline.read_text(encoding="latin-1").split()
        if _uses_header_uart(settings) or _UART_PINS & _pins(settings):
            words = [word for word in words if not word.startswith(_SERIAL_CONSOLES)]
        # At the front, because the first boot cuts Raspberry Pi Imager's words off the end.
        words = words if _MEMORY_CGROUP in words else [_MEMORY_CGROUP, *words]
        wanted[cmdline] = f"{' '.join(words)}\n".encode("latin-1")
    changed = [p for p, data in wanted.items() if not p.exists() or p.read_bytes() != data]
    for path in changed:
        write_atomically(path, wanted[path])
    return bool(changed)


def _uses_header_uart(settings: Settings) -> bool:
    return any(getattr(section, "port", None) in HEADER_PORTS for section in astuple(settings))


def _pins(settings: Settings) -> set[int]:
    return {pin for section in astuple(settings) for pin in getattr(section, "pins", {}).values()}


def _require_free(settings: Settings, pins: set[int], user: str) -> None:
    if taken := pins & _pins(settings):
        raise FacelatchError(f"GPIO {min(taken)} is needed by {user}. Choose another pin.")
