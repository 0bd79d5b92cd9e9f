"""Photos as people really save them give the face that a clean one gives."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from edge_runtime.arrays import unit
from training.enrolment.faces import Finder
from training.methods.sface import SFaceTrainer
from training.models import localizer_for

# What a camera stores for each EXIF orientation.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(scope="module")
def finder(models):
    return Finder(localizer_for("yunet", models), SFaceTrainer(models).describe)


@pytest.fixture(scope="module")
def original(data):
    return min((data("nuaa") / "live" / "0013" / "0013_01_07_03").iterdir())


@pytest.fixture
def photo(original):
    with Image.open(original) as file:
        return file.convert("RGB")


@pytest.fixture(scope="module")
def likeness(finder, original):
    def embedding(path):
        found = finder.in_file(path)
        assert found.problem == ""
        return unit(found.faces[0]["variants"][0])

    return lambda path, to=original: embedding(path) @ embedding(to)


@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_upright(photo, likeness, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo.transpose(STORED[orientation]).save(tmp_path / "a.jpg", exif=exif, quality=95)
    assert likeness(tmp_path / "a.jpg") > 0.97


@pytest.mark.parametrize("degrees", [90, 180, 270, 30, 120])
def test_a_turned_photo_without_a_tag_comes_upright(photo, likeness, tmp_path, degrees):
    photo.rotate(degrees, Image.Resampling.BICUBIC, expand=True).save(tmp_path / "a.png")
    assert likeness(tmp_path / "a.png") > 0.88


@pytest.mark.parametrize(
    ("name", "mode", "kind"),
    [
        ("a.heic", "RGB", "HEIF"),
        ("heic.jpg", "RGB", "HEIF"),
        ("a.webp", "RGB", "WEBP"),
        ("alpha.png", "RGBA", "PNG"),
        ("CMYK.JPG", "CMYK", "JPEG"),
        ("a.tiff", "RGB", "TIFF"),
    ],
)
def test_every_format_gives_the_same_face(photo, likeness, tmp_path, name, mode, kind):
    photo.convert(mode).save(tmp_path / name, kind, quality=95 if kind != "TIFF" else None)
    assert likeness(tmp_path / name) > 0.97


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_sixteen_bits_are_as_eight(photo, likeness, tmp_path, mode):
    pixels = np.asarray(photo.convert(mode))
    cv2.imwrite(str(tmp_path / "8.png"), pixels)
    cv2.imwrite(str(tmp_path / "16.png"), pixels.astype(np.uint16) * 257)
    assert likeness(tmp_path / "16.png", to=tmp_path / "8.png") > 0.99


@pytest.mark.parametrize(
    ("face_width", "size"),
    [(60, (640, 480)), (60, (8000, 6000)), (400, (4000, 3000)), (2000, (8000, 6000))],
)
def test_any_size_of_face_in_any_size_of_photo(photo, likeness, tmp_path, face_width, size):
    scale, canvas = face_width / 169, Image.new("RGB", size, "grey")
    canvas.paste(photo.resize((round(640 * scale), round(480 * scale)), Image.Resampling.BICUBIC))
    canvas.save(tmp_path / "a.jpg", quality=92)
    assert likeness(tmp_path / "a.jpg") > 0.88


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda pixels: pixels // 9, "too dark"),
        (lambda pixels: cv2.convertScaleAbs(pixels, alpha=2.4), "overexposed"),
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 10), "too blurred"),
        (lambda pixels: cv2.resize(pixels, None, fx=0.18, fy=0.18), "too small"),
        (lambda pixels: np.hstack([pixels, pixels[:, ::-1]]), "group photo"),
        (lambda pixels: pixels[:60], "no face"),
    ],
)
def test_a_face_that_could_let_others_in_is_left_out(finder, original, tmp_path, spoil, why):
    cv2.imwrite(str(tmp_path / "a.png"), spoil(cv2.imread(str(original))))
    found = finder.in_file(tmp_path / "a.png")
    assert (found.faces, why in found.problem) == ([], True), found.problem


@pytest.mark.parametrize("size", [0, 30, 3000])
def test_a_broken_photo_is_a_problem_and_no_crash(finder, original, tmp_path, size):
    (tmp_path / "a.jpg").write_bytes(original.read_bytes()[:size])
    assert "cannot be read" in finder.in_file(tmp_path / "a.jpg").problem


def test_a_photo_over_the_limit_is_refused_by_its_header(finder, tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 12_000, 12_000, 8, 2, 0, 0, 0)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))
    assert "limit of 120 megapixels" in finder.in_file(tmp_path / "a.png").problem


def test_a_face_with_a_short_embedding_is_left_out(models, original):
    finder = Finder(localizer_for("yunet", models), lambda image, face: {"strength": np.array(7)})
    assert "too much covered" in finder.in_file(original).problem
