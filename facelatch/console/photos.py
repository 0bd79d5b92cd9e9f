"""Uploaded photos while their form is being filled in, and small copies to show."""

import hashlib
import io
import re
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
from PIL import Image

from edge_runtime.camera.recordings import is_photo, listing
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from edge_runtime.limits import MIB
from training.enrolment.enrol import Enroller
from training.enrolment.folder import files_under
from training.photos import UnreadableError, decode
from training.stages import Stages

MAX_PHOTO_BYTES = 30 * MIB
MAX_PHOTOS_A_FORM = 20
_MAX_WAITING_BYTES = 1024 * MIB
_WAITING_SECONDS = 3600
_THUMBNAIL_PIXELS = 320
# What phones and cameras make. Pillow would open many more.
_SUFFIXES = {"JPEG": "jpg", "MPO": "jpg", "PNG": "png", "HEIF": "heic", "WEBP": "webp"}
_DRAFT = re.compile("[0-9a-f]{32}")


@dataclass(frozen=True)
class Judged:
    text: str
    # The file's name in its draft. Empty if it was refused.
    name: str = ""


class Uploads:
    """Each form has a draft: a private folder of the photos that were found good."""

    def __init__(self, folder: Path, stages: Callable[[], Stages]) -> None:
        self._folder, self._stages = folder, stages
        # One at a time, since a decoded photo may take hundreds of MiB.
        self._judging = threading.Lock()

    @staticmethod
    def new_draft() -> str:
        return secrets.token_hex(16)

    def files(self, draft: str) -> dict[str, Path]:
        folder = self._path(draft)
        return {path.name: path for path in listing(folder)} if folder.is_dir() else {}

    def keep_only(self, draft: str, names: Collection[str]) -> None:
        files = self.files(draft)
        if not files.keys() >= set(names):
            raise FacelatchError("The new photos were not saved in time. Add them again.")
        for name in files.keys() - set(names):
            files[name].unlink(missing_ok=True)

    def add(self, draft: str, data: bytes, own_folder: Path | None) -> Judged:
        """It must show whom `own_folder` shows or, for a newcomer, whom the draft does."""
        if len(data) > MAX_PHOTO_BYTES:
            return Judged(f"This file is over {MAX_PHOTO_BYTES // MIB} MiB. Choose a smaller one.")
        try:
            with Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "HEIF", "WEBP"]) as image:
                suffix = _SUFFIXES[image.format or ""]
        except Image.DecompressionBombError:
            return Judged("This photo has too many pixels. Choose a smaller one.")
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
            return Judged("This is not a photo. Choose a JPEG, HEIC, PNG or WebP file.")
        # The bytes stay as they came, so that a leaver's photo is known again by its digest.
        path = self._path(draft) / f"{hashlib.sha256(data).hexdigest()[:16]}.{suffix}"
        with self._judging:
            if path.exists():
                return Judged("You have added this photo already.")
            if len(self.files(draft)) >= MAX_PHOTOS_A_FORM:
                return Judged(f"{MAX_PHOTOS_A_FORM} photos are enough at a time. Save these first.")
            if sum(file.stat().st_size for file in self._folder.glob("*/*")) > _MAX_WAITING_BYTES:
                return Judged("Too many photos are waiting to be saved. Try again in an hour.")
            stages = self._stages()
            enroller = Enroller(stages.new_finder, stages.recipe, stages.signatures)
            write_atomically(path, data, 0o600)
            usable = False
            try:
                others = own_folder if own_folder and photos_in(own_folder) else path.parent
                advice = enroller.advise(path, others)
                usable = advice.usable
            finally:
                if not usable:
                    path.unlink(missing_ok=True)
        return Judged(advice.text, path.name if usable else "")

    def move(self, draft: str, folder: Path) -> None:
        for name, path in self.files(draft).items():
            write_atomically(folder / name, path.read_bytes(), 0o600)
        shutil.rmtree(self._path(draft), ignore_errors=True)

    def expire(self) -> None:
        for draft in self._folder.glob("*"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _WAITING_SECONDS:
                    shutil.rmtree(draft)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, draft: str) -> Path:
        if not _DRAFT.fullmatch(draft):
            raise FacelatchError("The form is damaged. Load the page again.")
        return self._folder / draft


def photos_in(folder: Path | None) -> dict[str, Path]:
    """A person's photos, each under a handle that is no path."""
    files = filter(is_photo, files_under(folder)) if folder and folder.is_dir() else ()
    return {hashlib.sha256(bytes(path)).hexdigest()[:16]: path for path in files}


def thumbnail(path: Path) -> bytes | None:
    """A JPEG made anew from the pixels, so that nothing else in a file is ever served."""
    try:
        pixels, _ = decode(path, None)
    except UnreadableError:
        return None
    if (scale := _THUMBNAIL_PIXELS / max(pixels.shape[:2])) < 1:
        size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", pixels)[1].tobytes()
