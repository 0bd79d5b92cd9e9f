"""Setting up, logging in and out, and accounts."""

from flask import Blueprint, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from edge_runtime.errors import FacelatchError
from facelatch.console.accounts import Account, Role
from facelatch.console.context import account, administrator, console

pages = Blueprint("logins", __name__)


@pages.route("/setup", methods=["GET", "POST"])
def set_up() -> ResponseReturnValue:
    accounts, form = console().accounts, request.form
    if not accounts.is_setup_code(code := request.args.get("code", "")):
        return redirect(url_for(".log_in"), 303)
    if request.method == "GET":
        return render_template("login.html", setup=True)
    try:
        return _enter(accounts.set_up(code, form["name"], form["password"]))
    except FacelatchError as error:
        return render_template("login.html", setup=True, error=error), 422


@pages.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("login.html")
    if found := console().accounts.check(request.form["name"], request.form["password"]):
        return _enter(found)
    return render_template("login.html", error="The name or the password is wrong."), 422


@pages.post("/logout")
def log_out() -> ResponseReturnValue:
    _leave()
    return redirect(url_for(".log_in"), 303)


@pages.get("/accounts")
def index() -> str:
    return render_template("accounts.html")


@pages.post("/accounts/password")
def change_password() -> ResponseReturnValue:
    accounts = console().accounts
    try:
        if not accounts.check(account().name, request.form["old"]):
            raise FacelatchError("Your present password is wrong. Type it again.")
        _enter(accounts.set_password(account(), request.form["new"]))
    except FacelatchError as error:
        return render_template("accounts.html", error=error), 422
    flash("Your password is changed, and your other logins have ended.")
    return redirect(url_for(".index"), 303)


@pages.post("/accounts/add")
@administrator
def add() -> ResponseReturnValue:
    form = request.form
    try:
        role = form.get("role", Role.RECEPTIONIST, Role)
        console().accounts.add(form["name"], role, form["password"])
    except FacelatchError as error:
        return render_template("accounts.html", error=error), 422
    flash("The account is ready.")
    return redirect(url_for(".index"), 303)


@pages.post("/accounts/delete")
@administrator
def delete() -> ResponseReturnValue:
    console().accounts.delete(request.form["name"])
    flash("The account is deleted, and its logins have ended.")
    return redirect(url_for(".index"), 303)


def _enter(found: Account) -> ResponseReturnValue:
    _leave()
    session["login"] = console().accounts.log_in(found)
    return redirect(url_for("people.index"), 303)


def _leave() -> None:
    console().accounts.log_out(session.get("login", ""))
    session.clear()
