"""Reading the signing key, and the public half that a door trusts."""

import argparse
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from edge_runtime.errors import FacelatchError


def default_key_path() -> Path:
    """Outside any project folder, so that it is not shared along with photos or bundles."""
    return Path.home() / ".facelatch" / "signing.key"


def add_key_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--key",
        type=Path,
        default=default_key_path(),
        metavar="FILE",
        help="the site's signing key (default: ~/.facelatch/signing.key)",
    )


def load_signing_key(path: Path) -> Ed25519PrivateKey:
    advice = "Name the signing key with --key, or restore it from its backup."
    try:
        key = load_pem_private_key(path.read_bytes(), None)
    except OSError as error:
        raise FacelatchError(f"{path}: {error.strerror}. {advice}") from error
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise FacelatchError(f"{path}: not a signing key. {advice}") from error
    if not isinstance(key, Ed25519PrivateKey):
        raise FacelatchError(f"{path}: not an Ed25519 key. {advice}")
    return key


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


def serial_record(key_path: Path) -> Path:
    return Path(f"{key_path}.serial")


def last_serial(key_path: Path) -> int:
    """The serial of the last bundle that this key signed here, or 0."""
    record = serial_record(key_path)
    try:
        return int(record.read_bytes()) if record.exists() else 0
    except ValueError:
        raise FacelatchError(f"{record}: not a serial. Check the clock and delete it.") from None
