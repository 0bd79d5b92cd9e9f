"""removed.txt: the people whom training leaves out though their folder or row is still there."""

from pathlib import Path

from edge_runtime.bundle.roster import folded
from edge_runtime.command_line import printable
from edge_runtime.files import write_atomically
from training.roster.files import find, read_text

FILE = "removed.txt"


class Removed:
    """One name a line. Deleting the line lets the person be enrolled again."""

    def __init__(self, people_folder: Path) -> None:
        found = find(people_folder, FILE)
        self.path = found or people_folder / FILE
        self._lines = read_text(found).splitlines() if found else []
        self._names = set(map(folded, self._lines))

    def __contains__(self, name: str) -> bool:
        return folded(printable(name)) in self._names

    def add(self, name: str) -> None:
        if name not in self:
            self._lines.append(printable(name))
            self._names.add(folded(printable(name)))
            write_atomically(self.path, "".join(f"{line}\n" for line in self._lines).encode())
