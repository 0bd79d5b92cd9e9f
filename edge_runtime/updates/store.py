"""Which bundle the door uses: the checks on a new one, the switch, and the fallback."""

import threading
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from edge_runtime.bundle.archive import Bundle, open_bundle
from edge_runtime.bundle.keys import key_hex
from edge_runtime.bundle.manifest import Member
from edge_runtime.bundle.memory import MemoryBudget, require_fit
from edge_runtime.decision.access import site_zone
from edge_runtime.errors import FacelatchError
from edge_runtime.updates.attempts import Attempts
from edge_runtime.updates.folder import BundleFolder, Fetch, Signed, members_of_file
from edge_runtime.updates.roster import Roster, keep
from edge_runtime.updates.status import (
    BUNDLE_SUFFIX,
    INBOX,
    INBOX_STATUS,
    BundleStatus,
    Refusal,
    require_not_older,
    serial_text,
)

Loaded = TypeVar("Loaded")
Outcome = Literal["taken", "refused", "fallback", "unsaved"]
_FATAL = "loading it keeps ending the process. Check the door's memory, and train again."


@dataclass(frozen=True)
class Active(Generic[Loaded]):
    bundle: Bundle
    loaded: Loaded
    # Decides who is let in. After a fallback it is newer than the bundle's own.
    roster: Roster


