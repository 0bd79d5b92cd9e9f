"""What every page has at hand: the console, who is logged in, and their rights."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar, cast

from flask import abort, current_app, g, request

from facelatch.console.accounts import Account
from facelatch.console.state import Console
from training.people import Listed

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Item = TypeVar("Item")
_ROWS_A_PAGE = 50


def console() -> Console:
    return cast(Console, current_app.extensions["console"])


def account() -> Account:
    return cast(Account, g.account)


def require_administrator() -> None:
    if not account().administers:
        abort(403)


def administrator(view: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    @wraps(view)
    def guarded(*arguments: Arguments.args, **named: Arguments.kwargs) -> Answer:
        require_administrator()
        return view(*arguments, **named)

    return guarded


def find_person(handle: str) -> Listed:
    return console().directory.listing.current().by_handle.get(handle) or abort(404)


def paged(items: Sequence[Item]) -> tuple[Sequence[Item], int, int]:
    """The rows of the page that was asked for, its number and the last page's."""
    last = max(-(-len(items) // _ROWS_A_PAGE), 1)
    number = min(max(request.args.get("page", 1, int), 1), last)
    return items[(number - 1) * _ROWS_A_PAGE : number * _ROWS_A_PAGE], number, last
