import shutil

import numpy as np
import pytest

from edge_runtime.errors import FacelatchError
from facelatch.cli import main
from training.papers import shipped
from training.papers.labelled import labelled_eyes, posed_photos

HEADER = "file,left_x,left_y,right_x,right_y\n"


@pytest.mark.parametrize("localizer", ["haar", "yunet"])
def test_the_shipped_localization_error_is_this_localizers(data, models, tmp_path, localizer):
    table, output = str(data("bioid") / "eyes.csv"), str(tmp_path / "error.npz")
    options = [f"--localizer={localizer}", f"--models={models}"]
    assert main(["refit", "localization", table, "-o", output, *options]) == 0
    found = shipped.load_localization_error(localizer, output).covariance
    expected = shipped.load_localization_error(localizer).covariance
    assert np.diag(found) == pytest.approx(np.diag(expected), rel=0.25)


def test_pose_models_of_a_small_set_agree_with_the_shipped_ones(data, models, tmp_path):
    (tmp_path / "set").mkdir()
    for person in sorted(data("pointing04").iterdir())[:3]:
        for photo in posed_photos(person):
            if photo.pan % 45 == 0 and photo.tilt % 30 == 0:
                shutil.copy(photo.path, tmp_path / "set")
    for model in ("pose", "pose-classes"):
        options = ["-o", str(tmp_path / f"{model}.npz"), f"--models={models}"]
        assert main(["refit", model, str(tmp_path / "set"), *options]) == 0
    views = shipped.load_pose_model(str(tmp_path / "pose.npz"))
    assert list(views.angles) == [-45, 0, 45]
    estimates = [shipped.load_pose_model().pose(centre, 2) for centre in views.centres]
    assert estimates == pytest.approx(views.angles, abs=10)
    classes = shipped.load_pose_classes(str(tmp_path / "pose-classes.npz"))
    assert np.sum(shipped.load_pose_classes().classify(classes.centres) == range(7)) >= 6
    with pytest.raises(FacelatchError, match="is not a pose model"):
        shipped.load_pose_model(str(tmp_path / "pose-classes.npz"))


def test_a_photo_without_an_angle_is_named_and_the_old_model_stays(tmp_path, capsys):
    (tmp_path / "ada.jpg").touch()
    (tmp_path / "pose.npz").write_bytes(b"old")
    assert main(["refit", "pose", str(tmp_path), "-o", str(tmp_path / "pose.npz")]) == 1
    assert "ada.jpg: its name does not end in a signed angle" in capsys.readouterr().err
    assert (tmp_path / "pose.npz").read_bytes() == b"old"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.png,60,21,20.5,22",
        "\ufeffFile, Right X,Right Y,Left X,Left Y\r\n\r\n a.png ,20.5,22,60,21,\r\n,,,,\r\n",
        "Eyes\n" + HEADER.replace(",", ";") + "a.png;60;21;20.5;22\n",
    ],
)
def test_labelled_eyes_are_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "eyes.csv").write_bytes(text.encode())
    [(path, eyes)] = labelled_eyes(tmp_path / "eyes.csv")
    assert (path, eyes.tolist()) == (tmp_path / "a.png", [[20.5, 22], [60, 21]])


@pytest.mark.parametrize("row", ["a.png,1,2,3", "a.png,1,5,2,3,4", "a.png,1,2,3,nan"])
def test_a_wrong_row_is_named(tmp_path, row):
    (tmp_path / "eyes.csv").write_text(HEADER + row)
    with pytest.raises(FacelatchError, match="line 2 needs a file and four numbers"):
        labelled_eyes(tmp_path / "eyes.csv")
