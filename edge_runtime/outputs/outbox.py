"""One output's place in the log."""

import json
import threading

from edge_runtime.log.database import Row
from edge_runtime.log.events import Event
from edge_runtime.log.journal import Journal

LATE_SECONDS = 3


class Outbox:
    """Hands out each event until it is confirmed. For one thread, the output's own."""

    def __init__(self, journal: Journal, output: str) -> None:
        self.faults = journal.faults
        self.wakeup = threading.Event()
        journal.wakeups.append(self.wakeup)
        self._journal = journal
        self._output = output
        self._late_through = journal.first_seq - 1
        # An output that keeps no cursor wants this run's events alone.
        self._confirmed = self._taken = journal.progress.cursors.get(output, self._late_through)

    @property
    def undelivered(self) -> int:
        return max(self._journal.last_seq - self._confirmed, 0)

    @property
    def confirmed(self) -> int:
        return self._confirmed

    def take(self, limit: int) -> list[Event]:
        """Up to `limit` events that have not been taken yet."""
        events: list[Event] = []
        while not events and (rows := self._journal.after(self._taken, limit)):
            self._taken = rows[-1].seq
            events = [self._marked(row) for row in rows if row.intact]
            if len(events) < len(rows):
                self.faults.report("log", "A damaged event was not sent. Run: log --verify")
        return events

    def confirm(self, seq: int) -> None:
        self._confirmed = seq
        self._journal.delivered(self._output, seq)

    def start_over(self) -> None:
        """After an outage: what was not confirmed goes again, and all that waited is late."""
        self._taken = self._confirmed
        self._late_through = self._journal.last_seq

    def _marked(self, row: Row) -> Event:
        waited = self._journal.running_seconds - row.running_seconds
        return {
            **json.loads(row.body),
            "late": row.seq <= self._late_through or waited > LATE_SECONDS,
        }
