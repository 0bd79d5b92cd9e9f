"""One output's place in the log."""

import threading
import time

from edge_runtime.log.chain import Link
from edge_runtime.log.database import Row
from edge_runtime.log.events import Event
from edge_runtime.log.journal import Journal
from edge_runtime.reasons import Reason

LATE_SECONDS = 3
_LOOK_BACK = 300
_BEYOND_ANY_SEQ = 10**12


class Outbox:
    """Hands out each event until it is confirmed. For one thread, the output's own."""

    def __init__(self, journal: Journal, output: str) -> None:
        self.faults = journal.faults
        self.wakeup = threading.Event()
        journal.wakeups.append(self.wakeup)
        self._journal = journal
        self._output = output
        self._late_through = journal.first_seq - 1
        # Added to a seq that could not be saved. In microseconds, so no two runs share a number.
        self._unsaved_offset = _BEYOND_ANY_SEQ + time.time_ns() // 1000
        # An output that keeps no cursor wants this run's events alone.
        self._confirmed = self._taken = journal.progress.cursors.get(output, self._late_through)

    @property
    def undelivered(self) -> int:
        return max(self._journal.last_seq - self._confirmed, 0)

    @property
    def confirmed(self) -> int:
        return self._confirmed

    @property
    def heads(self) -> dict[str, Link]:
        return self._journal.heads

    def take(self, limit: int) -> list[Event]:
        """Up to `limit` events that have not been taken yet."""
        events: list[Event] = []
        while not events and (rows := self._journal.after(self._taken, limit)):
            self._taken = rows[-1].seq
            events = [self._marked(row) for row in rows if row.intact]
            if len(events) < len(rows):
                self.faults.report("log", "A damaged event was not sent. Run: log --verify")
        return events

    def last_visit(self) -> Event | None:
        """Of those taken. It is read from the log each time, so that an erasure shows."""
        rows = self._journal.newest(self._taken, _LOOK_BACK)
        visits = (row.event for row in rows if b'"type": "visit"' in row.body and row.intact)
        return next((visit for visit in visits if visit["reason"] != Reason.TOO_FAR), None)

    def confirm(self, seq: int) -> None:
        self._confirmed = seq = seq % self._unsaved_offset
        self._journal.delivered(self._output, seq)

    def start_over(self) -> None:
        """After an outage: what was not confirmed goes again, and all that waited is late."""
        self._taken = self._confirmed
        self._late_through = self._journal.last_seq

    def _marked(self, row: Row) -> Event:
        waited = self._journal.running_seconds - row.running_seconds
        event = row.event
        if row.seq > self._journal.durable_seq:
            event |= {"seq": self._unsaved_offset + row.seq, "unsaved_seq": row.seq}
        return {**event, "late": row.seq <= self._late_through or waited > LATE_SECONDS}
