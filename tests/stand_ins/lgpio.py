"""Stands in for lgpio. Like a Pi's, a pin has one owner and keeps its level when that one dies.

Every process that has the same $PINS sees the same board, and appends each change of a pin to that
file. $CHIPS lists the chips as NUMBER=LABEL. Tests call `apply`, `fail` and `pulse`.
"""

import fcntl
import os

SET_PULL_UP, SET_PULL_DOWN = 32, 64
FALLING_EDGE = 2
_LINES = 28
# One byte for each pin in each of these tables.
_LEVEL, _APPLIED, _FAILURES = 0, _LINES, 2 * _LINES
_FOR_EVER = 255
_PI_5 = "11=gpio-brcmstb@107d517c00,12=gpio-brcmstb@107d508500,15=pinctrl-rp1"

_handles, _claims, _callbacks = {}, {}, []


class error(Exception):
    pass


def apply(pin, level):
    """Hold an input at a level from outside, as a switch does."""
    _store(_APPLIED, pin, 1)
    _change(pin, level)


def fail(pin, times=_FOR_EVER):
    """Make the next reads and writes of a pin fail."""
    _store(_FAILURES, pin, times)


def pulse(pin, nanoseconds):
    """A falling edge at this time, for this process's callbacks."""
    for listener in list(_callbacks):
        if listener.pin == pin and (listener.handle, pin) in _claims:
            listener.function(listener.handle, pin, 0, nanoseconds)


class callback:
    def __init__(self, handle, pin, edge, function):
        assert edge == FALLING_EDGE
        self.handle, self.pin, self.function = handle, pin, function
        _callbacks.append(self)

    def cancel(self):
        if self in _callbacks:
            _callbacks.remove(self)


def gpiochip_open(number):
    chips = dict(chip.split("=") for chip in os.environ.get("CHIPS", _PI_5).split(",") if chip)
    if str(number) not in chips:
        raise error("can not open gpiochip")
    handle = max(_handles, default=0) + 1
    _handles[handle] = [0, _LINES, f"gpiochip{number}", chips[str(number)]]
    return handle


def gpiochip_close(handle):
    for key in [key for key in _claims if key[0] == handle]:
        os.close(_claims.pop(key))
    _handles[handle] = None


def gpio_get_chip_info(handle):
    return _handles[handle]


def gpio_claim_input(handle, pin, flags=0):
    _claim(handle, pin)
    if flags and not _load(_APPLIED, pin):
        _change(pin, int(flags == SET_PULL_UP))


def gpio_claim_alert(handle, pin, edge, flags=0):
    gpio_claim_input(handle, pin, flags)


def gpio_claim_output(handle, pin, level=0, flags=0):
    _claim(handle, pin)
    gpio_write(handle, pin, level)


def gpio_read(handle, pin):
    _require_working(handle, pin)
    return _load(_LEVEL, pin)


def gpio_write(handle, pin, level):
    _require_working(handle, pin)
    _change(pin, level)


def _claim(handle, pin):
    if (handle, pin) not in _claims:
        descriptor = _open(f".{pin}")
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise error("GPIO busy") from None
        _claims[handle, pin] = descriptor


def _require_working(handle, pin):
    if (handle, pin) not in _claims:
        raise error("GPIO not allocated")
    if failures := _load(_FAILURES, pin):
        _store(_FAILURES, pin, failures - (failures != _FOR_EVER))
        raise error("bad write")


def _change(pin, level):
    with open(os.environ["PINS"], "a") as history:  # noqa: PTH123
        if level != _load(_LEVEL, pin):
            _store(_LEVEL, pin, level)
            history.write(f"{pin} {level}\n")


def _open(suffix):
    return os.open(os.environ["PINS"] + suffix, os.O_RDWR | os.O_CREAT, 0o600)


def _load(table, pin):
    with os.fdopen(_open(".state"), "rb", buffering=0) as state:
        return int.from_bytes(os.pread(state.fileno(), 1, table + pin))


def _store(table, pin, value):
    with os.fdopen(_open(".state"), "wb", buffering=0) as state:
        os.pwrite(state.fileno(), bytes([value]), table + pin)
