"""The process that owns the relay's pin, and locks unless the door keeps saying otherwise.

    python -I -S relay_guard.py LGPIO_FOLDER CHIP PIN LOCKED_LEVEL

Standard input brings leases: the monotonic time until which to be unlocked. The lease's end, the
input's end and any error all lock. It answers one line when ready, and one more if it fails.
It is run as a script and imports nothing of the door's, so that it stays small.
"""

import ctypes
import os
import select
import signal
import struct
import sys
import time
from contextlib import suppress
from types import ModuleType

LEASE = struct.Struct("d")
READY = b"ready\n"
_SIGEV_SIGNAL = 0
_WAKE_MARGIN_SECONDS = 0.05
_LOCK_ATTEMPTS = 3


def claim_locked(lgpio: ModuleType, handle: int, pin: int, locked_level: int) -> None:
    """The level is set with the claim. The pull holds it once the pin is an input again."""
    pull = lgpio.SET_PULL_UP if locked_level else lgpio.SET_PULL_DOWN
    lgpio.gpio_claim_output(handle, pin, locked_level, pull)


class _Waker:
    """A kernel timer that sends SIGCONT, in case this process is stopped along with the door."""

    def __init__(self) -> None:
        # Without a handler, the kernel would resume a wait with all the time that it had left.
        signal.signal(signal.SIGCONT, lambda *_: None)
        self._libc, self._timer = ctypes.CDLL(None, use_errno=True), ctypes.c_void_p()
        event = struct.pack("Pii", 0, signal.SIGCONT, _SIGEV_SIGNAL).ljust(64, b"\0")
        if self._libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(self._timer)):
            raise OSError(ctypes.get_errno(), "no timer is available")

    def wake_in(self, seconds: float) -> None:
        once = struct.pack("4l", 0, 0, *divmod(int(seconds * 1e9), 10**9))
        self._libc.timer_settime(self._timer, 0, once, None)


def _follow_leases(lgpio: ModuleType, handle: int, pin: int, locked_level: int) -> None:
    waker, until, unlocked = _Waker(), 0.0, False
    os.write(1, READY)
    while True:
        remaining = until - time.monotonic()
        if remaining > 0:
            waker.wake_in(remaining + _WAKE_MARGIN_SECONDS)
        if unlocked != (remaining > 0):
            unlocked = not unlocked
            lgpio.gpio_write(handle, pin, locked_level ^ unlocked)
        if select.select([0], [], [], remaining if unlocked else None)[0]:
            if not (message := os.read(0, LEASE.size)):
                return
            (until,) = LEASE.unpack(message)


def _lock(lgpio: ModuleType, handle: int, pin: int, locked_level: int) -> None:
    for _ in range(_LOCK_ATTEMPTS):
        with suppress(lgpio.error):
            lgpio.gpio_write(handle, pin, locked_level)
            return
    # An output that cannot be written may still let go, and then the pull locks.
    lgpio.gpio_claim_input(handle, pin, lgpio.SET_PULL_UP if locked_level else lgpio.SET_PULL_DOWN)


def _main(folder: str, chip: int, pin: int, locked_level: int) -> None:
    # A signal to the whole service must end the door first. This process then follows.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGABRT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    sys.path.append(folder)
    import lgpio

    handle = lgpio.gpiochip_open(chip)
    claim_locked(lgpio, handle, pin, locked_level)
    try:
        _follow_leases(lgpio, handle, pin, locked_level)
    finally:
        _lock(lgpio, handle, pin, locked_level)


if __name__ == "__main__":
    try:
        _main(sys.argv[1], *map(int, sys.argv[2:]))
    except Exception as error:
        with suppress(OSError):
            os.write(1, f"{error}\n".encode())
        sys.exit(1)
