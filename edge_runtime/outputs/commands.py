"""Hearing commands: only where every client must log in, and a pause even while the door is off."""

import threading
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.subscribeoptions import SubscribeOptions

from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.client import ANSWER_SECONDS, LoginRefusedError, connect, hang_up
from edge_runtime.settings.outputs import MqttSettings

# Takes a message's payload, and whether the broker had kept it: retained, or queued.
Handler = Callable[[bytes, bool], None]

# Without this, the broker clears the retain flag for those who are listening at the time.
_OPTIONS = SubscribeOptions(qos=1, retainAsPublished=True)


def may_obey(settings: MqttSettings) -> bool:
    """A username proves nothing: a broker that needs none accepts any. So try without one."""
    if settings.anonymous_commands or not settings.username:
        return settings.anonymous_commands
    try:
        hang_up(connect(replace(settings, username=None, password=None)))
    except LoginRefusedError:
        return True
    return False


def subscribe(client: Client, name: str, handler: Handler) -> None:
    def on_message(_client: Client, _data: Any, message: MQTTMessage) -> None:
        handler(bytes(message.payload), message.retain)

    client.message_callback_add(name, on_message)
    client.subscribe(name, options=_OPTIONS)


class PauseSession:
    """A lasting session, in which the broker queues what is sent while the door is away.

    It has a connection to itself, so that nothing else is queued: least of all an unlock.
    """

    def __init__(
        self, settings: MqttSettings, client_id: str, topic: str, handler: Handler
    ) -> None:
        self._topic = topic
        self._handler = handler
        self._retained = False
        self._subscribed = threading.Event()
        self.client = connect(settings, client_id, on_queued=self._on_message)
        # The first answer comes after the queue, and the second after the retained message.
        settled = threading.Event()
        self.client.on_subscribe = lambda *_: self._subscribed.set()
        self.client.on_unsubscribe = lambda *_: settled.set()
        self.client.subscribe(topic, options=_OPTIONS)
        if self._subscribed.wait(ANSWER_SECONDS):
            self.client.unsubscribe(f"{topic}/unused")
        if not settled.wait(ANSWER_SECONDS):
            hang_up(self.client)
            raise FacelatchError(f"{settings.label}: the broker does not answer. Check it.")

    def _on_message(self, client: Client, _data: Any, message: MQTTMessage) -> None:
        if not message.payload:
            return
        self._handler(bytes(message.payload), message.retain or not self._subscribed.is_set())
        if self._retained and not message.retain and self._subscribed.is_set():
            # Overtaken. Left there, an ON would pause the door again at each reconnection.
            client.publish(self._topic, b"", qos=1, retain=True)
        self._retained = message.retain
