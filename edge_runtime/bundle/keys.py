"""The door's cryptography: the public key that it trusts, signatures, and a cipher.

It uses libsodium, which takes 8 MiB less memory than the desktop's `cryptography`.
"""

import base64
import hmac
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from nacl import bindings
from nacl.exceptions import CryptoError

from edge_runtime.errors import FacelatchError

_PEM = re.compile(rb"-----BEGIN PUBLIC KEY-----(.*?)-----END PUBLIC KEY-----", re.DOTALL)
# What stands before an Ed25519 key in a SubjectPublicKeyInfo (RFC 8410).
_ED25519 = bytes.fromhex("302a300506032b6570032100")
_KEY_BYTES = 32
SIGNATURE_BYTES = 64


class PublicKey(Protocol):
    """Of Ed25519. The desktop's keys from `cryptography` serve too."""

    def public_bytes_raw(self) -> bytes: ...


@dataclass(frozen=True)
class _LoadedKey:
    raw: bytes

    def public_bytes_raw(self) -> bytes:
        return self.raw


def load_public_key(path: Path) -> PublicKey:
    advice = "Use the .pub file beside the signing key."
    try:
        (text,) = _PEM.findall(path.read_bytes())[:1]
        der = base64.b64decode(text)
    except OSError as error:
        raise FacelatchError(f"{path}: {error.strerror}. {advice}") from error
    except ValueError as error:
        raise FacelatchError(f"{path}: not a public key. {advice}") from error
    if der[:-_KEY_BYTES] != _ED25519:
        raise FacelatchError(f"{path}: not an Ed25519 key. {advice}")
    return _LoadedKey(der[-_KEY_BYTES:])


def key_hex(key: PublicKey) -> str:
    """The key as a manifest names its signer."""
    return key.public_bytes_raw().hex()


def is_signed(data: bytes, signature: bytes, raw_key: bytes) -> bool:
    # The binding checks neither length, and reads the signature off the front of the message.
    if len(signature) != SIGNATURE_BYTES or len(raw_key) != _KEY_BYTES:
        return False
    try:
        bindings.crypto_sign_open(signature + data, raw_key)
    except CryptoError:
        return False
    return True


def derive_key(secret: bytes, purpose: bytes) -> bytes:
    """HKDF-SHA256 (RFC 5869) without a salt, for one block."""
    extracted = hmac.digest(bytes(_KEY_BYTES), secret, "sha256")
    return hmac.digest(extracted, purpose + b"\x01", "sha256")


@dataclass(frozen=True)
class Cipher:
    """ChaCha20-Poly1305 (RFC 8439), because the Pi 4 and Zero 2 W have no AES instructions."""

    key: bytes = field(repr=False)

    def encrypt(self, nonce: bytes, data: bytes, context: bytes) -> bytes:
        return bindings.crypto_aead_chacha20poly1305_ietf_encrypt(data, context, nonce, self.key)

    def decrypt(self, nonce: bytes, data: bytes, context: bytes) -> bytes:
        """Raises ValueError unless it was encrypted with this key, nonce and context."""
        try:
            return bindings.crypto_aead_chacha20poly1305_ietf_decrypt(
                data, context, nonce, self.key
            )
        except CryptoError as error:
            raise ValueError("it does not decrypt") from error
