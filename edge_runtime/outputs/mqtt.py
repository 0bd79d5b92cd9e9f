"""The door's link to the broker: events, health, discovery and commands."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge_runtime.errors import FacelatchError
from edge_runtime.log.events import encode
from edge_runtime.outputs import home_assistant
from edge_runtime.outputs.client import connect, hang_up
from edge_runtime.outputs.outbox import Outbox
from edge_runtime.outputs.output import Output
from edge_runtime.outputs.topics import Health, topic
from edge_runtime.settings.model import Settings

# Takes a message's payload, and whether it was retained.
Handler = Callable[[bytes, bool], None]

_IN_FLIGHT = 20
_ANSWER_SECONDS = 10
_HEALTH_SECONDS = 30
_TICK_SECONDS = 0.25


class MqttLink(Output):
    """`handlers` maps a topic's leaf to its handler. `attach` is given each new connection."""

    part = "mqtt"

    def __init__(
        self,
        settings: Settings,
        outbox: Outbox,
        health: Callable[[], Health],
        handlers: Mapping[str, Handler],
        attach: Callable[[Client], None] = lambda client: None,
    ) -> None:
        assert settings.mqtt is not None
        super().__init__(outbox)
        self._settings = settings
        self._broker = settings.mqtt
        self._health = health
        self._handlers = handlers
        self._attach = attach
        # (message id, seq, when sent) of the events that the broker has yet to acknowledge.
        self._in_flight: deque[tuple[int, int, float]] = deque()
        self._answers: deque[tuple[int, ReasonCode]] = deque(maxlen=1000)
        self._announce = True
        self._last_state: Health | None = None
        self._health_due = 0.0

    def _serve(self) -> None:
        name = self._settings.name
        # The same id each time, so that the will of a half-dead connection cannot follow "online".
        client = connect(self._broker, home_assistant.device_id(name), topic(name, "status"))
        try:
            self._greet(client)
            while self._carry_on(_TICK_SECONDS):
                self._settle(client)
                self._send_state(client)
                self._send_events(client)
            self._send_state(client)
        finally:
            self._take_leave(client)

    def _greet(self, client: Client) -> None:
        self._connected()
        self._in_flight.clear()
        self._answers.clear()
        self._announce = True
        client.on_publish = self._on_publish
        for leaf, handler in self._handlers.items():
            _subscribe(client, self._topic(leaf), handler)
        if self._broker.home_assistant:
            _subscribe(client, home_assistant.BIRTH_TOPIC, self._on_birth)
        self._attach(client)
        client.publish(self._topic("status"), "online", qos=1, retain=True)

    def _take_leave(self, client: Client) -> None:
        try:
            if client.is_connected():
                client.publish(self._topic("status"), "offline", 1, True).wait_for_publish(1)
        finally:
            hang_up(client)

    def _on_publish(
        self, _client: Client, _data: Any, mid: int, answer: ReasonCode, _: Any
    ) -> None:
        self._answers.append((mid, answer))
        self.outbox.wakeup.set()

    def _on_birth(self, payload: bytes, _retained: bool) -> None:
        self._announce |= payload == b"online"

    def _settle(self, client: Client) -> None:
        """Confirm what the broker has acknowledged, which it does in the order sent."""
        where = self._broker.label
        while self._answers:
            mid, answer = self._answers.popleft()
            if self._in_flight and self._in_flight[0][0] == mid:
                if answer.is_failure:
                    raise FacelatchError(
                        f"{where}: the broker refused an event ({answer}). "
                        f"Let this user write to {self._topic('#')}."
                    )
                self._confirm(self._in_flight.popleft()[1])
        silent = self._in_flight and time.monotonic() - self._in_flight[0][2] > _ANSWER_SECONDS
        if silent or not client.is_connected():
            raise FacelatchError(f"{where}: the connection was lost. Events wait in the log.")

    def _send_events(self, client: Client) -> None:
        room = _IN_FLIGHT - len(self._in_flight)
        for event in self.outbox.take(room) if room else ():
            sent = client.publish(self._topic("event"), encode(event), qos=1)
            self._in_flight.append((sent.mid, event["seq"], time.monotonic()))
            if self._broker.home_assistant and (live := home_assistant.live_event(event)):
                # At most once: no broker keeps this for a subscriber that is away.
                client.publish(self._topic("live"), encode(live), qos=0)

    def _send_state(self, client: Client) -> None:
        if self._announce:
            self._announce, self._last_state = False, None
            if self._broker.home_assistant:
                config = encode(home_assistant.discovery(self._settings))
                client.publish(home_assistant.discovery_topic(self._settings.name), config, 1, True)
        health = self._health()
        state = replace(health, **_FIGURES)
        if state != self._last_state or time.monotonic() >= self._health_due:
            self._last_state, self._health_due = state, time.monotonic() + _HEALTH_SECONDS
            client.publish(self._topic("health"), msgspec.json.encode(health), qos=1, retain=True)

    def _topic(self, leaf: str) -> str:
        return topic(self._settings.name, leaf)


# These change all the time, so a change is no reason to send.
_FIGURES = dict.fromkeys(
    ("time", "uptime_seconds", "fps", "frame_ms", "memory_mib", "temperature_c", "undelivered")
)


def _subscribe(client: Client, name: str, handler: Handler) -> None:
    def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
        handler(bytes(message.payload), message.retain)

    client.message_callback_add(name, on_message)
    # Without this, the broker clears the retain flag for those who are listening at the time.
    client.subscribe(name, options=SubscribeOptions(qos=1, retainAsPublished=True))
