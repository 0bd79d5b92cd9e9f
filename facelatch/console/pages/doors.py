"""The doors, a lockdown, and the bar on each page that says how far a change has come."""

import shlex
import time
from dataclasses import dataclass

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from edge_runtime.errors import FacelatchError
from export.keys import default_key_path
from facelatch.console.context import account, administrator, console
from facelatch.console.jobs import Job
from firmware_config.fleet.doors import Survey

pages = Blueprint("doors", __name__)

_NEWS_SECONDS = 120


@dataclass(frozen=True)
class Bar:
    open: list[Job]
    failed: list[Job]
    # The last success, while it is news or some door lacks it.
    done: Job | None
    survey: Survey | None
    lockdown: bool


def bar() -> Bar:
    state = console()
    # In this order, a job that ends meanwhile is never taken for confirmed by an older survey.
    running, ended, survey = state.jobs.open, state.jobs.ended, state.survey()
    done = next((job for job in ended if not job.error), None)
    is_old = done and time.monotonic() - (done.ended or 0) > _NEWS_SECONDS
    if running or (is_old and survey and survey.confirmed):
        done = None
    failed = [job for job in ended if job.error]
    return Bar(running, failed, done, survey, state.directory.history.current().lockdown)


def flash_command() -> str:
    state = console()
    key = [] if state.key == default_key_path() else ["--key", str(state.key.resolve())]
    return shlex.join(["facelatch", "flash", str(state.bundle), "USER@DOOR", *key])


@pages.get("/status")
def status() -> str:
    return render_template("status.html")


@pages.post("/status/<int:number>/dismiss")
def dismiss(number: int) -> ResponseReturnValue:
    console().jobs.dismiss(number)
    back = request.referrer or ""
    return redirect(back if back.startswith(request.host_url) else url_for("people.index"), 303)


@pages.get("/doors")
def index() -> str:
    return render_template("doors.html", survey=console().survey())


@pages.post("/doors/<any(pause, resume):command>")
def command(command: str) -> ResponseReturnValue:
    collector, survey, door = console().collector, console().survey(), request.form["door"]
    if collector is None or survey is None:
        raise FacelatchError("The broker is out of reach, so the door was not told. Try again.")
    if not any(one.name == door and one.counted for one in survey.doors):
        raise FacelatchError(f"{door!r:.80} is not a door of this site.")
    if collector.set_paused(door, command == "pause"):
        flash(f"{door} is paused." if command == "pause" else f"{door} opens for faces again.")
    else:
        later = "It will pause when it is back." if command == "pause" else "Try again later."
        flash(f"{door} has not answered. {later}", "warning")
    return redirect(url_for(".index"), 303)


@pages.post("/doors/forget")
@administrator
def forget() -> ResponseReturnValue:
    console().forget_door(request.form["door"])
    return redirect(url_for(".index"), 303)


@pages.route("/lockdown", methods=["GET", "POST"])
def lock_down() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("lockdown.html")
    console().set_lockdown(True, account().name)
    return redirect(url_for(".index"), 303)


@pages.post("/lockdown/lift")
@administrator
def lift() -> ResponseReturnValue:
    console().set_lockdown(False, account().name)
    return redirect(url_for(".index"), 303)
