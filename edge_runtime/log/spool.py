"""Events on their way into the log, in a file that outlasts the process.

A commit to the log waits for the card. A write here only reaches the kernel, which is enough when
the process is killed, and takes microseconds.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from edge_runtime.log.database import Row

SPOOL_FILE = "events.spool"
# Always this long, so that it can still be written once the disk is full.
_BYTES = 16384


def read_spool(folder: Path, after: int) -> list[Row]:
    rows = []
    with suppress(OSError, msgspec.DecodeError):
        for line in (folder / SPOOL_FILE).read_bytes().rstrip().splitlines():
            rows.append(msgspec.json.decode(line, type=Row))
    return [row for row in rows if row.seq > after and row.intact]


def write_spool(folder: Path, rows: Sequence[Row]) -> None:
    """Keep the newest rows that fit, and overwrite all that was there."""
    data = b""
    for row in reversed(rows):
        if len(more := msgspec.json.encode(row) + b"\n" + data) > _BYTES:
            break
        data = more
    descriptor = os.open(folder / SPOOL_FILE, os.O_WRONLY | os.O_CREAT, 0o640)
    with os.fdopen(descriptor, "wb", buffering=0) as file:
        file.write(data.ljust(_BYTES))


class Spool:
    """Copies the `unsaved` rows in a thread, because even that write can wait for a slow card."""

    def __init__(self, folder: Path, unsaved: Callable[[], list[Row]]) -> None:
        self._folder = folder
        self._unsaved = unsaved
        self._changed = threading.Condition()
        self._asked, self._done = 1, 0
        self._holds_rows = self._closing = False
        self._thread = threading.Thread(target=self._run, name="spool", daemon=True)
        self._thread.start()

    def write(self, seconds: float) -> None:
        """Wait until it is done, but no longer than this."""
        with self._changed:
            self._asked = asked = self._asked + 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._done >= asked, seconds)

    def drop_saved(self, seconds: float = 0) -> None:
        """Rows hold names, so none stays here once the log has it."""
        if self._holds_rows:
            self.write(seconds)

    def close(self, seconds: float) -> None:
        self._closing = True
        self.write(seconds)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._asked > self._done)
                asked = self._asked
            # Set first: the log may take the rows while they are being copied.
            self._holds_rows = True
            rows = self._unsaved()
            self._holds_rows = bool(rows)
            # A card that refuses this refuses the log too, which reports it.
            with suppress(OSError):
                write_spool(self._folder, rows)
            with self._changed:
                self._done = asked
                self._changed.notify_all()
                if self._closing and self._asked == asked:
                    return
