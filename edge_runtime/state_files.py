"""A few bytes of state that can still be saved on a full disk."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

State = TypeVar("State", bound=msgspec.Struct)

# One sector: overwriting it needs no free space, and a card writes it whole or not at all.
_BYTES = 512


def load_state(path: Path, kind: type[State]) -> State | None:
    """A new `kind` if nothing was saved, and None if what was saved cannot be read."""
    try:
        data = path.read_bytes()
        return msgspec.json.decode(data, type=kind) if data else kind()
    except FileNotFoundError:
        return kind()
    except (OSError, ValueError, msgspec.DecodeError):
        return None


def save_state(path: Path, state: msgspec.Struct, *, sync: bool) -> None:
    """Without `sync` it survives a crash of the process, but perhaps not a power cut."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o640), "wb", buffering=0) as file:
        file.write(msgspec.json.encode(state).ljust(_BYTES))
        file.truncate()
        if sync:
            os.fsync(file.fileno())
