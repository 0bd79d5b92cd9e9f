import json

import cv2

from edge_runtime.camera.recordings import read_frames
from edge_runtime.cli import main

VGA = 640, 480


def test_a_recorded_visit_is_bounded_private_and_good_enough_to_admit(door, visits, capsys):
    door.show(visits["0004"])
    result = door.run("record", door.folder / "clips", "--visits", "1", "--seconds", "3")
    assert result.returncode == 0, result.stderr
    (clip,) = (door.folder / "clips").iterdir()
    assert 2 <= sum(1 for _ in read_frames(clip)) <= 31
    assert clip.stat().st_mode & 0o077 == 0
    assert door.history() == []
    assert main(["replay", str(door.folder / "door.bundle"), str(clip)]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[0])["person"] == "0004"


def test_an_empty_doorway_saves_nothing(door):
    result = door.run("record", door.folder / "clips", "--minutes", "0.01")
    assert (result.returncode, "nobody came" in result.stderr) == (1, True)
    assert list((door.folder / "clips").iterdir()) == []


def test_a_slow_cameras_clip_plays_at_its_own_rate(door, visits):
    frames = sorted(visits["0004"].iterdir())[:6]
    video = cv2.VideoWriter(str(door.folder / "slow.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 3, VGA)
    for frame in frames:
        video.write(cv2.imread(str(frame)))
    video.release()
    door.configure(camera={"source": "slow.avi", "fps": 30})
    assert door.run("record", door.folder / "clips", "--visits", "1").returncode == 0
    (clip,) = (door.folder / "clips").iterdir()
    assert [seconds for seconds, _ in read_frames(clip)][1] > 0.15
