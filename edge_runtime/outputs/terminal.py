"""What `run` prints. A closed or blocked pipe holds up this thread alone."""

import os
import threading
from contextlib import suppress

from edge_runtime.command_line import printable
from edge_runtime.log.events import Event, encode
from edge_runtime.outputs.outbox import Outbox

_STDOUT, _STDERR = 1, 2
# These name nobody, so the system's journal never holds what `log --erase` should reach.
_MESSAGES = {"started", "stopped", "bundle", "clock", "fault", "recovered", "dropped"}


def start_printing(outbox: Outbox, *, every_event: bool) -> None:
    def print_events() -> None:
        while True:
            outbox.wakeup.clear()
            while events := outbox.take(20):
                for event in events:
                    if every_event:
                        _write(_STDOUT, encode(event))
                    if event["type"] in _MESSAGES:
                        _write(_STDERR, _message(event).encode())
                outbox.confirm(events[-1]["seq"])
            outbox.wakeup.wait(1)

    threading.Thread(target=print_events, name="terminal", daemon=True).start()


def _message(event: Event) -> str:
    detail = f"{event['count']} undelivered" if "count" in event else event.get("detail")
    return printable(": ".join(filter(None, [event["type"], event["reason"], detail])))


def _write(descriptor: int, line: bytes) -> None:
    # Not print(): its lock, held by a blocked thread, would stop the process from exiting.
    with suppress(OSError):
        os.write(descriptor, line + b"\n")
