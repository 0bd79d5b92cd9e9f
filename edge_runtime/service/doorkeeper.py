"""From a frame to the door: recognize, admit, unlock, record."""

import time
from collections.abc import Callable

from edge_runtime.camera.frames import Frame
from edge_runtime.decision.visit import Visit
from edge_runtime.door.admission import Admission, Objection
from edge_runtime.door.controller import Door
from edge_runtime.host.clock import Clock
from edge_runtime.log.events import Record
from edge_runtime.pipeline.parts import Parts
from edge_runtime.pipeline.recognizer import Options, Recognizer
from edge_runtime.reasons import Reason
from edge_runtime.settings.model import Settings
from edge_runtime.updates.store import BundleStore


def recognizer_options(settings: Settings) -> Options:
    return Options(liveness=settings.recognition.liveness, min_face=settings.recognition.min_face)


class Doorkeeper:
    def __init__(
        self,
        settings: Settings,
        store: BundleStore[Parts],
        clock: Clock,
        door: Door | None,
        record: Record,
        paused: Callable[[], bool],
    ) -> None:
        self._name = settings.name
        self._store = store
        self._clock = clock
        self._door = door
        self._record = record
        self._paused = paused
        self._admission = Admission()
        self._active = store.active
        options = recognizer_options(settings)
        self._recognizer = Recognizer(self._active.loaded, options, self._access())

    def follow_bundle(self) -> bool:
        """Move to the store's bundle. True if that was another one."""
        if self._store.active is self._active:
            return False
        self._active = self._store.active
        self._recognizer.switch(self._active.loaded, self._access())
        return True

    def see(self, frame: Frame) -> None:
        visits = self._recognizer.feed(frame.image, frame.seconds)
        self._admission.watch(self._recognizer.faces, frame.seconds)
        for visit in visits:
            self._answer(visit)
        if self._door and self._recognizer.hint not in (None, Reason.TOO_FAR):
            self._door.signal_waiting()

    def end_visits(self) -> None:
        """There are no more frames, for now or for good."""
        for visit in self._recognizer.finish():
            if not visit.granted:
                self._report(visit, "denied", visit.reason)

    def _access(self) -> Callable[[str], Reason | None]:
        access = self._active.roster.access(self._name)
        return lambda name: access.refusal(name, self._clock.now())

    def _answer(self, visit: Visit) -> None:
        if not visit.granted:
            self._refuse(visit, visit.reason)
            return
        if self._store.active is not self._active:
            # The person may have been removed during this frame. The new bundle decides again.
            self._recognizer.retry(visit.track)
            return
        now = time.monotonic()
        just_left = self._door is not None and self._door.state.someone_just_left(now)
        objection = self._admission.objection(
            visit.track, visit.person, now, paused=self._paused(), just_left=just_left
        )
        if objection is None:
            if self._door:
                self._door.unlock()
            self._report(visit, "granted", visit.reason)
        elif objection is not Objection.SAME_VISIT:
            self._refuse(visit, objection)
        if objection is Objection.STALE_FRAME:
            self._recognizer.retry(visit.track)

    def _refuse(self, visit: Visit, reason: str) -> None:
        # Not for passers-by, nor for someone who has gone.
        if self._door and visit.track in self._recognizer.faces and reason != Reason.TOO_FAR:
            self._door.signal_refusal()
        self._report(visit, "denied", reason)

    def _report(self, visit: Visit, decision: str, reason: str) -> None:
        self._record("visit", reason, decision=decision, person=visit.person)
        if visit.repeated_failures:
            self._record("alarm", "repeated_failures")
