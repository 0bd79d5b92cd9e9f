"""What a door and the desktop say to each other about the log (docs/reference/events.md)."""

import hashlib
from contextlib import suppress
from typing import Annotated, Protocol, TypeVar

import msgspec
from msgspec import Meta, Struct
from paho.mqtt.client import MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_runtime.bundle.keys import PublicKey, is_signed
from edge_runtime.errors import FacelatchError
from edge_runtime.log.chain import Subject

Message = TypeVar("Message")
# Leaves under a door's topic.
FETCH, BACKLOG, ERASED, IMAGE = "fetch", "backlog", "erased", "image"
# Later than every bundle.
NO_SERIAL = 2**62


class SiteCipher(Protocol):
    """The update key, which the desktop shares with the site's doors and nobody else."""

    def seal(self, topic: str, data: bytes) -> bytes: ...

    def unseal(self, topic: str, payload: bytes) -> bytes: ...


class Fetch(Struct, frozen=True):
    """Asks one device for a picture, or else for its events after a seq."""

    device: str
    after: Annotated[int, Meta(ge=0, le=2**62)] = 0
    picture: str = ""


class Backlog(Struct, frozen=True):
    """Answers a `Fetch`: all that the door still has after `fetch.after`, up to `through`."""

    fetch: Fetch
    through: int = 0
    events: list[msgspec.Raw] = []
    picture: bytes = b""
    picture_seconds: float = 0


class Erasure(Struct, frozen=True):
    """Signed with the site's key, so that a stolen door cannot erase from the others."""

    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    subject: Subject
    # Of the first bundle without the person. If a later one has them, they were restored.
    serial: int = NO_SERIAL
    signature: bytes = b""

    @property
    def signed_part(self) -> bytes:
        parts = [self.id, self.subject, self.serial]
        return b"facelatch erasure " + msgspec.json.encode(parts, order="sorted")

    def is_signed_by(self, key: PublicKey) -> bool:
        return is_signed(self.signed_part, self.signature, key.public_bytes_raw())


def erasure_topic(signer: str, erasure: str) -> str:
    return f"facelatch-updates/{signer[:16]}/erasures/{erasure}"


def sealed(cipher: SiteCipher, topic: str, message: object) -> bytes:
    return cipher.seal(topic, msgspec.json.encode(message))


def unsealed(cipher: SiteCipher, message: MQTTMessage, kind: type[Message]) -> Message | None:
    """None for anything that was not made with the site's key for this topic."""
    with suppress(FacelatchError, ValueError, msgspec.DecodeError):
        data = cipher.unseal(message.topic, bytes(message.payload))
        return msgspec.json.decode(data, type=kind)
    return None


def proof(cipher: SiteCipher, device: str, topic: str, payload: bytes) -> Properties:
    """Goes beside a plain payload, which stays as every other subscriber expects it."""
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    token = cipher.seal(_proven_text(topic, payload), device.encode())
    properties.UserProperty = ("proof", token.hex())
    return properties


def proven_device(cipher: SiteCipher, message: MQTTMessage) -> str | None:
    """The device that wrote this message, if it is one of the site's."""
    with suppress(FacelatchError, ValueError):
        token = bytes.fromhex(
            dict(getattr(message.properties, "UserProperty", ())).get("proof", "")
        )
        return cipher.unseal(_proven_text(message.topic, message.payload), token).decode()
    return None


def _proven_text(topic: str, payload: bytes | bytearray) -> str:
    return f"proof {hashlib.sha256(payload).hexdigest()} {topic}"
