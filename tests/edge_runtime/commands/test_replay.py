import subprocess

import cv2
import pytest

from benchmarks.scenes import frames_of
from tests.command_line import call, command, refusal, replay
from training.stages import Choices
from training.train import train


@pytest.fixture(scope="module")
def visit(data):
    return data("nuaa") / "live" / "0004" / "0004_01_06_03"


def test_a_visit_is_one_object_and_repeats_exactly(nuaa_site, visit):
    first = replay(nuaa_site.bundle, visit, "--fps", 5)
    expected = {"type": "visit", "source": str(visit), "decision": "granted", "person": "0004"}
    assert first[0].items() >= (expected | {"reason": "recognized", "nearest": "0004"}).items()
    assert replay(nuaa_site.bundle, visit, visit, "--fps", 5, "--threads", 2) == first * 2


def test_a_photo_is_named_and_never_granted(nuaa_site, visit):
    seen = replay(nuaa_site.bundle, min(visit.iterdir()), "--no-liveness")[0]
    assert (seen["decision"], seen["person"], seen["reason"]) == ("denied", "0004", "still_photo")


def test_people_enrolled_from_clips_are_told_from_the_others(
    data, models, liveness_model, tmp_path
):
    clips = sorted(data("video").glob("*.mpg"))
    for clip in clips[:2]:
        (tmp_path / "people" / clip.stem).mkdir(parents=True)
        ending = tmp_path / "people" / clip.stem / "ending.avi"
        writer = cv2.VideoWriter(str(ending), cv2.VideoWriter.fourcc(*"MJPG"), 25, (360, 288))
        for frame in frames_of(clip)[45:]:
            writer.write(frame)
        writer.release()
    train(tmp_path / "people", tmp_path / "bundle", Choices(models=models), key=tmp_path / "key")
    visits = replay(tmp_path / "bundle", *clips)
    assert [visit["person"] for visit in visits] == [clips[0].stem, clips[1].stem, None, None]
    assert [visit["decision"] for visit in visits] == ["granted"] * 2 + ["denied"] * 2


def test_a_bad_source_is_reported_and_the_others_still_play(nuaa_site, visit, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    result = call("facelatch-edge", "replay", nuaa_site.bundle, tmp_path / "broken.mp4", visit)
    assert "broken.mp4: no frame can be read" in refusal(result)
    assert '"granted"' in result.stdout


@pytest.mark.parametrize(("size", "cause"), [(None, "No such"), (0, "empty"), (9999, "cut short")])
def test_a_bad_bundle_gets_one_line(nuaa_site, visit, tmp_path, size, cause):
    if size is not None:
        (tmp_path / "bundle").write_bytes(nuaa_site.bundle.read_bytes()[:size])
    result = call("facelatch-edge", "replay", tmp_path / "bundle", visit)
    assert cause in refusal(result)
    assert result.stderr.count("\n") == 1


def test_a_closed_pipe_ends_it_quietly(nuaa_site, visit):
    words = command("facelatch-edge", "replay", nuaa_site.bundle, visit)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
