"""Sealing contents into a bundle."""

import time
from pathlib import Path

import msgspec

from edge_runtime.bundle.archive import Bundle, write_archive
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.keys import key_hex
from edge_runtime.bundle.manifest import FORMAT_VERSION, Manifest
from edge_runtime.errors import FacelatchError
from edge_runtime.files import replacing, write_atomically
from edge_runtime.limits import MAX_BUNDLE_BYTES, MAX_MANIFEST_BYTES, MIB
from export.keys import ensure_key, last_serial, serial_record
from export.memory import memory_needed


def write_bundle(path: Path, contents: Contents, key_path: Path) -> Bundle:
    """Sign `contents` and put them at `path`. On any failure an earlier file stays whole."""
    key = ensure_key(key_path)
    manifest = Manifest(
        format=FORMAT_VERSION,
        serial=_next_serial(key_path),
        signer=key_hex(key.public_key()),
        memory_mib=memory_needed(contents),
        members=dict(contents.members),
        recipe=contents.recipe,
    )
    signed = msgspec.json.encode(manifest)
    size = sum(member.size for member in contents.members.values()) + len(signed)
    if size > MAX_BUNDLE_BYTES - MIB or len(signed) > MAX_MANIFEST_BYTES:
        raise FacelatchError(
            f"{path}: would be over the limit of {MAX_BUNDLE_BYTES // MIB} MiB "
            f"({MAX_MANIFEST_BYTES // MIB} for the roster). Enrol fewer people or photos."
        )
    bundle = Bundle(
        contents.recipe, contents.members, contents.read, manifest, signed, key.sign(signed)
    )
    # Templates are biometric data, so the file is its owner's alone.
    with replacing(path, 0o600) as file:
        write_archive(file, bundle)
    return bundle


def _next_serial(key_path: Path) -> int:
    """The time now, or one above the key's last serial if the clock has gone back."""
    serial = max(time.time_ns() // 1_000_000, last_serial(key_path) + 1)
    write_atomically(serial_record(key_path), str(serial).encode())
    return serial
