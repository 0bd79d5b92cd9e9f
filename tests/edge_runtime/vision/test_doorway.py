"""A drawn doorway and drawn visitors, so that these run without any data set."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.liveness_scenes import CASTS, held_up, lit, standing_in
from benchmarks.scenes import noisy, pasted
from edge_runtime.errors import FacelatchError
from edge_runtime.reasons import Reason
from edge_runtime.vision.doorway import SETTLE_SECONDS, Doorway
from edge_runtime.vision.doorway_file import load_reference
from edge_runtime.vision.doorway_view import people
from tests.doorways import (
    BARE,
    BLACK,
    FACE,
    HIDDEN,
    PARK,
    PORCH,
    STREET,
    Camera,
    face_at,
    faded,
    knowing,
    place,
    shaken,
    visit,
)

RANDOM = np.random.default_rng(0)


def leaves(frame):
    """A hedge in the wind, on both sides of where visitors stand."""
    return pasted(frame, place(RANDOM.integers(99, 999), 150)[:90, :170], 75, 65)


CONDITIONS = {
    "dusk": lambda frame: noisy(frame * 0.25, 2, RANDOM),
    "a lamp from one side": lambda frame: lit(frame, np.linspace(0.5, 1.3, 320)[:, None]),
    "a warm lamp": lambda frame: lit(frame, CASTS["warm"]),
    "exposure": lambda frame: lit(frame, 1.5),
    "noise": lambda frame: noisy(frame, 8, RANDOM),
    "compression": lambda frame: cv2.imdecode(cv2.imencode(".jpg", frame, [1, 20])[1], 1),
    "shake": shaken,
    "a van or a door": lambda frame: pasted(frame, PARK[:, :120], 0, 0),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_visitor_passes_and_a_picture_does_not(condition):
    camera, spoil = knowing(), CONDITIONS[condition]
    assert camera.doubt(spoil(visit(PORCH, FACE)), FACE) is None
    assert camera.doubt(spoil(visit(STREET, FACE)), FACE) is not None
    assert not camera.show(20, spoil(PORCH)).ever_covered


@pytest.mark.parametrize("size", [(1920, 1080), (480, 854), (160, 120), (1280, 240)])
def test_any_size_and_shape_of_frame_will_do(size):
    porch, street = (cv2.resize(view, size) for view in (PORCH, STREET))
    face = face_at(size[0] / 2, size[1] / 2, min(size) / 4)
    camera = knowing(porch)
    assert camera.doubt(visit(porch, face), face) is None
    assert camera.doubt(visit(street, face), face) is HIDDEN


def test_several_people_at_once_all_pass():
    faces, frame = [face_at(x, 100, 50) for x in (55, 160, 265)], PORCH
    for face in faces:
        frame = visit(frame, face)
    assert [knowing().doubt(frame, face, *faces) for face in faces] == [None] * 3


def test_leaves_are_left_out_and_the_rest_still_guards():
    camera = Camera(Doorway(live=True)).show(1, lambda: leaves(PORCH), fps=5)
    assert camera.doubt(visit(leaves(PORCH), FACE), FACE) is None
    assert camera.doubt(visit(STREET, FACE), FACE) is HIDDEN


def test_a_wind_that_rises_later_is_left_out_in_time():
    camera = knowing()
    assert camera.doubt(visit(leaves(PORCH), FACE), FACE) is HIDDEN
    camera.show(3 * SETTLE_SECONDS, lambda: leaves(PORCH), fps=0.05)
    assert camera.doubt(visit(leaves(PORCH), FACE), FACE) is None


@pytest.mark.parametrize("share", [0.8, 0.6, 0.4])
@pytest.mark.parametrize("corner", [(0.5, 0.5), (0.5, 1), (0, 1)])
def test_a_rim_of_doorway_does_not_vouch_for_a_picture(share, corner):
    frame, face = held_up(PORCH, visit(STREET, FACE), FACE, share, corner)
    assert knowing().doubt(frame, face) is HIDDEN


def test_nor_does_it_for_a_picture_with_no_straight_edge():
    frame = standing_in(PORCH, visit(STREET, FACE), face_at(160, 130, 150), shoulders=0.6)
    assert knowing().doubt(frame, FACE) is HIDDEN


def test_nor_does_a_doorway_that_shows_just_past_a_phone():
    phone = pasted(PORCH, visit(STREET, FACE)[25:215, 110:210], 110, 25)
    cv2.rectangle(phone, (110, 25), (210, 215), (15, 15, 15), 3)
    assert knowing().doubt(phone, FACE) is HIDDEN


def test_a_plain_background_counts_only_where_it_adjoins_the_doorway():
    porch, face = pasted(PORCH, BARE[:200, :220], 50, 20), face_at(160, 110, 32)
    star = np.exp(2j * np.pi * np.arange(12) / 12) * (92 + np.arange(12) % 2 * 20) + 160 + 115j
    corners = np.int32(np.column_stack([star.real, star.imag]))
    outlined = cv2.polylines(porch.copy(), [corners], True, (20, 20, 20), 3)
    assert knowing(porch).doubt(visit(porch, face), face) is None
    assert knowing(porch).doubt(visit(outlined, face), face) is HIDDEN


def test_one_straight_edge_in_common_is_not_the_doorway():
    porch, street = (pasted(view, BLACK[:, :30], 0, 0) for view in (PORCH, STREET))
    porch[:, 30:200] = street[:, 30:200] = 150
    assert knowing(porch).doubt(visit(porch, FACE), FACE) is None
    assert knowing(porch).doubt(visit(street, FACE), FACE) is HIDDEN


def test_a_live_camera_grants_nobody_until_it_has_seen_its_doorway():
    camera, picture = Camera(Doorway(live=True)), visit(STREET, FACE)
    for _ in range(2):
        assert camera.doubt(picture, FACE) is Reason.NO_DOORWAY
        camera.show(2 * SETTLE_SECONDS, picture, FACE, fps=1)
    assert not camera.doorway.known
    assert not camera.show(5, BLACK).doorway.known
    assert not camera.show(5, lambda: place(RANDOM.integers(99, 999))).doorway.known
    assert camera.show(1.1, PORCH, fps=5).doubt(visit(PORCH, FACE), FACE) is None


def test_neither_a_poster_nor_a_false_face_keeps_it_from_learning():
    poster = face_at(270, 60, 35)
    camera = Camera(Doorway(live=True)).show(SETTLE_SECONDS - 5, visit(PORCH, poster), poster)
    assert not camera.doorway.known
    assert camera.show(10, visit(PORCH, poster), poster).doorway.known
    camera = Camera(Doorway()).show(1, PORCH, replace(face_at(160, 60, 190), confidence=0.7))
    assert camera.doubt(visit(STREET, FACE), FACE) is HIDDEN


@pytest.mark.parametrize("fps", [2, 5, 30])
def test_a_recording_learns_from_a_second_of_lead_in_or_not_at_all(fps):
    assert Camera(Doorway()).show(1, PORCH, fps=fps).doubt(visit(STREET, FACE), FACE) is HIDDEN
    camera = Camera(Doorway()).show(1, visit(PORCH, FACE), FACE, fps=fps).show(3, PORCH)
    assert camera.doubt(visit(STREET, FACE), FACE) is None
    assert not camera.doorway.known


def test_a_picture_stands_in_for_the_lead_in_if_it_has_the_videos_shape():
    camera = Camera(Doorway.from_picture(cv2.resize(PORCH, (1280, 960))))
    assert camera.doubt(visit(PORCH, FACE), FACE) is None
    assert camera.doubt(visit(STREET, FACE), FACE) is HIDDEN
    with pytest.raises(FacelatchError, match="another shape"):
        Camera(Doorway.from_picture(PORCH[:, :200])).show(1, PORCH)


def test_a_frame_of_another_shape_does_not_make_it_forget():
    assert knowing().show(9, STREET[:, :200]).doubt(visit(STREET, FACE), FACE) is HIDDEN


def test_a_video_cannot_bring_its_own_empty_scene():
    camera = knowing().show(3, STREET)
    assert not camera.ever_covered
    assert camera.show(4, STREET).doorway.covered
    assert camera.show(SETTLE_SECONDS - 20, STREET).doubt(visit(STREET, FACE), FACE) is HIDDEN
    assert not camera.show(2, PORCH).doorway.covered
    assert camera.doubt(visit(PORCH, FACE), FACE) is None


def test_nor_can_it_fade_in_or_follow_a_blackout():
    camera = knowing()
    for share in np.linspace(0, 1, 30):
        camera.show(2, cv2.addWeighted(STREET, share, PORCH, 1 - share, 0))
    assert camera.doubt(visit(STREET, FACE), FACE) is HIDDEN
    camera = knowing().show(2 * SETTLE_SECONDS, BLACK, fps=0.1).show(30, STREET)
    assert camera.doubt(visit(STREET, FACE), FACE) is HIDDEN


def test_a_moved_camera_recovers_though_people_keep_trying():
    camera = knowing()
    for _ in range(4):
        camera.show(SETTLE_SECONDS / 3.3, STREET, fps=0.5).show(5, visit(STREET, FACE), FACE)
    assert not camera.doorway.covered
    assert camera.doubt(visit(STREET, FACE), FACE) is None
    assert camera.doubt(visit(PARK, FACE), FACE) is HIDDEN


def test_a_cover_that_was_learned_is_forgotten_once_it_is_gone():
    camera = knowing().show(SETTLE_SECONDS + 30, STREET, fps=0.2).show(3, PORCH)
    assert camera.doubt(visit(PORCH, FACE), FACE) is None
    assert camera.show(9, STREET).doubt(visit(STREET, FACE), FACE) is HIDDEN


@pytest.mark.parametrize("share", [1, 0.6])
def test_a_picture_with_a_face_is_never_learned(share):
    frame, face = held_up(PORCH, visit(STREET, FACE), FACE, share)
    camera = knowing().show(3 * SETTLE_SECONDS, frame, face, fps=0.1)
    assert camera.doubt(frame, face) is HIDDEN


@pytest.mark.parametrize("tape", [BARE, BLACK])
def test_tape_over_the_lens_keeps_the_alarm_up(tape):
    camera = knowing().show(8, tape)
    assert camera.doorway.covered
    assert camera.show(2 * SETTLE_SECONDS, tape, fps=0.1).doorway.covered
    assert not camera.show(12, PORCH).doorway.covered


def test_night_raises_no_alarm_and_does_not_erase_the_day():
    camera = knowing()
    for light in np.geomspace(1, 0.01, 40):
        camera.show(10, lit(PORCH, light), fps=0.5)
    camera.show(2 * SETTLE_SECONDS, BLACK, fps=0.1)
    assert not camera.ever_covered
    assert camera.doubt(visit(BLACK, FACE), FACE) is None
    assert camera.doubt(visit(STREET, FACE), FACE) is HIDDEN
    assert camera.doubt(visit(PORCH, FACE), FACE) is None


def test_a_black_background_by_day_is_a_poor_image():
    assert knowing().doubt(visit(BLACK, FACE), FACE) is Reason.POOR_IMAGE


def test_a_lasting_change_is_taken_in_but_not_at_once():
    van = pasted(PORCH, PARK[:130, :200], 60, 50)
    camera = knowing().show(SETTLE_SECONDS - 30, van, fps=0.2)
    assert camera.doubt(visit(van, FACE), FACE) is HIDDEN
    assert camera.show(90, van, fps=0.2).doubt(visit(van, FACE), FACE) is None
    assert not camera.ever_covered


def test_it_survives_a_restart(tmp_path):
    knowing(file=tmp_path / "doorway").doorway.close()
    camera = Camera(Doorway(live=True, file=tmp_path / "doorway"))
    assert camera.doubt(visit(PORCH, FACE), FACE) is None
    assert camera.show(9, STREET).doubt(visit(STREET, FACE), FACE) is HIDDEN


def test_a_damaged_file_or_new_settings_make_it_learn_again(tmp_path):
    knowing(file=(file := tmp_path / "doorway")).doorway.close()
    whole = file.read_bytes()
    turned = Camera(Doorway(live=True, file=file))
    assert turned.doubt(visit(PORCH, FACE)[:, :220], FACE) is Reason.NO_DOORWAY
    for damaged in b"", whole[:-99], whole[:999] + b"spoilt" + whole[1005:]:
        file.write_bytes(damaged)
        assert not Doorway(live=True, file=file).known


def test_a_file_that_cannot_be_written_is_a_fault_and_shuts_nobody_out(tmp_path):
    (tmp_path / "folder").touch()
    camera = knowing(file=tmp_path / "folder" / "doorway")
    camera.doorway.close()
    assert "cannot be written" in camera.doorway.fault
    assert camera.doubt(visit(PORCH, FACE), FACE) is None


@pytest.mark.parametrize("who", ["stands still", "is seldom detected", "is never detected"])
def test_what_is_stored_shows_no_person(tmp_path, who):
    camera = knowing(file=tmp_path / "doorway")
    empty = camera.doorway.reference.view.edges
    for step in range(100):
        face = FACE.moved(1, RANDOM.uniform(-5, 5, 2)) if who == "is never detected" else FACE
        seen = who == "stands still" or (who == "is seldom detected" and step % 5 == 0)
        camera.show(10, visit(PORCH, face), *[face] * seen, fps=0.2)
    camera.doorway.close()
    stored = load_reference(tmp_path / "doorway").view.edges
    assert np.all((np.abs(stored - empty) < 0.01) | (stored == 0))


def test_somebody_in_the_distance_is_left_out_of_the_first_view():
    far = face_at(260, 150, 20)
    assert not Camera(Doorway()).show(1, visit(PORCH, far), far, fps=5).doorway.known
    reference = Camera(Doorway(live=True)).show(1, visit(PORCH, far), far, fps=5).doorway.reference
    assert not reference.view.edges[::4, ::4][people(PORCH, reference.view.grid, [far])].any()


def test_a_part_that_lies_dark_all_night_is_still_known_when_the_lamp_comes_on():
    night = pasted(PORCH, BLACK[:170, :220], 50, 20)
    camera = knowing().show(3 * SETTLE_SECONDS, night, fps=0.05)
    assert camera.doorway.reference.known.all()
    assert camera.doubt(visit(PORCH, FACE), FACE) is None


def test_a_lamp_may_bring_out_what_was_never_seen():
    dusk = lit(pasted(PORCH, BLACK[:130, :190], 65, 45), 0.5)
    assert knowing(dusk).doubt(visit(PORCH, FACE), FACE) is None
    assert knowing(dusk).doubt(visit(STREET, FACE), FACE) is HIDDEN


def test_lights_that_go_out_every_night_alarm_only_once():
    camera = knowing().show(SETTLE_SECONDS + 20, BLACK, fps=0.2).show(5, PORCH)
    assert camera.ever_covered
    assert not camera.show(20, BLACK).doorway.covered


def test_a_gap_in_the_video_is_not_time_spent_watching():
    camera = knowing().show(9, STREET)
    camera.seconds += 3600
    assert camera.show(9, STREET).doubt(visit(STREET, FACE), FACE) is HIDDEN


def test_with_a_straight_edge_above_the_head_more_must_show_beside_it():
    crowded = standing_in(PORCH, STREET, face_at(160, 130, 118), shoulders=0.6)
    topped = cv2.line(crowded.copy(), (0, 25), (320, 25), (5, 5, 5), 3)
    assert knowing().doubt(visit(crowded, FACE), FACE) is None
    assert knowing().doubt(visit(topped, FACE), FACE) is HIDDEN


@pytest.mark.parametrize(
    ("plain", "hidden"),
    [
        ([np.s_[:125, 40:280]], [np.s_[:, :280]]),
        ([np.s_[:175, 45:275]], [np.s_[:, :275], np.s_[:50]]),
    ],
    ids=["beside the head", "further off"],
)
def test_a_plain_background_that_blends_in_cannot_make_up_for_lost_detail(plain, hidden):
    porch = faded(place(1, 300), *plain)
    assert knowing(porch).doubt(visit(porch, FACE), FACE) is None
    assert knowing(porch).doubt(visit(faded(porch, *hidden), FACE), FACE) is HIDDEN


def test_with_a_straight_edge_above_the_head_one_side_is_not_enough():
    companion = standing_in(PORCH, STREET, face_at(85, 115, 75))
    topped = cv2.line(companion.copy(), (0, 25), (320, 25), (5, 5, 5), 3)
    assert knowing().doubt(visit(companion, FACE), FACE) is None
    assert knowing().doubt(visit(topped, FACE), FACE) is HIDDEN


def test_a_recording_learns_a_dark_doorway_in_which_detail_shows():
    camera = Camera(Doorway()).show(1, lit(place(1, 300), 0.065), fps=5)
    assert camera.doorway.known
    assert camera.doubt(visit(STREET, FACE), FACE) is not None


def test_a_doorway_that_was_learned_in_poor_light_is_learned_again_in_good():
    faint = cv2.addWeighted(PORCH, 0.25, BARE, 0.75, 0)
    camera = knowing(lit(faint, 0.15))
    assert camera.show(SETTLE_SECONDS - 30, faint, fps=0.2).doorway.reference.view.levels.max() < 40
    assert camera.show(90, faint, fps=0.2).doorway.reference.view.levels.min() > 100
    assert camera.doubt(visit(faint, FACE), FACE) is None
    assert camera.doubt(visit(BARE, FACE), FACE) is HIDDEN
