"""Who changed what, consent, all that is held on a person, and erasure."""

import tempfile
from contextlib import ExitStack

from flask import Blueprint, Response, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from edge_runtime.bundle.roster import folded
from facelatch.console.context import account, administrator, console, find_person, paged
from facelatch.console.pages.people import kept
from facelatch.person_archive import write_person_archive
from firmware_config.log.erasures import receipts

pages = Blueprint("privacy", __name__)

_CLOSED_RECEIPTS = 20


@pages.get("/changes")
def changes() -> str:
    events = console().directory.changes.current()[::-1]
    if typed := folded(request.args.get("find", "")):
        events = [event for event in events if typed in folded(f"{event.name} {event.by}")]
    rows, *place = paged(events)
    return render_template("changes.html", rows=rows, place=place)


@pages.get("/privacy")
def index() -> str:
    directory = console().directory
    listing, terms = directory.listing.current(), directory.roster.current().terms
    agreed = {spelling for spelling, own in terms.items() if own.cells.get("consent")}
    named = zip(listing.people, listing.spellings, strict=True)
    lacking = [one for one, name in named if one.state != "removed" and name not in agreed]
    rows, *place = paged(lacking)
    found = receipts(console().key)
    shown = [one for n, one in enumerate(found) if one.waiting or n < _CLOSED_RECEIPTS]
    return render_template(
        "privacy.html", rows=rows, place=place, lacking=len(lacking), receipts=shown
    )


@pages.get("/people/<person>/export")
@administrator
def export(person: str) -> Response:
    state, found = console(), find_person(person)
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile(dir=state.folder))
        write_person_archive(file, found, state.key, state.people, state.bundle)
        file.seek(0)
        # The answer closes it.
        stack.pop_all()
    return send_file(file, as_attachment=True, download_name=f"person-{person}.zip")


@pages.route("/people/<person>/erase", methods=["GET", "POST"])
@administrator
def erase(person: str) -> ResponseReturnValue:
    found = find_person(person)
    if request.method != "POST" or not request.form.get("sure"):
        return render_template("remove.html", person=found, erasing=True)
    console().erase(found, kept(found), account().name)
    return redirect(url_for(".index"), 303)
