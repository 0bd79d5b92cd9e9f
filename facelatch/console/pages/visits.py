"""The log of all doors, and what can be done from a visit: adding its picture, giving its card."""

from datetime import date, datetime, time

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge_runtime.errors import FacelatchError
from edge_runtime.log.text import Filter
from facelatch.console.context import account, administrator, console, find_person
from facelatch.console.pages.people import require_present
from facelatch.console.photos import photos_in
from training.people import Listed
from training.roster.editing import folder_name, set_person
from training.roster.files import Names

pages = Blueprint("visits", __name__)

# What each choice under "Show" is called, and its type and decision.
KINDS = {
    "": ("All visits", "visit", None),
    "granted": ("Let in", "visit", "granted"),
    "denied": ("Refused", "visit", "denied"),
    "alarm": ("Alarms", "alarm", None),
    "fault": ("Faults", "fault", None),
    "all": ("Every event", None, None),
}
_FILTERS = ("show", "door", "person", "who", "since", "until")


@pages.get("/visits")
def index() -> str:
    chosen = {name: request.args[name] for name in _FILTERS if request.args.get(name)}
    page = console().log.page(_wanted(), before=request.args.get("before"))
    person = find_person(chosen["who"]).name if "who" in chosen else chosen.get("person", "")
    return render_template("visits.html", page=page, chosen=chosen, person=person, kinds=KINDS)


@pages.get("/visits.csv")
@administrator
def export() -> Response:
    saved = {"Content-Disposition": f"attachment; filename=visits-{date.today()}.csv"}
    return Response(console().log.csv(_wanted()), mimetype="text/csv", headers=saved)


@pages.get("/pictures/<picture>.jpg")
def picture(picture: str) -> Response:
    return Response(console().log.picture(picture) or abort(404), mimetype="image/jpeg")


@pages.route("/pictures/<picture>", methods=["GET", "POST"])
def add_picture(picture: str) -> ResponseReturnValue:
    state = console()
    if (jpeg := state.log.picture(picture)) is None:
        raise FacelatchError("This picture has not come from the door yet, or has been deleted.")
    if request.method != "POST":
        return _choice(picture=picture)
    draft = state.uploads.new_draft()
    try:
        person = _chosen()
        judged = state.uploads.add(draft, jpeg, person.folder)
        if not judged.name:
            raise FacelatchError(f"The picture was not added. {judged.text}")
        with state.jobs.editing():
            person = _chosen()
            state.uploads.move(draft, person.folder or state.people / folder_name(person.name))
    except FacelatchError as error:
        return _choice(picture=picture, error=error), 422
    state.publish(account().name)
    return redirect(url_for(".index"), 303)


@pages.route("/cards/<card>", methods=["GET", "POST"])
@administrator
def give_card(card: str) -> ResponseReturnValue:
    state = console()
    if request.method != "POST":
        return _choice(card=card)
    try:
        with state.jobs.editing():
            removed = state.directory.listing.current().removed
            set_person(state.people, _chosen().name, removed=removed, card=card)
    except FacelatchError as error:
        return _choice(card=card, error=error), 422
    state.publish(account().name)
    return redirect(url_for(".index"), 303)


def _wanted() -> Filter:
    given = request.args
    _, kind, decision = KINDS.get(given.get("show", ""), KINDS[""])
    person = given.get("person", "").strip() or None
    # By ID, a person's visits under an earlier name are found too.
    known = find_person(given["who"]) if given.get("who") else None
    if known := known or console().directory.listing.current().named(person or ""):
        person = known.id or known.name
    since, until = _moment("since", time.min), _moment("until", time.max)
    return Filter(since, until, person, kind, decision, door=given.get("door") or None)


def _moment(field: str, clock: time) -> datetime | None:
    if not (text := request.args.get(field)):
        return None
    try:
        return datetime.combine(date.fromisoformat(text), clock).astimezone()
    except (ValueError, OverflowError):
        raise FacelatchError(f"{text!r:.40} is not a date. Write it as 2027-01-31.") from None


def _chosen() -> Listed:
    listing, name = console().directory.listing.current(), request.form.get("name", "")
    person = find_person(request.args["who"]) if "who" in request.args else listing.named(name)
    if person is None:
        hint = Names(one.name for one in listing.people).suggestion(name)
        raise FacelatchError(f"Nobody is named {name!r:.80}.{hint or ' Add them under People.'}")
    require_present(person)
    return person


def _choice(**shown: object) -> str:
    person = find_person(request.args["who"]) if "who" in request.args else None
    photos = list(photos_in(person.folder if person else None))[:2]
    return render_template("choose.html", person=person, photos=photos, **shown)
