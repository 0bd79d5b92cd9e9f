"""Listing, adding, changing, removing and restoring people."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import cast

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge_runtime.bundle.roster import folded
from edge_runtime.command_line import printable
from edge_runtime.errors import FacelatchError
from edge_runtime.log.text import Filter
from facelatch.console.context import (
    account,
    administrator,
    console,
    find_person,
    paged,
    require_administrator,
)
from facelatch.console.directory import handle
from facelatch.console.photos import Judged, photos_in, thumbnail
from firmware_config.log.site_log import Drift
from training.enrolment.folder import files_under, is_media
from training.people import Listed
from training.roster.editing import Fields, add_person, folder_name, rename_person, set_person

pages = Blueprint("people", __name__)

_LABELS = {
    "name": "name",
    "groups": "groups",
    "hours": "hours",
    "valid_from": "start",
    "valid_until": "end",
    "card": "card",
    "consent": "consent",
}
_FOR_ADMINISTRATORS = {"card", "pin"}


@pages.get("/")
def index() -> str:
    listing, drift = console().directory.listing.current(), _drift()
    typed, show = folded(request.args.get("find", "")), request.args.get("show", "")
    named = zip(listing.people, listing.spellings, strict=True)
    found = [one for one, spelling in named if typed in spelling]
    present = [one for one in found if one.state != "removed"]
    tabs = {
        "": present,
        "drifting": [one for one in present if one.id in drift],
        "removed": [one for one in found if one.state == "removed"],
    }
    rows, *place = paged(tabs.get(show, present))
    return render_template("people.html", rows=rows, place=place, tabs=tabs, show=show, drift=drift)


@pages.route("/people/new", methods=["GET", "POST"])
def add() -> ResponseReturnValue:
    if request.method != "POST":
        return _form(None)
    state, draft = console(), request.form["draft"]
    try:
        _take_photos(None)
        fields = _changed({})
        name = fields.pop("name", "")
        if not (state.uploads.files(draft) or fields.get("card")):
            raise FacelatchError("Add a photo in which their face is clear.")
        with state.jobs.editing():
            removed = state.directory.listing.current().removed
            _require_free(name, None)
            folder = add_person(state.people, name, removed=removed, **cast(Fields, fields))
            state.uploads.move(draft, folder)
    except FacelatchError as error:
        return _form(None, error), 422
    added = state.directory.listing.current().named(folder.name)
    state.publish(account().name)
    # A leaver's name or photo keeps a newcomer out, and their page says so.
    if added and added.state == "removed":
        return redirect(url_for(".edit", person=handle(added)), 303)
    return redirect(url_for(".index"), 303)


@pages.route("/people/<person>", methods=["GET", "POST"])
def edit(person: str) -> ResponseReturnValue:
    found = find_person(person)
    if request.method != "POST":
        return _form(found)
    try:
        _take_photos(found)
        with console().jobs.editing():
            _save(find_person(person))
    except FacelatchError as error:
        return _form(find_person(person), error), 422
    console().publish(account().name)
    return redirect(url_for(".index"), 303)


@pages.post("/uploads")
def upload() -> str:
    """The verdict on one photo, while the form is still being filled in."""
    form, uploads = request.form, console().uploads
    folder = find_person(form["person"]).folder if form.get("person") else None
    uploads.keep_only(form["draft"], uploads.files(form["draft"]).keys() & form.getlist("keep"))
    judged = uploads.add(form["draft"], request.files["photos"].read(), folder)
    return render_template("upload.html", judged=judged, draft=form["draft"])


@pages.get("/uploads/<draft>/<name>")
def uploaded(draft: str, name: str) -> Response:
    return _small(console().uploads.files(draft).get(name))


@pages.get("/people/<person>/photos/<name>")
def photo(person: str, name: str) -> Response:
    return _small(photos_in(find_person(person).folder).get(name))


@pages.route("/people/<person>/remove", methods=["GET", "POST"])
def remove(person: str) -> ResponseReturnValue:
    found = find_person(person)
    if request.method != "POST":
        return render_template("remove.html", person=found, erasing=False)
    console().remove(found, kept(found), account().name)
    return redirect(url_for(".index"), 303)


@pages.post("/people/<person>/restore")
@administrator
def restore(person: str) -> ResponseReturnValue:
    console().restore(find_person(person), account().name)
    return redirect(url_for(".index"), 303)


@pages.post("/publish")
def publish() -> ResponseReturnValue:
    console().publish(account().name)
    return redirect(url_for(".index"), 303)


def kept(leaver: Listed) -> list[str]:
    """The look-alikes who are to stay, although the leaver could then enter as them."""
    if names := [name for name in leaver.look_alikes if name in request.form.getlist("stays")]:
        require_administrator()
    return names


def require_present(person: Listed) -> None:
    if person.state == "removed":
        raise FacelatchError(f"{person.name} is removed. An administrator can restore them.")


def _drift() -> dict[str, Drift]:
    return {drift.person_id: drift for drift in console().drift.recent() if drift.person_id}


def _values(person: Listed | None) -> dict[str, str]:
    values = dict.fromkeys(_LABELS, "")
    if person:
        values |= console().directory.terms(person).cells | {"name": person.name}
    return {column: printable(text) for column, text in values.items()}


def _typed() -> dict[str, str]:
    form = request.form
    typed = {column: form[column].strip() for column in _LABELS if column in form}
    if "was_groups" in form or "groups" in form:
        typed["groups"] = ", ".join(sorted(form.getlist("groups")))
    for column in {"valid_from", "valid_until"} & typed.keys():
        typed[column] = f"{typed[column]} {form.get(f'{column}_time', '')}".strip()
    return typed


def _changed(now: Mapping[str, str]) -> dict[str, str]:
    """Only what this user changed is saved, so two may edit one person at once."""
    form, changed = request.form, {}
    for column, text in _typed().items():
        was = form.get(f"was_{column}", "")
        if text != was and text != now.get(column, ""):
            if was != now.get(column, ""):
                raise FacelatchError(
                    f"Somebody has just changed the {_LABELS[column]} to “{now[column]}”, so "
                    "nothing was saved. Save again to put yours in its place."
                )
            changed[column] = text
    if form.get("agreed"):
        changed["consent"] = f"Agreed on {datetime.now():%Y-%m-%d}, recorded by {account().name}"
    if form.get("pin") or form.get("no_pin"):
        changed["pin"] = form.get("pin", "")
    if changed.keys() & _FOR_ADMINISTRATORS:
        require_administrator()
    return changed


def _take_photos(person: Listed | None) -> None:
    """Without scripts, photos come with the form."""
    uploads, draft = console().uploads, request.form["draft"]
    uploads.keep_only(draft, request.form.getlist("keep"))
    files = [file for file in request.files.getlist("photos") if file.filename]
    verdicts = [
        (file, uploads.add(draft, file.read(), person.folder if person else None)) for file in files
    ]
    if refused := [f"{file.filename}: {one.text}" for file, one in verdicts if not one.name]:
        raise FacelatchError(" ".join(refused))


def _require_free(name: str, person: Listed | None) -> None:
    other = console().directory.listing.current().named(folder_name(name))
    if other and other != person:
        was = "was removed, and only an administrator can restore them"
        raise FacelatchError(
            f"{other.name} {was if other.state == 'removed' else 'is there already'}. "
            "If this is somebody else, choose another name."
        )


def _save(person: Listed) -> None:
    state, draft = console(), request.form["draft"]
    require_present(person)
    now = _values(person)
    fields = _changed(now)
    if (name := fields.pop("name", None)) is not None:
        _require_free(name, person)
    folder, own = person.folder or state.people / folder_name(person.name), photos_in(person.folder)
    doomed = [own[one] for one in request.form.getlist("delete") if one in own]
    stays = doomed and set(filter(is_media, files_under(folder))) - set(doomed)
    if doomed and not (stays or state.uploads.files(draft) or (now | fields)["card"]):
        raise FacelatchError("That would leave no photo. Add another, or remove the person.")
    if fields:
        removed = state.directory.listing.current().removed
        set_person(state.people, person.name, removed=removed, **cast(Fields, fields))
    state.uploads.move(draft, folder)
    for path in doomed:
        path.unlink()
    if name is not None:
        rename_person(state.people, person.name, name)


def _form(person: Listed | None, error: FacelatchError | None = None) -> str:
    state, was = console(), _values(person)
    draft = request.form.get("draft") or state.uploads.new_draft()
    # After an error, what the user had changed is shown over what is now there.
    own = {c: text for c, text in _typed().items() if text != request.form.get(f"was_{c}", "")}
    wanted = Filter(person=person.id or person.name, type="visit") if person else None
    return render_template(
        "person.html",
        person=person,
        error=error,
        was=was,
        values=was | own,
        draft=draft,
        uploaded=[Judged("This photo is good.", name) for name in state.uploads.files(draft)],
        photos=photos_in(person.folder if person else None),
        drift=_drift().get(person.id) if person else None,
        events=state.log.page(wanted, limit=5).events if person else [],
    )


def _small(path: Path | None) -> Response:
    return Response((path and thumbnail(path)) or abort(404), mimetype="image/jpeg")
