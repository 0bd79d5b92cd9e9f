"""What every output shares: a thread of its own, and trying again after a failure."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from edge_runtime.errors import FacelatchError
from edge_runtime.log.events import Part
from edge_runtime.outputs.outbox import Outbox

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 4


class Output(ABC):
    part: Part

    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self._stopping = threading.Event()
        self._failed = False
        self._thread = threading.Thread(target=self._run, name=self.part, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self, seconds: float = 2) -> None:
        self._stopping.set()
        self.outbox.wakeup.set()
        self._thread.join(seconds)

    @abstractmethod
    def _serve(self) -> None:
        """Connect, then deliver for as long as `_carry_on` says. Raise on any failure."""

    def _connected(self) -> None:
        if self._failed:
            self.outbox.start_over()

    def _carry_on(self, seconds: float) -> bool:
        """Wait until there may be work."""
        self.outbox.wakeup.wait(seconds)
        self.outbox.wakeup.clear()
        return not self._stopping.is_set()

    def _confirm(self, seq: int) -> None:
        self.outbox.confirm(seq)
        self.outbox.faults.clear(self.part)

    def _run(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not self._stopping.is_set():
            confirmed = self.outbox.confirmed
            try:
                self.outbox.wakeup.set()
                self._serve()
            # Whatever goes wrong in reporting, the door must go on.
            except Exception as error:
                cause = error if isinstance(error, FacelatchError) else repr(error)
                self.outbox.faults.report(self.part, cause)
            self._failed = True
            worked = self.outbox.confirmed > confirmed
            pause = _FIRST_PAUSE_SECONDS if worked else min(2 * pause, _LONGEST_PAUSE_SECONDS)
            self._stopping.wait(pause)


def drain(outboxes: Sequence[Outbox], patience: float, give_up: Callable[[], bool]) -> None:
    """Wait until all is delivered, or nothing has been for `patience` seconds."""
    progress, deadline = -1, 0.0
    while any(outbox.undelivered for outbox in outboxes):
        if (confirmed := sum(outbox.confirmed for outbox in outboxes)) > progress:
            progress, deadline = confirmed, time.monotonic() + patience
        if time.monotonic() > deadline or give_up():
            return
        time.sleep(0.02)
