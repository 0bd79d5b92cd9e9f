"""removed.txt: the removed by name, which anyone can read and add to, and a new key obeys too."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from edge_runtime.bundle.roster import folded
from edge_runtime.command_line import printable
from edge_runtime.errors import FacelatchError
from edge_runtime.files import write_atomically
from training.roster.files import Names, find, read_text

FILE = "removed.txt"
_QUOTES = "\"'`“”„‘’«»"
# What people write after a name: a comment, another cell, or a remark.
_AFTER_NAME = re.compile(r"[#;,\t(\[:]|//|\s[-–—]+\s")
# How alike two names are when one is a slip for the other.
_SLIP = 0.85
# What people add to a leaver's folder, as in "Bob (left)", "_Bob old" or "Copy of Bob".
_REMARKS = re.compile(
    r"\([^)]*\)|\[[^]]*\]|\b(?:copy of|copy|old|left|former|ex|gone|removed|backup|bak|zz+)\b"
)


def bare(name: str) -> str:
    """Folded, and without the remarks that mark a leaver's folder."""
    return _REMARKS.sub(" ", folded(name).replace("_", " ")).strip(" -.,#~!+")


class Removed:
    """One name a line."""

    def __init__(self, people_folder: Path) -> None:
        found = find(people_folder, FILE)
        self.path = found or people_folder / FILE
        self._lines = read_text(found).splitlines() if found else []
        if any("\0" in line for line in self._lines):
            raise FacelatchError(f"{self.path}: not UTF-8 text. Save it as UTF-8.")

    def names(self, present: Collection[str], gone: Iterable[str]) -> list[str]:
        """Who is listed. A line that may or may not mean someone `present` is an error."""
        known, spellings = {*present, *gone}, Names(present)
        listed = []
        for line, names in zip(self._lines, self._read(known), strict=True):
            listed += names
            hint = ""
            if names and names[0] not in known:
                renamed = [name for name in present if bare(name) == folded(names[0])]
                listed += renamed
                hint = "" if renamed else _resemblance(names[0], present)
            elif names and folded(line) != folded(printable(names[0])):
                cells = (cell.strip(_QUOTES + " ") for cell in re.split("[,;\t]", line)[1:])
                others = (name for cell in cells for name in spellings.matching(cell))
                hint = next((f" Is {other!r} meant too?" for other in others), "")
            if hint:
                raise FacelatchError(
                    f"{self.path}: the line {line!r:.80} is not clear.{hint} Write one name a "
                    "line, as the folder has it, or start the line with #."
                )
        return listed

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


def _resemblance(typed: str, present: Collection[str]) -> str:
    words, digits = _words(typed), re.findall(r"\d+", typed)
    for name in present:
        own = _words(name)
        if own and words and (own <= words or words <= own):
            return f" Did you mean {name!r}?"
    # Names that differ in a number are meant to.
    numbered_alike = (name for name in present if re.findall(r"\d+", name) == digits)
    return Names(numbered_alike).suggestion(typed, _SLIP)


def _words(name: str) -> set[str]:
    return set(re.findall(r"\w+", folded(name)))
