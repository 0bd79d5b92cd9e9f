"""Matching a name as someone typed it to the names that exist."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from edge_runtime.access.names import folded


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
