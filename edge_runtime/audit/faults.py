"""Which parts of the door are failing now."""

import threading
from typing import Literal, get_args

from edge_runtime.audit.events import Allowance, Record

Part = Literal["camera", "log", "mqtt", "serial", "clock", "memory", "bundle", "switches"]
_LOGGED_AN_HOUR = 10


class Faults:
    """A fault is recorded when it starts and when it ends, however often it is seen between."""

    def __init__(self, record: Record) -> None:
        # Replaced on each change, never altered, so that any thread may read it.
        self.current: dict[str, str] = {}
        self._record = record
        self._logged: set[Part] = set()
        self._allowances = {part: Allowance(_LOGGED_AN_HOUR, 3600) for part in get_args(Part)}
        self._lock = threading.Lock()

    def report(self, part: Part, cause: object) -> None:
        with self._lock:
            if part not in self._logged and self._allowances[part].take():
                self._logged.add(part)
                self._record("fault", part, detail=str(cause))
            self.current = {**self.current, part: str(cause)}

    def clear(self, part: Part) -> None:
        with self._lock:
            if part in self._logged:
                self._logged.remove(part)
                self._record("recovered", part)
            if part in self.current:
                self.current = {name: text for name, text in self.current.items() if name != part}

    def update(self, part: Part, cause: str | None) -> None:
        if cause is None:
            self.clear(part)
        else:
            self.report(part, cause)
