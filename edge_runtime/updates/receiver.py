"""Takes updates from the broker, and tells it which bundle the door has."""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from edge_runtime.bundle.manifest import Member, Version
from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.topics import topic
from edge_runtime.updates.store import BundleStore
from edge_runtime.updates.topics import CONFIRMATION, Confirmation, UpdateTopics

_LABEL = "the update on the broker"
PIECE_SECONDS = 20.0
RETRY_SECONDS = 30.0
_LONGEST_RETRY_SECONDS = 3600.0


class _Interrupted(Exception):
    """A newer head, another connection or the end has overtaken this download."""


class Receiver:
    """Works on a thread of its own, one piece at a time, so that memory stays bounded.

    Without `update_key` it takes nothing, and only publishes the door's serial.
    """

    def __init__(self, store: BundleStore[Any], door: str, update_key: Path | None) -> None:
        self._store = store
        self._topic = topic(door, CONFIRMATION)
        self._topics = (
            UpdateTopics.from_file(update_key, store.status.signer) if update_key else None
        )
        self._client: Client | None = None
        self._changed = threading.Condition()
        self._publishing = threading.Lock()
        self._head: bytes | None = None
        self._overtaken = False
        self._closed = False
        self._mended: Version | None = None
        self._thread = threading.Thread(target=self._work, name="updates", daemon=True)
        store.on_status = self._confirm
        self._thread.start()

    def attach(self, client: Client) -> None:
        """Use this connection from now on."""
        self._client = client
        self._confirm()
        if self._topics:
            client.message_callback_add(self._topics.head_topic, self._on_head)
            client.subscribe(self._topics.head_topic, qos=1)

    def close(self) -> None:
        with self._changed:
            self._closed = self._overtaken = True
            self._changed.notify_all()
        self._thread.join(5)
        with self._publishing:
            self._client = None

    def _confirm(self) -> None:
        # Under a lock, lest an older status be the one that stays retained.
        with self._publishing:
            status = msgspec.Raw(msgspec.json.encode(self._store.status))
            proof = self._topics.proof(self._topic, status) if self._topics else ""
            payload = msgspec.json.encode(Confirmation(status, proof))
            for where in f"{self._topic}/{self._store.status.device}", self._topic:
                if self._client is not None:
                    self._client.publish(where, payload, qos=1, retain=True)

    def _on_head(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        with self._changed:
            self._head, self._overtaken = bytes(message.payload), True
            self._changed.notify_all()

    def _work(self) -> None:
        pause: float | None = None
        while True:
            with self._changed:
                if self._changed.wait_for(lambda: self._overtaken, pause):
                    pause = None
                if self._closed:
                    return
                head, self._overtaken = self._head, False
            try:
                settled = self._take(self._topics, head) if head and self._topics else True
            except _Interrupted:
                continue
            except (OSError, MemoryError) as error:
                self._store.refuse(
                    None, FacelatchError(f"{_LABEL}: {error!r}. It will be retried.")
                )
                settled = False
            longer = min(2 * pause, _LONGEST_RETRY_SECONDS) if pause else RETRY_SECONDS
            pause = None if settled else longer

    def _take(self, topics: UpdateTopics, payload: bytes) -> bool:
        """False to come back: after a lost piece, or to check the stored copy of a new bundle."""
        store, version = self._store, None
        try:
            head = topics.read_head(payload)
            version = head.version
            if was_held := store.holds(version):
                if version == self._mended:
                    return True
                self._mended = version
            raw = b"".join(self._download(topics, head.manifest))
            signed = store.folder.verify(Path(_LABEL), raw)
        except FacelatchError as error:
            store.refuse(version.serial if version else None, error)
            return version is None or store.holds(version)
        store.offer(_LABEL, signed, lambda _, member: self._download(topics, member), None, True)
        return was_held or version != store.newest

    def _download(self, topics: UpdateTopics, member: Member) -> Iterator[bytes]:
        for piece_topic, place in topics.pieces(member):
            piece = topics.unseal(piece_topic, self._retained(piece_topic))
            if len(piece) != place.stop - place.start:
                raise FacelatchError(f"{_LABEL}: a piece has the wrong size. Flash again.")
            yield piece

    def _retained(self, piece_topic: str) -> bytes:
        client = self._client
        if client is None:
            raise _Interrupted
        arrived: list[bytes] = []

        def on_piece(_client: Client, _data: object, message: MQTTMessage) -> None:
            with self._changed:
                arrived[:] = [bytes(message.payload)]
                self._changed.notify_all()

        client.message_callback_add(piece_topic, on_piece)
        client.subscribe(piece_topic)
        with self._changed:
            self._changed.wait_for(lambda: arrived or self._overtaken, PIECE_SECONDS)
            overtaken = self._overtaken
        client.unsubscribe(piece_topic)
        client.message_callback_remove(piece_topic)
        if overtaken:
            raise _Interrupted
        if not arrived:
            raise FacelatchError(
                f"{_LABEL}: a piece did not arrive. Check that the door may read "
                f"{piece_topic.split('/')[0]}/#, and flash again."
            )
        return arrived[0]
