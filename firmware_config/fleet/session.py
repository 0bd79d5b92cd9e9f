"""The desktop's connection to the broker: retained messages in, and retained messages out."""

import threading
import time
from collections.abc import Iterable

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.client import connect, hang_up
from edge_runtime.settings.outputs import MqttSettings

_ANSWER_SECONDS = 30
_IN_FLIGHT = 10
# MQTT marks no end to the retained messages, so a silence this long stands for it.
_QUIET_SECONDS = 0.15
_LONGEST_SETTLING_SECONDS = 2


class Session:
    """Use as a context manager."""

    def __init__(self, settings: MqttSettings) -> None:
        self.label = settings.label
        self.port = settings.address[1]
        self._latest: dict[str, bytes] = {}
        self._answers: dict[int, ReasonCode] = {}
        self._last_retained = 0.0
        self._changed = threading.Condition()
        self._client = connect(settings)
        self._client.on_message = self._on_message
        self._client.on_publish = lambda _c, _d, mid, code, _p: self._answered(mid, code)
        self._client.on_subscribe = lambda _c, _d, mid, codes, _p: self._answered(mid, codes[0])

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        hang_up(self._client)
        # Its callbacks hold us, and paho closes its last sockets only when it is deleted.
        del self._client

    def watch(self, *patterns: str) -> None:
        """Subscribe, and return once what is retained has come."""
        # One at a time, because a broker drops what it cannot queue. The last is asked for
        # twice: that answer comes after the retained messages.
        for pattern in (*patterns, patterns[-1]):
            self._await_answer(self._client.subscribe(pattern)[1], f"reading {pattern}")
        self._last_retained = began = time.monotonic()
        while (now := time.monotonic()) < min(
            self._last_retained + _QUIET_SECONDS, began + _LONGEST_SETTLING_SECONDS
        ):
            time.sleep(max(0, self._last_retained + _QUIET_SECONDS - now))

    def latest(self) -> dict[str, bytes]:
        """The newest message on each watched topic."""
        self._require_connected()
        with self._changed:
            return dict(self._latest)

    def retain(self, messages: Iterable[tuple[str, bytes]]) -> None:
        """Returns once the broker has them all. An empty message deletes its topic."""
        waiting: list[tuple[int, str]] = []
        for topic, payload in messages:
            mid = self._client.publish(topic, payload, qos=1, retain=True).mid
            waiting.append((mid, f"writing {topic}"))
            if len(waiting) >= _IN_FLIGHT:
                self._await_answer(*waiting.pop(0))
        for entry in waiting:
            self._await_answer(*entry)

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        with self._changed:
            if message.retain:
                self._last_retained = time.monotonic()
            if message.payload:
                self._latest[message.topic] = bytes(message.payload)
            else:
                self._latest.pop(message.topic, None)

    def _answered(self, mid: int, code: ReasonCode) -> None:
        with self._changed:
            self._answers[mid] = code
            self._changed.notify_all()

    def _await_answer(self, mid: int | None, action: str) -> None:
        deadline = time.monotonic() + _ANSWER_SECONDS
        with self._changed:
            while not self._changed.wait_for(lambda: mid in self._answers, 0.1):
                self._require_connected()
                if time.monotonic() > deadline:
                    raise FacelatchError(f"{self.label}: the broker does not answer. Try again.")
            code = self._answers.pop(mid or 0)
        if code.is_failure:
            raise FacelatchError(
                f"{self.label}: the broker refused {action} ({code}). Check this user's rights."
            )

    def _require_connected(self) -> None:
        if not self._client.is_connected():
            raise FacelatchError(
                f"{self.label}: the broker hung up. Check that it runs and takes messages of "
                "128 KiB, and try again."
            )
