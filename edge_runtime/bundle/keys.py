"""The public key that a door trusts, and keys that derive from a secret."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from edge_runtime.errors import FacelatchError


def load_public_key(path: Path) -> Ed25519PublicKey:
    advice = "Use the .pub file beside the signing key."
    try:
        key = load_pem_public_key(path.read_bytes())
    except OSError as error:
        raise FacelatchError(f"{path}: {error.strerror}. {advice}") from error
    except (ValueError, UnsupportedAlgorithm) as error:
        raise FacelatchError(f"{path}: not a public key. {advice}") from error
    if not isinstance(key, Ed25519PublicKey):
        raise FacelatchError(f"{path}: not an Ed25519 key. {advice}")
    return key


def key_hex(key: Ed25519PublicKey) -> str:
    """The key as a manifest names its signer."""
    return key.public_bytes_raw().hex()


def derive_key(secret: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), 32, salt=None, info=purpose).derive(secret)
