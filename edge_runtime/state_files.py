"""A few bytes of state that can still be saved on a full disk."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

State = TypeVar("State", bound=msgspec.Struct)

# One sector: overwriting it needs no free space, and a card writes it whole or not at all.
_BYTES = 512


def load_state(path: Path, kind: type[State]) -> State | None:
    """A new `kind` if nothing was saved, and None if what was saved is damaged or emptied."""
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        # Version 0.1 wrote no checksum.
        if "crc" in fields and fields.pop("crc") != _crc(fields):
            return None
        return msgspec.json.decode(msgspec.json.encode(fields), type=kind)
    except FileNotFoundError:
        return kind()
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None


def save_state(path: Path, state: msgspec.Struct, *, sync: bool) -> None:
    """Without `sync` it survives a crash of the process, but perhaps not a power cut."""
    fields = msgspec.json.decode(msgspec.json.encode(state))
    data = msgspec.json.encode({**fields, "crc": _crc(fields)}).ljust(_BYTES)
    if path.exists():
        _overwrite(path, data, sync)
        return
    # The first one appears whole or not at all, because an empty file counts as damage.
    first = path.with_name(f"{path.name}.new")
    try:
        _overwrite(first, data, sync=True)
        first.replace(path)
    finally:
        with suppress(OSError):
            first.unlink()


def _overwrite(path: Path, data: bytes, sync: bool) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o640), "wb") as file:
        file.write(data)
        file.truncate()
        if sync:
            os.fsync(file.fileno())


def _crc(fields: dict[str, Any]) -> int:
    return zlib.crc32(msgspec.json.encode(fields))
