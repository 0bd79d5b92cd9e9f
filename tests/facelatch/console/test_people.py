"""Changing people through the pages, on a site of made-up faces."""

import io
import json
import threading
from zipfile import ZipFile

import pytest

from edge_runtime.decision.access import Access
from export.keys import site_lock
from facelatch.console.jobs import Job
from tests.brokers import wait_for
from tests.consoles import User, words
from training.people import list_changes

NAMES = [
    "<script>alert(1)</script>", '"><img src=x>', "../../up", "=1+1", "{{ 7*7 }}", ".hidden",
    "people.csv", "O'Neil & Søn", "a\u202eb", "李 雷",
]  # fmt: skip


def signed(site, name):
    return next(one for one in site.manifest.recipe.everybody if one.name == name)


def test_terms_reach_the_bundle_with_their_author(admin, site):
    typed = {"groups": ["staff", "guests"], "hours": "Mon-Fri 08:00-18:00", "card": "12:345"}
    ends = {"valid_until": "2099-03-01", "valid_until_time": "17:30"}
    admin.submit(admin.page_of("Ana"), pin="471108", agreed="on", **typed, **ends)
    page = admin.reads()
    assert "until Sun 1 Mar 2099 17:30" in page and "Not published" not in page
    assert f"facelatch flash {site.bundle} USER@DOOR" in page and "confirmed" not in page
    ana = signed(site, "Ana")
    assert (ana.groups, ana.card, str(ana.until_time)) == (
        ("guests", "staff"),
        "12:345",
        "17:30:00",
    )
    assert Access(site.manifest.recipe.everybody, None, "front").pin_matches("Ana", "471108")
    assert list_changes(site.key)[-1].by == "owner"
    assert "Changed Ana : groups, dates, hours, card, PIN by owner" in admin.reads("/changes")
    form = admin.get(admin.page_of("Ana")).text
    assert "recorded by owner" in form and "471108" not in form and "scrypt" not in form
    assert "2 people have no consent" in admin.reads("/privacy")


def test_saving_an_untouched_form_changes_nothing(admin, site):
    roster = site.people / "people.csv"
    roster.write_text("name;groups;valid_until\nAna;Staff|guests;31.03.2099\nBob;staff;\nCy;;\n")
    assert "Not published" in admin.reads()
    before, form = roster.read_bytes(), admin.form(admin.page_of("Ana"))
    assert form["valid_until"] == ["2099-03-31"]
    assert admin.submit(admin.page_of("Ana"), form).status_code == 303
    assert "Not published" not in admin.reads() and roster.read_bytes() == before


def test_two_may_change_one_person_but_not_one_field_unawares(admin, receptionist, site):
    url = admin.page_of("Ana")
    early = receptionist.form(url)
    admin.submit(url, valid_until="2099-01-01", card="1:2")
    del early["was_card"]
    assert receptionist.submit(url, early, hours="Sat").status_code == 303
    clash = receptionist.submit(url, early, valid_until="2099-06-06")
    assert "just changed the end to “2099-01-01”" in words(clash)
    assert 'value="2099-06-06"' in clash.text
    admin.reads()
    ana = signed(site, "Ana")
    assert (str(ana.valid_until), ana.card, bool(ana.hours)) == ("2099-01-01", "1:2", True)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"hours": "9-5"}, "morning or afternoon"),
        ({"groups": "stafff"}, "stafff"),
        ({"valid_from": "2099-02-02", "valid_until": "2099-01-01"}, "is before"),
        ({"valid_until_time": "17:00"}, "valid_until"),
        ({"pin": "12"}, "digits"),
        ({"name": "bob"}, "Bob is there already"),
        ({"name": " "}, "A name needs"),
    ],
)
def test_a_slip_is_explained_and_saves_nothing(admin, site, typed, said):
    before = (site.people / "people.csv").read_bytes()
    answer = admin.submit(admin.page_of("Ana"), agreed="on", **typed)
    assert answer.status_code == 422 and said in words(answer)
    assert (site.people / "people.csv").read_bytes() == before


def test_names_stay_text_and_never_become_paths(admin, site):
    outside = set(site.folder.parent.iterdir())
    for name in NAMES:
        admin.submit(admin.page_of("Bob"), name=name).close()
        folders = {path.name for path in site.people.iterdir() if path.is_dir()}
        (now,) = folders - {"Ana", "Cy", ".facelatch"}
        url = admin.page_of(now)
        assert now in admin.reads().replace("\\u202e", "\u202e") and now in site.enrolled
        for page in "/", url, f"{url}/remove", "/changes", "/privacy", "/cards/1:1":
            text = admin.get(page).text
            assert "<script>" not in text and "<img src=x" not in text and "\u202e" not in text
        members = ZipFile(io.BytesIO(admin.get(f"{url}/export").data)).namelist()
        assert all(m.startswith(("person.json", "visits.csv", "photos/")) for m in members)
        assert admin.submit(url, name="Bob").status_code == 303
    assert set(site.folder.parent.iterdir()) == outside


def test_a_leaver_stays_out_until_an_administrator_restores_them(admin, receptionist, site):
    url = admin.page_of("Bob")
    form = receptionist.form(url)
    receptionist.press(f"{url}/remove")
    assert "Removed: 'Bob'" in admin.reads() and site.enrolled == ["Ana", "Cy"]
    assert "Bob is removed" in words(receptionist.submit(url, form, hours="Sat"))
    assert "was removed" in words(admin.submit("/people/new", name="BOB", card="1:1"))
    assert "was removed" in words(admin.submit(admin.page_of("Cy"), name="Bob"))
    receptionist.press("/publish")
    assert "Bob" in admin.reads("/?show=removed") and site.enrolled == ["Ana", "Cy"]
    admin.press(f"{url}/restore")
    admin.reads()
    assert site.enrolled == ["Ana", "Bob", "Cy"]


