"""The desktop's end of the log: it hears the doors, fetches what it missed, and sends erasures."""

import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.bundle.keys import key_hex
from edge_runtime.errors import FacelatchError
from edge_runtime.outputs import log_messages as messages
from edge_runtime.outputs.client import ANSWER_SECONDS, connect, hang_up
from edge_runtime.outputs.log_messages import BACKLOG, ERASED, FETCH, Backlog, Fetch
from edge_runtime.outputs.topics import ROOT, Health, topic
from edge_runtime.settings.outputs import MqttSettings
from edge_runtime.updates.topics import UpdateTopics
from export.keys import load_signing_key, update_key_text
from firmware_config.fleet.register import Register
from firmware_config.log.erasures import Receipt, receipt, receipts
from firmware_config.log.intake import Intake, expire
from firmware_config.log.tables import log_path, opened

_LEAVES = ("event", BACKLOG, f"{ERASED}/+/+", "status", "health")
# What overflows is fetched from the door later.
_MAX_WAITING = 5000
_TICK_SECONDS = 0.25
_RECONNECT_SECONDS = 2
_EXPIRY_SECONDS = 600


@dataclass
class _Progress:
    """One device, as this connection knows it."""

    health: Health | None = None
    behind: bool = True
    asked_at: float | None = None


