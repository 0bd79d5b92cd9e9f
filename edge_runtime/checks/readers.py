"""Testing each card reader and keypad, and the panel."""

import math
import time
from collections.abc import Iterator

from edge_runtime.checks.finding import Finding
from edge_runtime.decision.access import Access
from edge_runtime.readers.device import Device
from edge_runtime.readers.fitted import Readers

_ANSWER_SECONDS = 8


def check_readers(readers: Readers, access: Access | None) -> Iterator[Finding]:
    """Also says what was presented since they were opened."""
    yield from map(_state, readers.readers)
    for credential in readers.reads.take(within=math.inf):
        if credential.kind == "pin":
            yield Finding("ok", "a PIN was typed")
        elif holder := access and access.holder(credential.value):
            yield Finding("ok", f"read the card of {holder.name}")
        else:
            yield Finding("warn", f"read card {credential.value}, which is nobody's")


def check_panel(readers: Readers) -> Iterator[Finding]:
    if readers.panel:
        yield _state(readers.panel)


def _state(device: Device) -> Finding:
    deadline = time.monotonic() + _ANSWER_SECONDS
    while not (device.ready or device.fault) and time.monotonic() < deadline:
        time.sleep(0.05)
    if device.ready and not device.fault:
        return Finding("ok", device.label)
    return Finding("FAIL", device.fault or f"{device.label}: does not answer. Check the cable.")