class BundleStore(Generic[Loaded]):
    """Keeps the bundle in use and the last good one before it.

    `admit` loads and self-tests a bundle, or raises. Any thread may read `active`, which is
    replaced as a whole whenever the bundle or the roster changes.
    """

    def __init__(
        self,
        state_dir: Path,
        bundle_path: Path,
        trusted_key: Ed25519PublicKey,
        budget: MemoryBudget,
        admit: Callable[[Bundle], Loaded],
        report: Callable[[Outcome, str], None],
    ) -> None:
        self.trusted_key = trusted_key
        self.status = BundleStatus(key_hex(trusted_key), budget)
        self.on_status: Callable[[], None] = lambda: None
        self._state_dir = state_dir
        self._bundle_path = bundle_path
        self._admit = admit
        self._report = report
        self._folder = BundleFolder(state_dir, trusted_key)
        self._attempts = Attempts(state_dir)
        self._roster = Roster.newest(state_dir, self._folder)
        self._saved_serial = self._roster.serial
        self._active: Active[Loaded] | None = None
        self._refusal: Refusal | None = None
        self._reported: deque[str] = deque(maxlen=16)
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._lock = threading.RLock()

    @property
    def active(self) -> Active[Loaded]:
        assert self._active is not None, "start() comes first"
        return self._active

    def start(self) -> None:
        """Load the newest bundle that works, or raise if there is none."""
        with self._lock:
            failure = self._load_stored()
            self._look_at_files(starting=True)
            if self._active is None:
                self._load_file_as_last_resort()
            if self._active is None:
                self._announce()
                raise FacelatchError(self._refusal.reason if self._refusal else failure)
            serial = self._active.bundle.manifest.serial
            if serial < self._roster.serial:
                self._report(
                    "fallback",
                    f"Using bundle {serial_text(serial)} with the newest roster, because {failure}",
                )
            self._roster.save(self._state_dir)
            self._announce()

    def poll(self) -> None:
        """Take a bundle that has appeared at the bundle's path or in the inbox."""
        # A download holds the lock for as long as it takes. The next poll will do.
        if self._lock.acquire(blocking=False):
            try:
                self._look_at_files(starting=False)
            finally:
                self._lock.release()

    def wants(self, serial: int) -> bool:
        """Newer than all before it, or the newest again while it is not both in use and saved."""
        in_use = self._active.bundle.manifest.serial if self._active else -1
        return serial >= self._roster.serial and serial > min(in_use, self._saved_serial)

    def offer(
        self, label: object, signed: Signed, fetch: Fetch, whole: Bundle | None = None
    ) -> bool:
        """Switch to a bundle if it passes every check. Every way of flashing ends here.

        `whole` is the same bundle in a file, to run from if the disk takes no copy. Offering the
        bundle in use mends its stored members.
        """
        manifest = signed.manifest
        with self._lock:
            try:
                require_not_older(label, manifest.serial, self._roster.serial)
                if self.wants(manifest.serial):
                    require_fit(label, manifest, self.status.budget)
                    self._take(label, signed, fetch, whole)
                else:
                    self._folder.stock(manifest, fetch)
            except FacelatchError as error:
                self.refuse(manifest.serial, error)
                return False
            return not self.wants(manifest.serial)

    def refuse(self, serial: int | None, error: FacelatchError) -> None:
        with self._lock:
            self._refusal = Refusal(serial, str(error))
            self._report_once("refused", str(error))
            self._announce()

    def _take(self, label: object, signed: Signed, fetch: Fetch, whole: Bundle | None) -> None:
        serial = signed.manifest.serial
        bundle = self._folder.bundle(signed)
        previous = self._active.bundle.manifest.serial if self._active else None
        try:
            self._folder.stock(signed.manifest, fetch, () if whole else self._members_in_use())
            loaded = self._load(label, bundle)
            self._folder.commit(signed)
        except FacelatchError as error:
            if not isinstance(error.__cause__, OSError):
                # What did arrive is kept for the next try, and nothing else.
                self._folder.keep_only(self._folder.serials(), signed.manifest)
                raise
            self._take_unsaved(label, signed, whole, error)
            return
        self._roster, self._saved_serial = Roster.of(signed.manifest), serial
        self._active = Active(bundle, loaded, self._roster)
        self._roster.save(self._state_dir)
        older = [other for other in self._folder.serials() if other < serial]
        self._folder.keep_only([serial, *([previous] if previous in older else older[:1])])
        self._refusal = None
        self._reported.clear()
        people = len(self._roster.people)
        self._report("taken", f"Took bundle {serial_text(serial)}, with {people} enrolled.")
        self._announce()

    def _members_in_use(self) -> Collection[Member]:
        """Reading the networks off the card would hold up a removal, so that check comes after."""
        if self._active is None or self._refusal is not None:
            return ()
        return self._active.bundle.members.values()

    def _take_unsaved(
        self, label: object, signed: Signed, whole: Bundle | None, error: FacelatchError
    ) -> None:
        """A full disk must neither shut residents out nor keep a leaver in."""
        roster = Roster.of(signed.manifest)
        if roster.rules:
            site_zone(roster.rules)
        if whole is not None:
            self._active = Active(whole, self._load(label, whole), roster)
        elif self._active is not None and self._active.roster != roster:
            self._active = replace(self._active, roster=roster)
        self._roster = roster
        roster.save(self._state_dir)
        reason = f"Bundle {roster.serial} is not saved, though its roster holds for now: {error}"
        self._refusal = Refusal(roster.serial, reason)
        self._report_once("unsaved", reason)
        self._announce()

    def _load(self, label: object, bundle: Bundle) -> Loaded:
        manifest = bundle.manifest
        require_fit(label, manifest, self.status.budget)
        if self._attempts.is_fatal(manifest.serial) and self._active is not None:
            raise FacelatchError(f"{label}: {_FATAL}")
        try:
            with self._attempts.loading(manifest.serial):
                if manifest.recipe.rules:
                    site_zone(manifest.recipe.rules)
                return self._admit(bundle)
        except Exception as error:
            # ONNX Runtime and NumPy raise types of their own, and none may stop the door.
            cause = " ".join(str(error).split())[:300]
            if not isinstance(error, FacelatchError):
                cause = f"it cannot be loaded ({cause or type(error).__name__}). Train again."
            raise FacelatchError(f"{label}: {cause}") from None

    def _load_stored(self) -> str:
        """Returns what was wrong with the newest, in case it is not the one that loaded."""
        failures = []
        serials = self._folder.serials()
        for serial in sorted(serials, key=self._attempts.is_fatal):
            label = f"bundle {serial}"
            try:
                bundle = self._folder.bundle(self._folder.signed(serial))
                self._active = Active(bundle, self._load(label, bundle), self._roster)
                break
            except FacelatchError as error:
                failures.append(str(error))
        if serials and self._attempts.is_fatal(serials[0]):
            return f"bundle {serials[0]}: {_FATAL}"
        return next(iter(failures), f"{self._bundle_path}: there is no bundle. Flash one.")

    def _load_file_as_last_resort(self) -> None:
        """An older file may still recognize those who remain on the newest roster."""
        with suppress(FacelatchError):
            bundle = open_bundle(self._bundle_path, self.trusted_key)
            if bundle.manifest.serial < self._roster.serial:
                self._active = Active(bundle, self._load(self._bundle_path, bundle), self._roster)

    def _look_at_files(self, starting: bool) -> None:
        inbox = []
        with suppress(OSError):
            inbox = sorted((self._state_dir / INBOX).glob(f"*{BUNDLE_SUFFIX}"))
        stamps = {path: _stamp(path) for path in [self._bundle_path, *inbox]}
        for path, stamp in stamps.items():
            if not stamp or stamp == self._stamps.get(path):
                continue
            # The file at the bundle's path stays there while later updates come by other ways.
            self._offer_file(path, may_be_stale=starting and path not in inbox)
            in_use_unsaved = self._roster.serial > self._saved_serial
            if path in inbox and self._active is not None and not in_use_unsaved:
                # The sender waits for this, and then reads the status.
                with suppress(OSError):
                    path.unlink()
        self._stamps = stamps

    def _offer_file(self, path: Path, may_be_stale: bool) -> None:
        try:
            signed = Signed.of_file(path, self.trusted_key)
            if may_be_stale and not self.wants(signed.manifest.serial):
                return
            whole = open_bundle(path, self.trusted_key)
        except FacelatchError as error:
            self.refuse(None, error)
        else:
            self.offer(path, signed, members_of_file(path), whole)

    def _report_once(self, outcome: Outcome, text: str) -> None:
        # Retained messages come again at every reconnection, and must not fill the log.
        if text not in self._reported:
            self._reported.append(text)
            self._report(outcome, text)

    def _announce(self) -> None:
        self.status = msgspec.structs.replace(
            self.status,
            serial=self._active.bundle.manifest.serial if self._active else 0,
            roster_serial=self._saved_serial,
            refusal=self._refusal,
        )
        keep(self._state_dir / INBOX / INBOX_STATUS, self.status, 0o644)
        self.on_status()


def peek(state_dir: Path, bundle_path: Path, key: Ed25519PublicKey) -> tuple[Bundle, Roster]:
    """The newest bundle that the door has, and the roster in force. Writes nothing."""
    folder = BundleFolder(state_dir, key)
    roster = Roster.newest(state_dir, folder)
    bundles = []
    for serial in folder.serials():
        with suppress(FacelatchError):
            bundles.append(folder.bundle(folder.signed(serial)))
    for path in (state_dir / INBOX).glob(f"*{BUNDLE_SUFFIX}"):
        with suppress(FacelatchError):
            bundles.append(open_bundle(path, key))
    try:
        bundles.append(open_bundle(bundle_path, key))
    except FacelatchError:
        if not bundles:
            raise
    bundle = max(bundles, key=lambda bundle: bundle.manifest.serial)
    return bundle, max(roster, Roster.of(bundle.manifest), key=lambda roster: roster.serial)


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