class Collector:
    """Runs on a thread of its own, and reconnects by itself. Use as a context manager."""

    def __init__(self, key_path: Path, broker: MqttSettings) -> None:
        # Why it is not collecting, in one line.
        self.fault: str | None = None
        key = load_signing_key(key_path)
        self._signer = key_hex(key.public_key())
        self._cipher = UpdateTopics(update_key_text(key), self._signer)
        self._key_path = key_path
        self._path = log_path(key_path)
        self._broker = broker
        self._client: Client | None = None
        self._heard: queue.Queue[Callable[[sqlite3.Connection], None]] = queue.Queue(_MAX_WAITING)
        self._doors: dict[tuple[str, str], _Progress] = {}
        self._offline: set[str] = set()
        self._sent: set[str] = set()
        self._registered: set[tuple[str, str]] = set()
        self._refusal: ReasonCode | None = None
        self._greeted = self._settled = self._caught_up = False
        self._next_expiry = self._answered_at = 0.0
        self._stopping = threading.Event()
        self._turned = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="collector", daemon=True)

    def __enter__(self) -> "Collector":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def catch_up(self, seconds: float = 10) -> list[str]:
        """Wait while doors are sending what was missed. Returns those that may have more.

        It gives up once nothing has come for `seconds`.
        """
        self._await(lambda: self._caught_up, seconds, patient=True)
        return sorted({door for (door, _), state in dict(self._doors).items() if state.behind})

    def await_receipt(self, erasure: str, seconds: float = 10) -> Receipt:
        """Wait until every door has confirmed, but no longer than this."""

        def over() -> bool:
            settled, found = self._settled, receipt(self._key_path, erasure)
            return found.closed or (settled and not found.waiting and not found.confirmed)

        self._await(lambda: erasure in self._sent or over(), ANSWER_SECONDS)
        self._await(over, seconds)
        return receipt(self._key_path, erasure)

    def set_paused(self, door: str, paused: bool, seconds: float = 3) -> bool:
        """True once the door says that it has obeyed. A door that is off gets a pause later."""

        def healths() -> list[Health]:
            doors = dict(self._doors).items()
            return [state.health for (name, _), state in doors if name == door and state.health]

        self._await(lambda: self._settled, ANSWER_SECONDS)
        if any(not health.commands for health in healths()):
            raise FacelatchError(
                f"{door}: obeys no commands, because {self._broker.label} admits clients without "
                "a login. Install the broker's files that 'facelatch provision' writes."
            )
        if self._client is None:
            raise FacelatchError(f"{self._broker.label}: the broker does not answer. Try again.")
        self._client.publish(topic(door, "pause"), "ON" if paused else "OFF", qos=1)
        return self._await(lambda: {health.paused for health in healths()} == {paused}, seconds)

    def _await(self, condition: Callable[[], bool], seconds: float, patient: bool = False) -> bool:
        began = time.monotonic()
        while not condition():
            if self.fault:
                raise FacelatchError(self.fault)
            if time.monotonic() > max(began, self._answered_at if patient else 0) + seconds:
                return False
            with self._turned:
                self._turned.wait(0.05)
        return True

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._expire()
                self._serve(connect(self._broker))
            # Whatever goes wrong, it must be told and tried again.
            except Exception as error:
                self.fault = str(error) if isinstance(error, FacelatchError) else repr(error)
                self._stopping.wait(_RECONNECT_SECONDS)

    def _serve(self, client: Client) -> None:
        try:
            self._greet(client)
            while not self._stopping.is_set():
                if self._refusal:
                    raise FacelatchError(
                        f"{self._broker.label}: the broker refused ({self._refusal}). "
                        "Use the desktop's login that 'facelatch provision' printed."
                    )
                if not client.is_connected():
                    raise FacelatchError(f"{self._broker.label}: the broker hung up. Check it.")
                self._turn(client)
                self._expire()
        finally:
            self._client = None
            self._greeted = self._settled = self._caught_up = False
            hang_up(client)

    def _greet(self, client: Client) -> None:
        self._doors, self._offline, self._sent = {}, set(), set()
        self._refusal = None
        client.on_message = self._on_message
        client.on_publish = lambda _client, _data, _mid, code, _: self._on_answer(code)
        client.on_subscribe = lambda _client, _data, _mid, codes, _: self._on_answer(*codes)
        # Its answer comes after the retained messages.
        client.on_unsubscribe = lambda *_: self._heard.put(self._settle)
        for leaf in _LEAVES:
            client.subscribe(f"{ROOT}/+/{leaf}")
        client.unsubscribe(f"{ROOT}/unused")
        self._client = client

    def _on_answer(self, code: ReasonCode) -> None:
        self._refusal = code if code.is_failure else self._refusal

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        """Only what a door of this site has sealed or proven gets further than here."""
        _, level, leaf, *rest = message.topic.split("/")
        door = unquote(level)
        work: Callable[[sqlite3.Connection], None] | None = None
        if leaf == "status":
            # Unproven, so it serves only to stop waiting for the door.
            if message.payload == b"online":
                self._offline.discard(door)
            elif len(self._offline) < _MAX_WAITING:
                self._offline.add(door)
        elif leaf == ERASED and messages.unsealed(self._cipher, message, bool):
            work = partial(_note_confirmation, door, rest[0], rest[1])
        elif leaf == BACKLOG and (backlog := messages.unsealed(self._cipher, message, Backlog)):
            work = partial(self._take_backlog, door, backlog)
        elif device := messages.proven_device(self._cipher, message):
            take = self._take_event if leaf == "event" else self._take_health
            work = partial(take, door, device, bytes(message.payload))
        with suppress(queue.Full):
            if work:
                self._heard.put_nowait(work)

    def _take_event(self, door: str, device: str, payload: bytes, sql: sqlite3.Connection) -> None:
        state = self._doors.setdefault((door, device), _Progress())
        state.behind |= not Intake(sql, door, device).add_live(payload)

    def _take_health(self, door: str, device: str, payload: bytes, sql: sqlite3.Connection) -> None:
        with suppress(msgspec.DecodeError, ValueError):
            health = msgspec.json.decode(payload, type=Health)
            state = self._doors.setdefault((door, device), _Progress())
            state.health = health
            state.behind |= not Intake(sql, door, device).add_heads(health.chain)

    def _take_backlog(self, door: str, backlog: Backlog, sql: sqlite3.Connection) -> None:
        state = self._doors.setdefault((door, backlog.fetch.device), _Progress())
        finished = Intake(sql, door, backlog.fetch.device).add_backlog(backlog)
        state.asked_at, self._answered_at = None, time.monotonic()
        if not backlog.fetch.picture:
            state.behind = not finished

    def _settle(self, _sql: sqlite3.Connection) -> None:
        self._greeted = True

    def _turn(self, client: Client) -> None:
        batch = []
        with suppress(queue.Empty):
            batch.append(self._heard.get(timeout=_TICK_SECONDS))
            while len(batch) < 500:
                batch.append(self._heard.get_nowait())
        with opened(self._path, write=bool(batch)) as sql:
            for work in batch:
                work(sql)
            asking = [self._ask(client, sql, *whose) for whose in self._doors]
            query = "SELECT id, request FROM erasures WHERE request IS NOT NULL"
            erasures = dict(sql.execute(query).fetchall())
        if heard := self._doors.keys() - self._registered:
            # An erasure waits for every door in the register.
            Register(self._key_path).add(heard)
            self._registered |= heard
        if self._greeted and not self._refusal:
            self._settled, self._caught_up, self.fault = True, not any(asking), None
        if erasures and self._settled:
            self._send_erasures(client, erasures)
        with self._turned:
            self._turned.notify_all()

    def _ask(self, client: Client, sql: sqlite3.Connection, door: str, device: str) -> bool:
        """One thing at a time from each door. True while an answer is to be expected."""
        state = self._doors[door, device]
        synced, picture = sql.execute(
            "SELECT synced, (SELECT id FROM pictures WHERE source = sources.id AND sealed IS NULL) "
            "FROM sources WHERE door = ? AND device = ? AND forked IS NULL",
            (door, device),
        ).fetchone() or (0, "")
        if not state.behind and not picture:
            return False
        if state.asked_at is None or time.monotonic() > state.asked_at + ANSWER_SECONDS:
            # From the last event that is here, which shows whether the door still has the same.
            fetch = Fetch(device, max(synced - 1, 0), "" if state.behind else picture)
            name = topic(door, FETCH)
            client.publish(name, messages.sealed(self._cipher, name, fetch), qos=1)
            state.asked_at = time.monotonic()
        return door not in self._offline

    def _send_erasures(self, client: Client, requests: dict[str, bytes]) -> None:
        for found in (found for found in receipts(self._key_path) if found.id in requests):
            if found.confirmed and not found.waiting:
                self._close(client, found.id)
            elif found.id not in self._sent:
                name = messages.erasure_topic(self._signer, found.id)
                sealed = self._cipher.seal(name, requests[found.id])
                client.publish(name, sealed, qos=1, retain=True)
                self._sent.add(found.id)

    def _close(self, client: Client, erasure: str) -> None:
        """The request holds a digest of the name, so it goes once it has served."""
        with opened(self._path) as sql:
            query = "SELECT door, device FROM confirmations WHERE erasure = ?"
            doors = sql.execute(query, (erasure,)).fetchall()
        names = [topic(door, f"{ERASED}/{erasure}/{device}") for door, device in doors]
        for name in (*names, messages.erasure_topic(self._signer, erasure)):
            sent = client.publish(name, b"", qos=1, retain=True)
        with suppress(RuntimeError):
            sent.wait_for_publish(ANSWER_SECONDS)
            if sent.is_published() and not self._refusal:
                with opened(self._path, write=True) as sql:
                    sql.execute("UPDATE erasures SET request = NULL WHERE id = ?", (erasure,))

    def _expire(self) -> None:
        if time.monotonic() >= self._next_expiry:
            with opened(self._path, write=True) as sql:
                expire(sql)
            self._next_expiry = time.monotonic() + _EXPIRY_SECONDS


def _note_confirmation(door: str, erasure: str, device: str, sql: sqlite3.Connection) -> None:
    sql.execute("INSERT OR IGNORE INTO confirmations VALUES (?, ?, ?)", (erasure, door, device))
