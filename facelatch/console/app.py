"""The Flask application: who gets an answer, and what every answer carries."""

import ipaddress
import os
import secrets
from collections.abc import Collection
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_wtf.csrf import CSRFError, CSRFProtect
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from edge_runtime.bundle.roster import folded
from edge_runtime.command_line import printable
from edge_runtime.errors import FacelatchError
from edge_runtime.limits import MIB
from facelatch.console import wording
from facelatch.console.context import account, console
from facelatch.console.directory import handle
from facelatch.console.pages import doors, logins, people, privacy, visits
from facelatch.console.photos import MAX_PHOTO_BYTES
from facelatch.console.state import Console

MAX_REQUEST_BYTES = MAX_PHOTO_BYTES + MIB
_MAX_FORM_BYTES = 64 * 1024
_OPEN_TO_ALL = {"static", "logins.log_in", "logins.set_up"}
_TAKE_PHOTOS = {"people.add", "people.edit", "people.upload"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # Browsers take another port of this computer for the same site, and would send the cookie.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_REFUSALS = {
    403: "Only an administrator may do this.",
    404: "There is no such page. If it was a person's, they may have been erased.",
    405: "This address cannot be opened by itself. Go back, and use the button.",
    413: f"That is too large. Add photos of up to {MAX_PHOTO_BYTES // MIB} MiB, one at a time.",
    429: "Too many tries. Wait a few minutes, then try again.",
    500: "Something went wrong. The console's terminal has more.",
}


def create_app(state: Console, *, tls: bool = False, names: Collection[str] = ()) -> Flask:
    """`names` are those of this computer, by which a browser may ask for it."""
    app = Flask(__name__)
    app.extensions["console"] = state
    app.config.update(
        # Logins end with the process, so no secret lies on the disk.
        SECRET_KEY=secrets.token_bytes(32),
        # Two consoles on one computer share their cookies.
        SESSION_COOKIE_NAME=f"facelatch-{state.directory.site_tag}",
        SESSION_COOKIE_SAMESITE="Strict",
        SESSION_COOKIE_SECURE=tls,
        MAX_CONTENT_LENGTH=_MAX_FORM_BYTES,
        WTF_CSRF_TIME_LIMIT=None,
    )
    known = {"localhost", *(name.lower() for name in names)}
    # In this order, so that nothing large is read from somebody who is not logged in.
    app.before_request(lambda: _require_own_host(known))
    app.before_request(_require_login)
    CSRFProtect(app)
    for module in logins, people, visits, doors, privacy:
        app.register_blueprint(module.pages)
    _limit(app)
    app.after_request(_with_headers)
    for kind in HTTPException, FacelatchError, OSError:
        app.register_error_handler(kind, _refusal)
    app.jinja_env.finalize = _as_text
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(
        console=state,
        wording=wording,
        handle=handle,
        bar=doors.bar,
        flash_command=doors.flash_command,
        MAX_PHOTO_BYTES=MAX_PHOTO_BYTES,
    )
    app.jinja_env.filters.update(plain=_plain, local=_local, day=_day)
    return app


def _require_own_host(known: Collection[str]) -> Response | None:
    """A web page can point its own name at this computer. It cannot do so with an address."""
    with suppress(ValueError):
        host = urlsplit(f"//{request.host}").hostname or ""
        if host.rstrip(".") in known or ipaddress.ip_address(host):
            return None
    text = "The console does not go by this name. Use the address that it printed.\n"
    return Response(text, 421, mimetype="text/plain")


def _require_login() -> ResponseReturnValue | None:
    g.account = console().accounts.logged_in(session.get("login", ""))
    if g.account is None and request.endpoint not in _OPEN_TO_ALL:
        if "X-Fragment" in request.headers:
            abort(401)
        return redirect(url_for("logins.log_in"), 303)
    if request.endpoint in _TAKE_PHOTOS:
        request.max_content_length = MAX_REQUEST_BYTES
    return None


def _limit(app: Flask) -> None:
    limiter = app.extensions["limits"] = Limiter(get_remote_address, storage_uri="memory://")
    limiter.init_app(app)

    def failed(response: Response) -> bool:
        return response.status_code == 422

    def guessed_name() -> str:
        return folded(g.account.name if g.account else request.form.get("name", ""))

    by_address = limiter.limit("10/minute;100/hour", methods=["POST"], deduct_when=failed)
    by_name = limiter.limit(
        "5/minute;30/hour", key_func=guessed_name, methods=["POST"], deduct_when=failed
    )
    by_account = limiter.limit("60/minute", key_func=lambda: account().name, methods=["POST"])
    views: dict[str, Any] = app.view_functions
    for endpoint in "logins.log_in", "logins.change_password":
        views[endpoint] = by_address(by_name(views[endpoint]))
    for endpoint in _TAKE_PHOTOS:
        views[endpoint] = by_account(views[endpoint])


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    return response


def _refusal(error: Exception) -> ResponseReturnValue:
    status, text = 409, str(error)
    if isinstance(error, CSRFError):
        status, text = 400, "The page was out of date, so nothing was changed. Load it again."
    elif isinstance(error, HTTPException):
        status = error.code or 500
        text = _REFUSALS.get(status, f"{error.name}. Go back and try again.")
    elif isinstance(error, OSError):
        text = f"{error.filename}: {error.strerror}. Check the folder and its free space."
    if "X-Fragment" in request.headers:
        return Response(_plain(printable(text)), status, mimetype="text/plain")
    return render_template("refusal.html", text=text), status


def _as_text(value: object) -> object:
    """No name may reorder the words around it."""
    plain = not isinstance(value, str) or isinstance(value, Markup) or value.isprintable()
    return value if plain else printable(value)


def _plain(message: object) -> str:
    """Without the path of the people's folder, which says nothing to whoever reads a page."""
    folder: PurePath = console().people
    return str(message).replace(f"{folder}: ", "").replace(f"{folder}{os.sep}", "")


def _local(moment: datetime | str) -> datetime:
    with suppress(ValueError, OverflowError):
        return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone()
    return datetime.fromtimestamp(0).astimezone()


def _day(moment: date) -> str:
    day, today = date(moment.year, moment.month, moment.day), date.today()
    near = {today: "today", today - timedelta(1): "yesterday", today + timedelta(1): "tomorrow"}
    return near.get(day) or f"{day:%a} {day.day} {day:%b %Y}"
