"""How an update lies on the broker, and how a door confirms it (docs/reference/bundle.md).

Everything is retained, so a door that was off finds it later. The head names the signed manifest,
the manifest names each member, and a door fetches only the members that it lacks.
"""

import hmac
import os
from pathlib import Path
from typing import Annotated

import msgspec

from edge_runtime.bundle.keys import SIGNATURE_BYTES, Cipher, derive_key
from edge_runtime.bundle.manifest import Member, Serial, Sha256, Version
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MAX_MANIFEST_BYTES, MIB

ROOT = "facelatch-updates"
# The leaf under a door's own topic that holds its Confirmation. Doors of one name overwrite each
# other there, so each repeats it under its device ID.
CONFIRMATION = "bundle"
# Under the 128 KiB at which the strictest common brokers cap a message.
PIECE_BYTES = 128_000
_KEY_BYTES = 32
_NONCE_BYTES = 12
_MAX_HEAD_BYTES = 1024


class Head(msgspec.Struct, frozen=True):
    """Points at the newest update. Only the manifest's signature makes a door take it."""

    serial: Serial
    sha256: Sha256
    size: Annotated[int, msgspec.Meta(ge=1, le=MAX_MANIFEST_BYTES + SIGNATURE_BYTES)]
    id: str = ""

    @property
    def version(self) -> Version:
        return Version(self.serial, self.id)

    @property
    def manifest(self) -> Member:
        return Member(self.sha256, self.size)


class Confirmation(msgspec.Struct, frozen=True):
    # A BundleStatus, left as its door wrote it, so that the proof holds across versions.
    status: msgspec.Raw
    # Shows that one of the site's doors wrote it. Empty from a door without the update key.
    proof: str = ""


class UpdateTopics:
    """One site's topics and encryption."""

    def __init__(self, key_text: str, signer: str) -> None:
        key = bytes.fromhex(key_text)
        if len(key) != _KEY_BYTES:
            raise ValueError("wrong length")
        self._cipher = Cipher(derive_key(key, b"encryption"))
        self._tag_key = derive_key(key, b"tags")
        self._root = f"{ROOT}/{signer[:16]}"
        self.head_topic = f"{self._root}/head"
        self.inventory_topic = f"{self._root}/inventory"

    @staticmethod
    def from_file(path: Path, signer: str) -> "UpdateTopics":
        advice = "Use the update.key that 'facelatch provision' wrote."
        try:
            return UpdateTopics(path.read_text(encoding="utf-8-sig"), signer)
        except OSError as error:
            raise FacelatchError(f"{path}: {error.strerror}. {advice}") from error
        except ValueError:
            raise FacelatchError(f"{path}: not an update key. {advice}") from None

    def pieces(self, member: Member) -> list[tuple[str, slice]]:
        """The topic and the place of each piece. The topic does not give away the hash."""
        folder = f"{self._root}/pieces/{self._tag(b'piece ' + member.sha256.encode())[:32]}"
        return [
            (f"{folder}/{index}", slice(start, min(start + PIECE_BYTES, member.size)))
            for index, start in enumerate(range(0, member.size, PIECE_BYTES))
        ]

    def seal(self, topic: str, data: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, bytes(data), topic.encode())

    def unseal(self, topic: str, payload: bytes) -> bytes:
        nonce, text = payload[:_NONCE_BYTES], payload[_NONCE_BYTES:]
        try:
            return self._cipher.decrypt(nonce, text, topic.encode())
        except ValueError:
            raise FacelatchError(
                "the update on the broker is altered, or was not made for this update key. "
                "Flash again, and check update_key in the door's settings."
            ) from None

    def read_head(self, payload: bytes) -> Head:
        data = self.unseal(self.head_topic, payload[:_MAX_HEAD_BYTES])
        try:
            return msgspec.json.decode(data, type=Head)
        except (msgspec.DecodeError, ValueError):
            raise FacelatchError(
                "the update on the broker is malformed, or its manifest is over the limit of "
                f"{MAX_MANIFEST_BYTES // MIB} MiB. Flash again."
            ) from None

    def proof(self, topic: str, status: msgspec.Raw) -> str:
        return self._tag(b"status " + msgspec.json.encode([topic, status]))

    def _tag(self, data: bytes) -> str:
        return hmac.new(self._tag_key, data, "sha256").hexdigest()
