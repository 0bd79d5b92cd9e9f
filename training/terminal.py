"""The progress bar of the desktop's commands."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")
_WORTH_A_BAR = 8


def progress_bar(label: str, items: Iterable[Item], total: int) -> Iterable[Item]:
    if total < _WORTH_A_BAR:
        return items
    # Only imported when there is enough work to hide the time that takes.
    from rich.console import Console
    from rich.progress import track

    return track(items, label, total, console=Console(stderr=True))
