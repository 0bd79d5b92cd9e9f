"""Who gets in, what each may do, and what a request must carry."""

import io
import re
import stat
import time

import pytest

from facelatch.console.accounts import LOGIN_SECONDS, Role
from tests.consoles import PASSWORD, User, words

PUBLIC = {"static", "logins.log_in", "logins.set_up"}
FOR_ADMINISTRATORS = {
    "logins.add", "logins.delete", "people.restore", "privacy.erase", "privacy.export",
    "visits.export", "visits.give_card", "doors.lift", "doors.forget",
}  # fmt: skip


def routes(app, user):
    """Each (endpoint, method, address) that the application has."""
    person = user.page_of("Ana").rpartition("/")[2]
    filled = {"person": person, "number": "1", "command": "pause", "draft": "0" * 32}
    for rule in app.url_map.iter_rules():
        url = re.sub(r"<(?:[^>]*:)?(\w+)>", lambda part: filled.get(part[1], "1"), rule.rule)
        for method in rule.methods & {"GET", "POST"}:
            yield rule.endpoint, method, url


def test_every_address_needs_a_login(app):
    stranger = User(app)
    for endpoint, method, url in routes(app, stranger):
        if endpoint not in PUBLIC:
            answer = stranger.press(url) if method == "POST" else stranger.get(url)
            assert (answer.status_code, answer.location) == (303, "/login"), url
    assert stranger.get("/status", headers={"X-Fragment": "1"}).status_code == 401
    assert "Ana" not in stranger.get("/login").text


def test_every_post_needs_its_own_token(app, admin, receptionist):
    foreign = {"csrf_token": receptionist.form("/login")["csrf_token"]}
    for _, method, url in routes(app, admin):
        for data in ({}, foreign) if method == "POST" else ():
            answer = admin.client.post(url, data=data)
            assert answer.status_code == 400 and "out of date" in answer.text, url


def test_a_receptionist_is_refused_exactly_what_is_an_administrators(app, receptionist, site):
    refused = set()
    for endpoint, method, url in routes(app, receptionist):
        if endpoint != "logins.log_out":
            answer = receptionist.press(url) if method == "POST" else receptionist.get(url)
            refused |= {endpoint} if answer.status_code == 403 else set()
            assert answer.status_code < 500, url
    assert refused == FOR_ADMINISTRATORS


@pytest.mark.parametrize("field", [{"card": "1:2"}, {"pin": "4711"}, {"no_pin": "on"}])
def test_a_receptionist_sets_no_second_factor(receptionist, site, field):
    before = (site.people / "people.csv").read_bytes()
    assert receptionist.submit(receptionist.page_of("Ana"), **field).status_code == 403
    assert (site.people / "people.csv").read_bytes() == before


def test_the_key_is_never_served(app, admin, site):
    secret = site.key.read_bytes().splitlines()[1]
    for name in "notes.txt", "portrait.jpg":
        (site.people / "Ana" / name).symlink_to(site.key)
    pictures = re.findall(r'<img src="([^"]+)"', admin.get(admin.page_of("Ana")).text)
    urls = [url for _, method, url in routes(app, admin) if method == "GET"]
    for url in [*urls, *pictures, "/static/../app.py", "/uploads/../accounts.json"]:
        data = admin.get(url).data
        assert secret not in data and b"argon2" not in data and b"import " not in data, url


def test_the_first_account_needs_the_printed_code_which_works_once(app):
    user, other, accounts = User(app), User(app), app.extensions["console"].accounts
    assert user.press("/setup", name="x", password=PASSWORD).location == "/login"
    accounts.offer_setup()
    link = f"/setup?code={accounts.setup_code}"
    for guess in "/setup", "/setup?code=", "/setup?code=é", link[:-1]:
        assert user.get(guess).location == "/login"
        user.press(guess, name="x", password=PASSWORD)
    assert accounts.all() == []
    assert "too easy" in user.submit(link, name="owner", password="short").text
    assert user.submit(link, name="owner", password=PASSWORD).location == "/"
    other.press(link, name="second", password=PASSWORD)
    assert [(one.name, one.role) for one in accounts.all()] == [("owner", Role.ADMINISTRATOR)]
    file = user.console.folder / "accounts.json"
    assert PASSWORD not in file.read_text() and stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_forgotten_password_is_replaced_from_the_terminal(app, admin):
    admin.console.accounts.offer_setup()
    link = f"/setup?code={admin.console.accounts.setup_code}"
    User(app).submit(link, name="Owner", password="a new password")
    assert admin.get("/").status_code == 303
    assert admin.log_in("owner").status_code == 422
    assert admin.log_in("owner", "a new password").status_code == 303


