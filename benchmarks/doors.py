"""How long a removal takes to be confirmed by many doors, through a real Mosquitto.

    python -m benchmarks.doors BUNDLE [--doors 50]

Each door has the store, self-test, receiver, log and MQTT link of `run`, and no camera. All share
one process and its loaded networks. The desktop's three commands run as a user runs them.
BUNDLE is only read: its contents are signed again with a key made for the occasion.
"""

import argparse
import getpass
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.manifest import MemoryBudget
from edge_runtime.bundle.networks import Networks
from edge_runtime.log.journal import Journal
from edge_runtime.outputs.mqtt import MqttLink
from edge_runtime.outputs.outbox import Outbox
from edge_runtime.outputs.topics import Health
from edge_runtime.pipeline.parts import Parts
from edge_runtime.service.loop import tested_parts
from edge_runtime.settings.camera import CameraSettings
from edge_runtime.settings.model import Settings
from edge_runtime.settings.outputs import MqttSettings
from edge_runtime.updates.receiver import Receiver
from edge_runtime.updates.status import INBOX
from edge_runtime.updates.store import BundleStore
from export.history.trainings import Training, remember_training
from export.keys import load_signing_key, update_key_text
from export.signing import write_bundle

HOST = "127.0.0.1"
ROUNDS = 5


@contextmanager
def mosquitto(folder: Path) -> Iterator[MqttSettings]:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
    config = folder / "mosquitto.conf"
    config.write_text(f"listener {port} {HOST}\nallow_anonymous true\nuser {getpass.getuser()}\n")
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        sys.exit("mosquitto is not installed.")
    with subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL) as broker:
        try:
            time.sleep(1)
            yield MqttSettings(HOST, port)
        finally:
            broker.terminate()


class TrialSite:
    def __init__(self, folder: Path, source: Path, broker: MqttSettings) -> None:
        self.folder, self.broker = folder, broker
        self.address = "mqtt://{}:{}".format(*broker.address)
        self.bundle, self.key = folder / "site.bundle", folder / "signing.key"
        write_bundle(self.bundle, open_bundle(source), self.key)
        self._first = Path(shutil.copy(self.bundle, folder / "first.bundle"))
        (folder / "people").mkdir()
        remember_training(self.key, self.bundle, Training(str(folder / "people")))
        self._signing_key = load_signing_key(self.key)
        (folder / "update.key").write_text(update_key_text(self._signing_key))
        self._networks = Networks()

    def switch_on(self, name: str, stack: ExitStack) -> BundleStore[Parts]:
        state = self.folder / name
        if not state.exists():
            # As a provisioned door gets its first bundle.
            (state / INBOX).mkdir(parents=True)
            (state / INBOX / self._first.name).hardlink_to(self._first)
        settings = Settings(name, "", "", str(state), CameraSettings("none"), mqtt=self.broker)
        journal = Journal(state, name, settings.log, ["mqtt"], lambda: True)
        stack.callback(journal.close)
        store = BundleStore(
            state,
            state / "door.bundle",
            self._signing_key.public_key(),
            MemoryBudget(1024, "int8"),
            partial(tested_parts, networks=self._networks),
            lambda outcome, text: journal.record("bundle", outcome, detail=text),
        )
        store.start()
        receiver = Receiver(store, name, self.folder / "update.key")
        stack.callback(receiver.close)

        def health() -> Health:
            return Health(name, store.status.serial, clock_trusted=True)

        link = MqttLink(settings, Outbox(journal, "mqtt"), health, {}, receiver.attach)
        link.start()
        stack.callback(link.close)
        return store

    def timed(self, *words: object, expect: int = 0) -> float:
        program = Path(sys.executable).with_name("facelatch")
        command = [str(word) for word in (program, *words, "--key", self.key)]
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != expect:
            sys.exit(f"{words[0]} ended with {done.returncode}: {done.stderr}")
        return time.perf_counter() - began


def measure(source: Path, count: int) -> dict[str, float]:
    names = [person.name for person in open_bundle(source).recipe.people]
    if len(names) <= ROUNDS:
        sys.exit(f"{source}: needs more than {ROUNDS} people to remove.")
    with ExitStack() as stack, ExitStack() as last_door:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = TrialSite(folder, source, stack.enter_context(mosquitto(folder)))
        stores = [site.switch_on(f"door-{n}", stack) for n in range(1, count)]
        stores.append(site.switch_on("last", last_door))
        flash = partial(site.timed, "flash", site.bundle, site.address)
        wait = partial(site.timed, "doors", site.address, "--wait")
        first_flash = flash()
        wait()
        rounds = []
        for name in names[:ROUNDS]:
            rounds.append((site.timed("remove", name), flash(), wait()))
            assert all(name not in store.active.loaded.names for store in stores)
        last_door.close()
        site.timed("remove", names[ROUNDS])
        flash()
        wait("--timeout", 5, expect=1)
        began = time.perf_counter()
        store = site.switch_on("last", stack)
        wait()
        caught_up = time.perf_counter() - began
        assert names[ROUNDS] not in store.active.loaded.names
    removing, flashing, waiting = map(statistics.median, zip(*rounds, strict=True))
    return {
        "doors": count,
        "people": len(names),
        "first_flash_s": first_flash,
        "remove_s": removing,
        "flash_s": flashing,
        "wait_s": waiting,
        "removal_median_s": statistics.median(map(sum, rounds)),
        "removal_slowest_s": max(map(sum, rounds)),
        "catch_up_s": caught_up,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--doors", type=int, default=50)
    arguments = parser.parse_args()
    figures = measure(arguments.bundle, arguments.doors)
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
