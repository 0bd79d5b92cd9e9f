"""Finding and reading the files beside the people's folders, and the names typed in them."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from edge_runtime.bundle.roster import folded
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MAX_MANIFEST_BYTES, MIB

_DOCUMENTS = {".csv", ".tsv", ".txt", ".toml", ".xls", ".xlsx", ".ods", ".numbers", ".rtf", ""}


def find(folder: Path, name: str) -> Path | None:
    """The file of that name in any letter case.

    One that is nearly so named, such as rules.toml.txt, is an error: passed over, it would leave
    a door open that its writer takes for shut.
    """
    near = re.compile(rf"{Path(name).stem}\b", re.IGNORECASE)
    files = sorted(path for path in folder.iterdir() if near.match(path.name) and not path.is_dir())
    exact = [path for path in files if path.name.lower() == name]
    if len(exact) > 1:
        raise FacelatchError(f"{exact[0]}: {exact[1].name} is there too. Keep one of them.")
    if exact:
        return exact[0]
    for path in files:
        if path.suffix.lower() in _DOCUMENTS:
            raise FacelatchError(
                f"{path}: only {name} is read. Save it as {name}, or move it out of the folder."
            )
    return None


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise FacelatchError(
            f"{path}: is over the limit of {MAX_MANIFEST_BYTES // MIB} MiB. Delete what is unused."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        kind = '"CSV UTF-8"' if path.suffix.lower() == ".csv" else "UTF-8"
        raise FacelatchError(f"{path}: not UTF-8 text. Save it as {kind}.") from None


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._spellings: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._spellings[folded(name)].append(name)

    def matching(self, typed: str) -> list[str]:
        """The exact name if it exists, or else all that differ from it only in spelling."""
        spellings = self._spellings.get(folded(typed), [])
        exact = unicodedata.normalize("NFC", typed)
        return [exact] if exact in spellings else spellings

    def suggestion(self, typed: str) -> str:
        """A question to end a message with, if any name is close."""
        close = difflib.get_close_matches(folded(typed), self._spellings, 1)
        return f" Did you mean {self._spellings[close[0]][0]!r}?" if close else ""
