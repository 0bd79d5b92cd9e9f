"""Work that takes the site's lock for long, done one piece at a time and apart from any page."""

import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge_runtime.errors import FacelatchError
from export.keys import site_lock

# How long a page waits for the lock.
EDIT_SECONDS = 5.0
_MOST_JOBS = 100
_numbers = itertools.count(1)


class _GaveWayError(Exception):
    pass


@dataclass(eq=False)
class Job:
    # As in "Removing Ana". A job that succeeds settles earlier failures of the same title.
    title: str
    by: str
    work: Callable[["Job"], None]
    # Comes after all other work, and is begun again if some turns up.
    patient: bool = False
    number: int = field(default_factory=lambda: next(_numbers))
    progress: str = "Waiting"
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str = ""
    ended: float | None = None


class Jobs:
    """Use as a context manager. Leaving it finishes what was asked for, but for a training."""

    def __init__(self, key: Path) -> None:
        self._key = key
        self._waiting: list[Job] = []
        self._running: Job | None = None
        self._ended: list[Job] = []
        self._editors = 0
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="jobs", daemon=True)

    def __enter__(self) -> "Jobs":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()

    def add(self, job: Job) -> None:
        with self._changed:
            if job.patient and (twin := next((j for j in self._waiting if j.patient), None)):
                twin.by = ", ".join(dict.fromkeys([*twin.by.split(", "), job.by]))
                return
            if len(self._waiting) >= _MOST_JOBS:
                raise FacelatchError("Too many changes are waiting. Try again when they are done.")
            self._waiting.append(job)
            self._changed.notify_all()

    @property
    def open(self) -> list[Job]:
        with self._changed:
            return [*filter(None, [self._running]), *self._waiting]

    @property
    def ended(self) -> list[Job]:
        """Each failure that still stands, and the last success."""
        return list(self._ended)

    def dismiss(self, number: int) -> None:
        with self._changed:
            self._ended = [job for job in self._ended if job.number != number]

    def wait(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self.open, seconds)

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Hold the site's lock for a moment. A training of this console gives way."""
        with self._changed:
            self._editors += 1
        try:
            with ExitStack() as stack:
                deadline = time.monotonic() + EDIT_SECONDS
                while not self._try_lock(stack):
                    if time.monotonic() > deadline:
                        raise FacelatchError(
                            "Another change is still being made, so nothing was saved. "
                            "Try again in a moment."
                        )
                    time.sleep(0.05)
                yield
        finally:
            with self._changed:
                self._editors -= 1
                self._changed.notify_all()

    def progress(self, job: Job, results: Iterable[Any], total: int) -> Iterator[Any]:
        """For a training, which keeps the photos that it has read when it is stopped."""
        for count, result in enumerate(results, 1):
            job.progress = f"Reading photo {count} of {total}"
            yield result
            urgent = self._editors or self._closing or any(not j.patient for j in self.open)
            if urgent and count < total:
                raise _GaveWayError
        job.progress = "Signing"

    def _try_lock(self, stack: ExitStack) -> bool:
        def refuse(_message: str) -> None:
            raise _GaveWayError

        with suppress(_GaveWayError):
            stack.enter_context(site_lock(self._key, refuse))
            return True
        return False

    def _run(self) -> None:
        while job := self._next():
            try:
                with site_lock(self._key, lambda text: setattr(job, "progress", text)):
                    job.progress = ""
                    job.work(job)
            except _GaveWayError:
                job.progress = "Waiting"
                with self._changed:
                    self._running = None
                    self.add(job)
                continue
            except (FacelatchError, OSError) as error:
                job.error = str(error)
            # The next job may be a removal, so no fault may end this thread.
            except Exception as error:
                logging.getLogger(__name__).exception("A job failed.")
                job.error = f"It failed ({type(error).__name__}). The console's terminal has more."
            with self._changed:
                job.ended, self._running = time.monotonic(), None
                standing = [j for j in self._ended if j.error and j.title != job.title]
                self._ended = [*standing[-_MOST_JOBS:], job]
                self._changed.notify_all()

    def _next(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closing or (self._waiting and not self._editors))
            jobs = [job for job in self._waiting if not (job.patient and self._closing)]
            self._running = min(jobs, key=lambda job: job.patient, default=None)
            if self._running:
                self._waiting.remove(self._running)
            return self._running
