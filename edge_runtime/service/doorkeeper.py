"""From a frame to the door: recognize, record, unlock."""

import time
from collections.abc import Callable

from edge_runtime.camera.frames import Frame
from edge_runtime.decision.visit import Visit
from edge_runtime.door.controller import Door
from edge_runtime.host.clock import Clock
from edge_runtime.log.journal import Journal
from edge_runtime.pipeline.parts import Parts
from edge_runtime.pipeline.recognizer import Options, Recognizer
from edge_runtime.reasons import Reason
from edge_runtime.settings.model import Settings
from edge_runtime.updates.store import BundleStore

MAX_FRAME_AGE_SECONDS = 2.0

recognizer_options = Options.of


class Doorkeeper:
    def __init__(
        self,
        settings: Settings,
        store: BundleStore[Parts],
        clock: Clock,
        door: Door | None,
        journal: Journal,
        paused: Callable[[], bool],
    ) -> None:
        self._name = settings.name
        self._store = store
        self._clock = clock
        self._door = door
        self._journal = journal
        self._paused = paused
        self._active = store.active
        self._access = self._active.roster.access(self._name)
        self._taken_at = 0.0
        options = Options.of(settings)
        self._recognizer = Recognizer(self._active.loaded, options, self._permission)

    def follow_bundle(self) -> bool:
        """Move to the store's bundle. True if that was another one."""
        if self._store.active is self._active:
            return False
        self._active = self._store.active
        self._access = self._active.roster.access(self._name)
        self._recognizer.switch(self._active.loaded)
        return True

    def see(self, frame: Frame) -> None:
        self._taken_at = frame.seconds
        for visit in self._recognizer.watch(frame.image, frame.seconds):
            self._answer(visit)
        if self._door and self._recognizer.someone_waits:
            self._door.signal_waiting()

    def end_visits(self) -> None:
        """There are no more frames, for now or for good."""
        for visit in self._recognizer.finish():
            self._answer(visit)

    def _permission(self, name: str) -> Reason | None:
        now = time.monotonic()
        # After a change of bundle the person may have been removed. The next frame decides.
        if self._store.active is not self._active or now - self._taken_at > MAX_FRAME_AGE_SECONDS:
            return Reason.STALE_FRAME
        if refusal := self._access.refusal(name, self._clock.now()):
            return refusal
        if self._paused():
            return Reason.PAUSED
        if self._door and self._door.state.someone_just_left(now):
            return Reason.JUST_LEFT
        return None

    def _answer(self, visit: Visit) -> None:
        # Somebody who never came up to the door has asked for nothing.
        if visit.reason is Reason.TOO_FAR:
            return
        details = self._details(visit)
        if visit.granted:
            self._journal.record_ahead("visit", visit.reason, **details)
            if self._door:
                self._door.unlock()
            return
        if self._door and visit.track in self._recognizer.faces:
            self._door.signal_refusal()
        self._journal.record("visit", visit.reason, **details)
        if visit.repeated_failures:
            self._journal.record("alarm", "repeated_failures")

    def _details(self, visit: Visit) -> dict[str, object]:
        optional = {"likely": visit.likely, "margin": visit.margin}
        given = {key: value for key, value in optional.items() if value is not None}
        return {"decision": visit.decision, "person": visit.person, **given}
