"""Graphs and arrays by name, whether fresh from training or from a bundle on disk."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from edge_runtime.arrays import Arrays
from edge_runtime.bundle.manifest import Member, Recipe


@dataclass(frozen=True)
class Contents:
    recipe: Recipe
    members: Mapping[str, Member]
    read: Callable[[str], bytes]

    @staticmethod
    def in_memory(recipe: Recipe, files: Mapping[str, bytes]) -> "Contents":
        members = {name: describe(data) for name, data in files.items()}
        return Contents(recipe, members, files.__getitem__)

    def replacing(self, files: Mapping[str, bytes]) -> "Contents":
        """The same, with these members added or changed."""
        members = {**self.members, **{name: describe(data) for name, data in files.items()}}
        return Contents(
            self.recipe, members, lambda name: files[name] if name in files else self.read(name)
        )

    def arrays(self, name: str, only: Collection[str] | None = None) -> Arrays:
        """The arrays of one NumPy archive; an archive that is left out has none."""
        return unpack_arrays(self.read(name), only) if name in self.members else {}


def describe(data: bytes) -> Member:
    return Member(hashlib.sha256(data).hexdigest(), len(data))


def pack_arrays(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return buffer.getvalue()


def unpack_arrays(data: bytes, only: Collection[str] | None = None) -> Arrays:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        # Only an uncompressed archive is bounded by the size that the manifest declares.
        entries = archive.zip.infolist()
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
            raise ValueError("a NumPy archive is compressed")
        if sum(entry.file_size for entry in entries) > len(data):
            raise ValueError("a NumPy archive unpacks to more than its size")
        return {name: archive[name] for name in archive if only is None or name in only}
