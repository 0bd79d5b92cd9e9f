"""The files that turn a fresh Raspberry Pi OS into a door."""

import re
from importlib import resources
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from edge_runtime.bundle.keys import key_hex
from edge_runtime.files import write_atomically
from edge_runtime.settings.model import Settings
from edge_runtime.updates.status import BundleStatus
from export.keys import update_key_text
from firmware_config.pi import places
from firmware_config.pi.boards import memory_limit_mib
from firmware_config.provisioning.door_file import as_toml
from firmware_config.provisioning.wheel import device_wheel

_SECRET = {places.SETTINGS, places.UPDATE_KEY}
_OPTIONAL = (places.BROKER_CA, places.TIME_SERVER)


def first_status(settings: Settings, key: Ed25519PrivateKey) -> BundleStatus:
    budget = settings.recognition.budget
    return BundleStatus(key_hex(key.public_key()), budget)


def kit_files(board: str, settings: Settings, key: Ed25519PrivateKey) -> dict[str, bytes]:
    limit = f"MemoryMax={memory_limit_mib(settings.recognition.memory_mib)}M"
    texts = {
        "install.sh": _shipped("install.sh"),
        "constraints.txt": _shipped("constraints.txt"),
        "facelatch.service": re.sub("MemoryMax=.*", limit, _shipped("facelatch.service")),
        places.BOARD: f"{board}\n",
        places.UPDATE_KEY: f"{update_key_text(key)}\n",
        places.SETTINGS: as_toml(msgspec.to_builtins(settings)),
    }
    wheel_name, wheel = device_wheel()
    return {
        wheel_name: wheel,
        places.TRUSTED_KEY: key.public_key().public_bytes(
            Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
        ),
        places.STATUS: msgspec.json.encode(first_status(settings, key)),
        **{name: text.encode() for name, text in texts.items()},
    }


def write_kit(folder: Path, files: dict[str, bytes]) -> None:
    # The settings come last: install.sh takes a kit that has them for whole.
    for name in sorted(files, key=lambda name: name == places.SETTINGS):
        write_atomically(folder / name, files[name], 0o600 if name in _SECRET else 0o644)
    for path in [*folder.glob("facelatch-*.whl"), *(folder / name for name in _OPTIONAL)]:
        if path.name not in files:
            path.unlink(missing_ok=True)


def _shipped(name: str) -> str:
    # Read as text, so that a checkout on Windows does not hand its line ends to sh.
    return (resources.files("firmware_config.pi") / name).read_text(encoding="utf-8")
