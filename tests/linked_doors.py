"""Doors without a camera, joined to a real broker just as the service joins them."""

import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from edge_runtime.door.remote import Remote
from edge_runtime.log.journal import Journal
from edge_runtime.log.pictures import Pictures
from edge_runtime.log.review import read_events
from edge_runtime.outputs.topics import Health
from edge_runtime.service.broker import broker_link
from edge_runtime.settings.camera import CameraSettings
from edge_runtime.settings.model import Settings
from edge_runtime.settings.outputs import LogSettings
from tests.brokers import wait_for
from tests.sites import Door


class LinkedDoor:
    def __init__(self, folder, site, bundle, mqtt, name="front", **log):
        self.bundles = Door(folder, site.public_key).put(bundle).start()
        self.state = self.bundles.state
        self.settings = Settings(
            *(name, "bundle", "key", str(self.state), CameraSettings(0)),
            update_key=str(site.update_key),
            mqtt=mqtt,
            log=LogSettings(**log),
        )
        self.unlocks = []
        self._stack = ExitStack()

    def start(self):
        settings, stack, store = self.settings, self._stack, self.bundles.store
        self.journal = journal = Journal(
            self.state, settings.name, settings.log, ["mqtt"], lambda: True
        )
        stack.callback(journal.close)
        journal.bundle_serial = store.active.bundle.manifest.serial
        self.pictures = Pictures(self.state, settings.log, store.trusted_key, journal.faults)
        self.remote = remote = Remote(
            *(self.state, journal.record, journal.faults, lambda: datetime.now(UTC)),
            *(lambda: self.unlocks.append(time.time()), journal.record_ahead),
        )

        def health():
            return Health(settings.name, 1, paused=remote.paused)

        link = broker_link(stack, settings, journal, store, remote, self.pictures, health)
        stack.enter_context(closing(link)).start()
        journal.record("started", "ready")
        return self.settle()

    def visit(self, person, **details):
        self.journal.record("visit", "recognized", decision="granted", person=person, **details)

    def settle(self):
        wait_for(lambda: not self.journal.undelivered)
        return self

    def events(self, kind):
        return [event for event in read_events(self.state) if event["type"] == kind]

    def close(self):
        self._stack.close()