def test_a_login_ends_with_its_account(admin, receptionist):
    assert receptionist.get("/").status_code == 200
    admin.press("/accounts/delete", name="desk")
    assert receptionist.get("/").status_code == 303
    admin.press("/accounts/add", name="desk", password=PASSWORD, role="receptionist")
    assert receptionist.get("/").status_code == 303


def test_a_new_password_ends_the_other_logins(app, admin):
    phone = User(app)
    phone.log_in("owner")
    assert "wrong" in admin.press("/accounts/password", old="guess", new="a new password").text
    assert phone.get("/").status_code == 200
    admin.press("/accounts/password", old=PASSWORD, new="a new password")
    assert (admin.get("/").status_code, phone.get("/").status_code) == (200, 303)


def test_a_copied_cookie_is_useless_after_logging_out(app, admin):
    name = app.config["SESSION_COOKIE_NAME"]
    cookie = admin.client.get_cookie(name)
    assert cookie.http_only and cookie.same_site == "Strict"
    admin.press("/logout")
    admin.client.set_cookie(name, cookie.value)
    assert admin.get("/").status_code == 303


def test_a_login_runs_out(admin, monkeypatch):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + LOGIN_SECONDS)
    assert admin.get("/").status_code == 303


def test_accounts_keep_their_names_and_one_administrator(admin):
    assert "only administrator" in admin.press("/accounts/delete", name="owner").text
    assert "has an account" in admin.press("/accounts/add", name="OWNER", password=PASSWORD).text
    assert "A name needs" in admin.press("/accounts/add", name=" ", password=PASSWORD).text
    assert admin.get("/").status_code == 200


def test_guessing_one_name_is_limited_from_any_address(app, admin):
    answers = [User(app, f"127.0.0.{n}").log_in("Owner", "guess").status_code for n in range(2, 8)]
    assert answers == [422] * 5 + [429]
    assert User(app).log_in("owner").status_code == 429


def test_guessing_from_one_address_is_limited(app, admin):
    guesser = User(app, "127.0.0.2")
    assert [guesser.log_in(f"name {n}").status_code for n in range(11)] == [422] * 10 + [429]
    assert User(app).log_in("owner").status_code == 303


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8470", 200),
        ("127.0.0.1", 200),
        ("[::1]:8470", 200),
        ("console.example", 421),
        ("127.0.0.1.example", 421),
        ("localhost.example:8470", 421),
    ],
)
def test_another_name_for_this_computer_gets_nothing(app, host, status):
    assert app.test_client().get("/login", headers={"Host": host}).status_code == status


def test_requests_and_uploads_are_limited(app, admin):
    assert User(app).log_in("owner", "x" * 100_000).status_code == 413
    form = admin.form("/people/new")
    huge = admin.submit("/uploads", form, photos=(io.BytesIO(bytes(32 << 20)), "huge.jpg"))
    assert huge.status_code == 413 and "30 MiB" in words(huge)
    answers = [admin.submit("/uploads", form, photos=(io.BytesIO(b"x"), "a")) for _ in range(61)]
    assert (answers[0].status_code, answers[-1].status_code) == (200, 429)


def test_pages_run_nothing_foreign_and_are_not_stored(admin):
    for url in "/", "/login", "/nowhere":
        headers = admin.get(url).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and headers["Cache-Control"] == "no-store"


def test_dismissing_leads_back_only_within_the_console(admin):
    for came_from, back in ("http://localhost/doors",) * 2, ("http://localhost.example/", "/"):
        answer = admin.client.post(
            "/status/1/dismiss", data=admin.form("/login"), headers={"Referer": came_from}
        )
        assert answer.location == back
