"""Who may log in, and who is logged in."""

import hmac
import secrets
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path

import msgspec
from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from edge_runtime.bundle.roster import folded
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from export.keys import site_lock

SHORTEST_PASSWORD = 10
LOGIN_SECONDS = 12 * 3600
_LONGEST_NAME = 64
_MOST_LOGINS = 1000
_HASHER = PasswordHasher()


class Role(StrEnum):
    RECEPTIONIST = "receptionist"
    ADMINISTRATOR = "administrator"


class Account(msgspec.Struct, frozen=True):
    name: str
    role: Role
    password_hash: str

    @property
    def administers(self) -> bool:
        return self.role is Role.ADMINISTRATOR


class Accounts:
    """The file is read on each use, so a change by another console holds at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Shown only in the terminal. Whoever has it may make one administrator.
        self.setup_code: str | None = None
        self._logins: dict[str, tuple[Account, float]] = {}

    def all(self) -> list[Account]:
        try:
            data = self._path.read_bytes() if self._path.exists() else b"[]"
            return msgspec.json.decode(data, type=list[Account])
        except (msgspec.DecodeError, ValueError):
            raise FacelatchError(
                f"{self._path}: is damaged. Delete it, and start the console to set up anew."
            ) from None

    def offer_setup(self) -> None:
        self.setup_code = secrets.token_urlsafe(24)

    def is_setup_code(self, code: str) -> bool:
        return bool(self.setup_code) and hmac.compare_digest(
            code.encode(), str(self.setup_code).encode()
        )

    def set_up(self, code: str, name: str, password: str) -> Account:
        """Takes the place of an account of that name, whose password may be forgotten."""
        account = _new(name, Role.ADMINISTRATOR, password)
        with self._editing() as accounts:
            if not self.is_setup_code(code):
                raise FacelatchError("This link has been used. Log in instead.")
            accounts[folded(name)] = account
            self.setup_code = None
        return account

    def add(self, name: str, role: Role, password: str) -> None:
        account = _new(name, role, password)
        with self._editing() as accounts:
            if accounts.setdefault(folded(name), account) is not account:
                raise FacelatchError(f"{account.name!r} has an account. Choose another name.")

    def set_password(self, account: Account, password: str) -> Account:
        changed = _new(account.name, account.role, password)
        with self._editing() as accounts:
            if accounts.get(folded(account.name)) != account:
                raise FacelatchError("The account was changed meanwhile. Log in again.")
            accounts[folded(account.name)] = changed
        return changed

    def delete(self, name: str) -> None:
        with self._editing() as accounts:
            accounts.pop(folded(name), None)
            if not any(account.administers for account in accounts.values()):
                raise FacelatchError("That is the only administrator. Add another first.")

    def check(self, name: str, password: str) -> Account | None:
        """Takes as long for a name that is not there."""
        found = next((one for one in self.all() if folded(one.name) == folded(name)), None)
        if found is None:
            _HASHER.hash(password)
            return None
        with suppress(VerificationError, InvalidHashError):
            _HASHER.verify(found.password_hash, _as_typed(password))
            return found
        return None

    def log_in(self, account: Account) -> str:
        token = secrets.token_urlsafe(24)
        self._logins[token] = account, time.time() + LOGIN_SECONDS
        for oldest in list(self._logins)[:-_MOST_LOGINS]:
            self.log_out(oldest)
        return token

    def log_out(self, token: str) -> None:
        self._logins.pop(token, None)

    def logged_in(self, token: str) -> Account | None:
        """A login ends with its account, and with a change of password."""
        account, until = self._logins.get(token, (None, 0))
        return account if time.time() < until and account in self.all() else None

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Account]]:
        with site_lock(self._path):
            accounts = {folded(account.name): account for account in self.all()}
            yield accounts
            write_atomically(self._path, msgspec.json.encode([*accounts.values()]), 0o600)


def _new(name: str, role: Role, password: str) -> Account:
    name = " ".join(name.split())
    if not (folded(name) and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise FacelatchError(f"A name needs 1 to {_LONGEST_NAME} plain characters. Type another.")
    if len(password) < SHORTEST_PASSWORD or len(set(password)) < 5 or password == name:
        raise FacelatchError(
            f"That password is too easy to guess. Use {SHORTEST_PASSWORD} characters or more, "
            "such as three words."
        )
    return Account(name, role, _HASHER.hash(_as_typed(password)))


def _as_typed(password: str) -> str:
    """A phone and a desktop may send one accented letter in different forms."""
    return unicodedata.normalize("NFKC", password)
