"""The desktop's cache folder. Anything in it can be made again."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

import edge_runtime
import export
import training
from edge_runtime.files import write_atomically

Value = TypeVar("Value")
_DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("FACELATCH_CACHE") or platformdirs.user_cache_dir("facelatch"))


@cache
def code_fingerprint() -> str:
    """Changes with our code and data, so that nothing cached outlives what made it."""
    digest = hashlib.sha256()
    for package in (edge_runtime, export, training):
        for path in sorted(Path(package.__path__[0]).rglob("*")):
            if path.suffix in {".py", ".npz"}:
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def load(path: Path, kind: type[Value]) -> Value | None:
    """What `save` wrote, or None if that is gone or damaged."""
    with suppress(OSError, msgspec.DecodeError):
        data = memoryview(path.read_bytes())
        if hashlib.sha256(data[_DIGEST_BYTES:]).digest() == data[:_DIGEST_BYTES]:
            return msgspec.msgpack.decode(data[_DIGEST_BYTES:], type=kind)
    return None


def save(path: Path, value: object) -> None:
    data = msgspec.msgpack.encode(value)
    write_atomically(path, hashlib.sha256(data).digest() + data, 0o600)