def test_a_broken_roster_holds_up_no_removal(admin, site):
    url = admin.page_of("Bob")
    (site.people / "rules.toml").write_text("timezone = ")
    admin.press("/publish")
    assert "Publishing did not succeed" in admin.reads()
    admin.press(f"{url}/remove")
    assert "Publishing did not succeed" in admin.reads() and site.enrolled == ["Ana", "Cy"]
    assert admin.get(admin.page_of("Ana")).status_code == 200


def test_only_an_administrator_keeps_a_leavers_twin(admin, receptionist, site):
    site.hire("Dee", face=b"Bob".hex(), takes="cd")
    with (site.people / "people.csv").open("a") as roster:
        roster.write("Dee,staff\n")
    site.train()
    url = f"{admin.page_of('Bob')}/remove"
    assert "cannot tell them from Dee" in receptionist.reads(url)
    assert receptionist.press(url, stays="Dee").status_code == 403
    admin.press(url, stays="Dee")
    admin.reads()
    assert site.enrolled == ["Ana", "Cy", "Dee"]


def test_the_export_holds_all_of_one_person_and_an_erasure_nothing(admin, site):
    (site.people / "people.csv").write_text("name,groups,email\nAna,,a@x\nBob,staff,b@x\nCy,,\n")
    url = admin.page_of("Bob")
    admin.submit(url, pin="4711")
    admin.reads()
    archive = ZipFile(io.BytesIO(admin.get(f"{url}/export").data))
    record = json.loads(archive.read("person.json"))
    assert record["roster"] == {"name": "Bob", "groups": "staff", "email": "b@x", "pin": "set"}
    assert len(record["face_template"]["rows"]) == 1 and len(record["changes"]) == 2
    admin.press(f"{url}/erase")
    assert "Bob" in admin.reads()
    for name in "Bob", "Cy":
        admin.console.jobs.add(Job(f"Removing {name}", "owner", lambda job: 1 / 0))
    admin.press(f"{url}/erase", sure="on")
    assert "Removing Cy did not succeed" in admin.reads()
    for page in "/", "/?show=removed", "/changes", "/privacy":
        assert "Bob" not in admin.reads(page)
    assert "Receipt" in admin.reads("/privacy") and admin.get(url).status_code == 404
    assert not (site.people / "Bob").exists()


def test_the_last_photo_stays(admin, site):
    url = admin.page_of("Ana")
    photos = [part[:16] for part in admin.get(url).text.split('name="delete" value="')[1:]]
    assert "would leave no photo" in words(admin.submit(url, delete=photos))
    admin.submit(url, delete=photos[:1])
    assert [path.name for path in (site.people / "Ana").glob("*.jpg")] == ["b.jpg"]


def test_another_commands_lock_hangs_no_page_and_loses_no_removal(admin, site, monkeypatch):
    monkeypatch.setattr("facelatch.console.jobs.EDIT_SECONDS", 0.1)
    held, done = threading.Event(), threading.Event()

    def train():
        with site_lock(site.key):
            held.set()
            done.wait(60)

    threading.Thread(target=train).start()
    held.wait()
    busy = admin.submit(admin.page_of("Ana"), hours="Sat")
    admin.press(f"{admin.page_of('Bob')}/remove")
    waiting = words(admin.get("/"))
    done.set()
    assert "nothing was saved" in words(busy) and 'value="Sat"' in busy.text
    assert "Removing Bob…" in waiting and "Removed" not in waiting
    assert "Removed: 'Bob'" in admin.reads()


def test_a_long_training_gives_way_and_is_begun_again(admin, site):
    jobs, begun, enough, starts = admin.console.jobs, threading.Event(), threading.Event(), []

    def read_photos(job):
        starts.append(site.enrolled)
        begun.set()
        for _ in jobs.progress(job, iter(lambda: enough.wait(0.01), True), 10**9):
            pass

    jobs.add(Job("Publishing", "owner", read_photos, patient=True))
    try:
        begun.wait()
        assert admin.submit(admin.page_of("Ana"), hours="Sat").status_code == 303
        admin.press(f"{admin.page_of('Bob')}/remove")
        wait_for(lambda: site.enrolled == ["Ana", "Cy"], 10)
    finally:
        enough.set()
    admin.reads()
    assert len(starts) > 1 and "Sat" in (site.people / "people.csv").read_text()


def test_a_job_that_crashes_stops_no_other(admin, site):
    admin.console.jobs.add(Job("Publishing", "owner", lambda job: 1 / 0))
    admin.press(f"{admin.page_of('Bob')}/remove")
    assert "ZeroDivisionError" in admin.reads() and site.enrolled == ["Ana", "Cy"]


def test_a_lockdown_is_not_called_done_without_the_doors(app, receptionist, site):
    receptionist.press("/lockdown")
    page = receptionist.reads()
    assert "A lockdown is signed" in page and "Lift" not in page and site.manifest.history.lockdown
    owner = User(app).join("owner")
    owner.press("/lockdown/lift")
    assert "A lockdown" not in owner.reads() and not site.manifest.history.lockdown
