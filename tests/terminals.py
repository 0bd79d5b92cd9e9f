"""The far end of a serial cable: a pseudo-terminal behind a link that can be unplugged."""

import json
import os
import tty
from contextlib import suppress


class Cable:
    def __init__(self, path):
        self.path = path
        self.received = b""
        self.plug_in()

    def plug_in(self):
        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        os.set_blocking(self._ends[0], False)
        self.path.symlink_to(os.ttyname(self._ends[1]))

    def close(self):
        self.path.unlink()
        for end in self._ends:
            os.close(end)

    def events(self):
        """Every whole line so far. As a real reader would, it skips one that was torn."""
        with suppress(BlockingIOError):
            while True:
                self.received += os.read(self._ends[0], 65536)
        events = []
        for line in self.received.split(b"\n")[:-1]:
            with suppress(ValueError):
                events.append(json.loads(line))
        return events
