"""Uploads, judged by the real models."""

import io
import os
import re

import pytest
from PIL import Image

from facelatch.console import photos
from tests.consoles import words
from tests.desktops import Desktop
from training.demo import att_faces


def portrait(person, take=0, kind="JPEG"):
    image = Image.open(list(att_faces().values())[person][take]).convert("RGB").resize((184, 224))
    canvas, file = Image.new("RGB", (320, 320), "grey"), io.BytesIO()
    canvas.paste(image, (68, 48))
    canvas.save(file, kind)
    return file.getvalue()


@pytest.fixture
def site(tmp_path, models, monkeypatch):
    """With nobody in it yet."""
    monkeypatch.setenv("FACELATCH_MODELS", str(models))
    return Desktop(tmp_path / "site")


def upload(user, form, data, **fields):
    answer = user.submit("/uploads", form, photos=(io.BytesIO(data), "../x.jpg"), **fields)
    form.setdefault("keep", []).extend(re.findall(r'name="keep" value="([^"]+)"', answer.text))
    return words(answer)


def test_each_photo_gets_its_verdict_and_only_good_ones_are_kept(admin, site):
    form, blank = admin.form("/people/new"), io.BytesIO()
    Image.new("RGB", (300, 300)).save(blank, "PNG")
    assert "Add a photo" in words(admin.submit("/people/new", form, name="Ana"))
    for data, verdict in [
        (b"", "not a photo"),
        (b"<svg onload='x'/>", "not a photo"),
        (portrait(0, kind="TIFF"), "not a photo"),
        (bytes(photos.MAX_PHOTO_BYTES + 1), "over 30 MiB"),
        (portrait(0)[:900], "Cannot be read"),
        (blank.getvalue(), "No face found"),
        (portrait(0), "is good"),
        (portrait(0), "already"),
        (portrait(0, 2, "HEIF"), "is good"),
        (portrait(1), "someone else"),
    ]:
        assert verdict in upload(admin, form, data)
    shown = admin.get(f"/uploads/{form['draft'][0]}/{form['keep'][1]}")
    assert Image.open(io.BytesIO(shown.data)).format == "JPEG"

    # Somebody else's bad folder does not hold up Ana.
    (site.people / "Bob").mkdir()
    (site.people / "Bob" / "a.png").write_bytes(blank.getvalue())
    assert admin.submit("/people/new", form, name="Ana").status_code == 303
    page = admin.reads()
    assert "Added: 'Ana'" in page and "Bob is left out" in page
    assert sorted(path.suffix for path in (site.people / "Ana").glob("*.*g*")) == [".jpg"]
    assert len(list((site.people / "Ana").glob("*.heic"))) == 1
    assert not list(admin.console.folder.glob("uploads/*/*"))


def test_a_photo_may_come_with_the_form(admin, site):
    def sent(data):
        return {"name": "Ana", "photos": (io.BytesIO(data), "phone.jpg")}

    assert "phone.jpg: This is not a photo" in words(admin.submit("/people/new", **sent(b"x")))
    assert not (site.people / "Ana").exists()
    assert admin.submit("/people/new", **sent(portrait(0))).status_code == 303
    assert "someone else" in words(admin.submit(admin.page_of("Ana"), **sent(portrait(1))))


def test_waiting_photos_are_bounded_and_deleted(app, admin, monkeypatch):
    form, uploads = admin.form("/people/new"), admin.console.uploads
    upload(admin, form, portrait(0))
    monkeypatch.setattr(photos, "MAX_PHOTOS_A_FORM", 1)
    assert "enough at a time" in upload(admin, form, portrait(0, 1))
    monkeypatch.setattr(photos, "_MAX_WAITING_BYTES", 1)
    assert "Too many photos" in upload(admin, admin.form("/people/new"), portrait(0, 1))
    assert "form is damaged" in upload(admin, dict(form), portrait(0), draft="../..")
    (file,) = uploads.files(form["draft"][0]).values()
    os.utime(file.parent, (0, 0))
    uploads.expire()
    assert "not saved in time" in words(admin.submit("/people/new", form, name="Ana"))
