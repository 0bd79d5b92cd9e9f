"""The console as its users meet it."""

import time

from playwright.sync_api import expect

from tests.brokers import wait_for


def enter(page, password="three plain words"):
    """By keyboard alone."""
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type("owner")
    page.keyboard.press("Tab")
    page.keyboard.type(password)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def press(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def tab_to(page, name):
    target = page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name))
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.first.evaluate("element => element == document.activeElement"):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    raise AssertionError(f"the keyboard does not reach {name}")


def shows(page, *texts):
    for text in texts:
        expect(page.get_by_role("main")).to_contain_text(text)


def comes(office, who):
    """The visit that this person's face makes."""
    door, before = office.door, len(office.door.events("visit"))
    door.show(office.films[who])
    visit = wait_for(lambda: door.events("visit")[before:], 60)[0]
    door.show(None)
    return visit


def test_a_day_at_the_desk(page, look, office):
    page.goto(office.link)
    began = time.monotonic()
    enter(page)
    press(page, "Add a person")
    page.keyboard.type("guest")
    photos = [sorted(office.films["guest"].iterdir())[0], office.door.folder / "door.toml"]
    page.get_by_label("Choose photos").set_input_files(photos)
    shows(page, "This photo is good", "door.toml: This is not a photo")
    page.get_by_label("They have agreed").check()
    page.get_by_role("button", name="Tomorrow").click()
    look("adding")
    press(page, "Save and publish", "button")
    shows(page, "Added: 'guest'", "front: confirmed", "until tomorrow")
    print(f"From login to a guest confirmed at the door: {time.monotonic() - began:.1f} s")
    look("people")
    press(page, "Visits")
    assert comes(office, "guest")["decision"] == "granted"
    wait_for(lambda: 1 in office.door.history())
    shows(page, "Let in at front")

    # Three presses, from any page.
    began = time.monotonic()
    tab_to(page, "People")
    tab_to(page, "Remove resident 2")
    tab_to(page, "Remove and publish")
    shows(page, "Removed: 'resident 2'", "front: confirmed")
    print(f"A leaver confirmed out: {time.monotonic() - began:.1f} s")
    assert comes(office, "resident 2")["decision"] == "denied"
    press(page, "Visits")
    shows(page, "does not know this face")
    expect(page.get_by_alt_text("The door's picture")).to_have_count(2)
    look("visits")
    press(page, "This is …")
    page.get_by_label("Name").fill("resident 1")
    press(page, "Add and publish", "button")
    shows(page, "looks like someone else")
    look("wrong-picture")
    page.goto(page.url.rpartition("/")[0] + "/" + office.door.events("visit")[0]["picture"])
    page.get_by_label("Name").fill("guest")
    press(page, "Add and publish", "button")
    shows(page, "Changed: 'guest'", "front: confirmed")
    assert len(list((office.people / "guest").glob("*.jpg"))) == 2

    press(page, "Doors")
    press(page, "Pause front", "button")
    shows(page, "front is paused")
    assert comes(office, "resident 1")["reason"] == "paused"
    press(page, "Resume front", "button")
    press(page, "Lock down…")
    press(page, "Lock every door", "button")
    shows(page, "The site is locked down")
    assert comes(office, "guest")["reason"] == "lockdown"
    look("lockdown")
    press(page, "Lift the lockdown", "button")
    shows(page, "Lifted the lockdown", "front: confirmed")

    press(page, "People")
    press(page, "guest")
    look("person")
    press(page, "Erase…")
    page.get_by_label("cannot be undone").check()
    look("erasing")
    press(page, "Erase and publish", "button")
    shows(page, "Confirmed by front")
    look("privacy")
    assert "guest" not in str(office.door.events()) and not (office.people / "guest").exists()
    press(page, "Changes")
    shows(page, "by owner")
    look("changes")

    (loose := office.door.folder / "loose").mkdir()
    office.door.show(loose)
    press(page, "Doors")
    shows(page, "The camera gives no picture")
    look("fault")
    office.broker.stop()
    shows(page, "out of reach")
    look("no-broker")


def test_an_empty_site_over_tls_without_a_broker(page, look, serve, tmp_path):
    (tmp_path / "people").mkdir()
    link = serve(tmp_path / "people", "--key", tmp_path / "key", "--network", "127.0.0.1")
    page.goto(link)
    look("setup")
    enter(page)
    for name, text in {
        "Visits": "need a broker",
        "Doors": "facelatch flash",
        "Changes": "No changes yet",
        "Privacy": "Nobody has been erased",
        "People": "Nobody yet",
    }.items():
        press(page, name)
        shows(page, text)
        look(f"empty-{name}")
    page.goto(f"{page.url}people/nobody")
    look("missing")
    press(page, "owner Account")
    look("accounts")
    press(page, "Log out", "button")
    enter(page, "a wrong guess")
    shows(page, "is wrong")
    look("wrong-password")


def test_the_trial_shows_visits_arriving(page, serve, tmp_path, program):
    program("mosquitto")
    page.goto(serve("--out", tmp_path / "demo", module=["facelatch.console.trial"]))
    enter(page)
    press(page, "Visits")
    shows(page, "Let in at Front door")
