"""removed.txt: the removed by name, which anyone can read and add to, and a new key obeys too."""

import re
from collections.abc import Iterable
from pathlib import Path

from edge_runtime.bundle.roster import folded
from edge_runtime.command_line import printable
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from training.roster.files import find, read_text

FILE = "removed.txt"
_QUOTES = "\"'`“”„‘’«»"
# What people write after a name: a comment, another cell, or a remark.
_AFTER_NAME = re.compile(r"[#;,\t(\[:]|//|\s[-–—]+\s")


class Removed:
    """One name a line."""

    def __init__(self, people_folder: Path) -> None:
        found = find(people_folder, FILE)
        self.path = found or people_folder / FILE
        self._lines = read_text(found).splitlines() if found else []
        if any("\0" in line for line in self._lines):
            raise FacelatchError(f"{self.path}: not UTF-8 text. Save it as UTF-8.")

    def names(self, known: Iterable[str]) -> list[str]:
        """Who is listed, spelled as in `known` for those who are in it."""
        return [name for names in self._read(known) for name in names]

    def add(self, names: Iterable[str]) -> None:
        listed = set(map(folded, self._lines))
        if new := [printable(name) for name in names if folded(printable(name)) not in listed]:
            self._write([*self._lines, *new])

    def delete(self, names: Iterable[str], known: Iterable[str]) -> None:
        gone = set(names)
        lines = zip(self._lines, self._read([*gone, *known]), strict=True)
        kept = [line for line, listed in lines if gone.isdisjoint(listed)]
        if kept != self._lines:
            self._write(kept)

    def _read(self, known: Iterable[str]) -> list[list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in dict.fromkeys(known):
            spellings.setdefault(folded(printable(name)), []).append(name)
        return [_names_in(line.strip(), spellings) for line in self._lines]

    def _write(self, lines: list[str]) -> None:
        write_atomically(self.path, "".join(f"{line}\n" for line in lines).encode())
        self._lines = lines


def _names_in(line: str, spellings: dict[str, list[str]]) -> list[str]:
    """A name may itself hold a comma or a #, so the longest reading that is somebody's wins."""
    if folded(line) in spellings or not line or line.startswith(("#", "//")):
        return spellings.get(folded(line), [])
    line = re.sub(r"\A[-*•]\s+", "", line)
    cuts = [len(line), *reversed([mark.start() for mark in _AFTER_NAME.finditer(line)])]
    typed = [line[:cut].strip() for cut in cuts]
    for reading in (one for text in typed for one in (text, text.strip(_QUOTES + " /\\."))):
        if found := spellings.get(folded(reading)):
            return found
    # Someone who has left no folder behind. Only a comment is surely no part of the name.
    name = re.split(r"\s(?:#|//)|\t", line)[0].strip(_QUOTES + " /\\,;")
    return [name] if name else []
