"""A bare wall, told from a picture's plain background by its marks, shading and grain."""

import cv2
import numpy as np
import pytest

from benchmarks.liveness_scenes import CASTS, held_up, lit
from benchmarks.scenes import noisy, pasted
from edge_runtime.vision.doorway import SETTLE_SECONDS
from tests.doorways import (
    BARE,
    BLACK,
    FACE,
    HIDDEN,
    PORCH,
    STREET,
    face_at,
    faded,
    knowing,
    place,
    shaken,
    visit,
)

RANDOM = np.random.default_rng(0)


def test_a_bare_wall_must_stay_bare_and_keep_its_colour():
    camera = knowing(BARE)
    for wall in BARE, lit(BARE, 0.5), lit(BARE, CASTS["warm"]):
        assert camera.doubt(visit(wall, FACE), FACE) is None
    for wall in STREET, lit(BARE, (1.4, 1, 0.3)), lit(BARE, (0.6, 1.2, 0.6)), BLACK + 15, BLACK:
        assert camera.doubt(visit(wall, FACE), FACE) is not None
    assert camera.doubt(*held_up(BARE, visit(lit(BARE, 0.8), FACE), FACE, 0.85, (0.5, 0.5)))


def test_a_bare_wall_that_was_replaced_is_not_believed_again():
    camera = knowing(BARE).show(SETTLE_SECONDS + 30, PORCH, fps=0.2)
    assert camera.doubt(visit(PORCH, FACE), FACE) is None
    assert camera.show(9, BARE).doubt(visit(BARE, FACE), FACE) is HIDDEN


def test_a_plain_halo_around_the_head_is_not_the_bare_wall():
    halo = cv2.circle(np.zeros(BARE.shape[:2], np.uint8), (160, 110), 95, 1, cv2.FILLED)
    picture = np.where(halo[..., None], BARE, STREET)
    assert knowing(BARE).doubt(visit(picture, FACE), FACE) is HIDDEN


def test_a_plain_picture_does_not_pass_for_a_wall_whose_few_marks_it_hides():
    wall = pasted(BARE, PORCH[:24, :24], 20, 30)
    assert knowing(wall).doubt(visit(wall, FACE), FACE) is None
    assert knowing(wall).doubt(shaken(visit(wall, FACE)), FACE) is None
    assert knowing(wall).doubt(visit(BARE, FACE), FACE) is HIDDEN


def test_a_wall_without_marks_must_show_nearly_whole():
    for width, doubt in (8, None), (70, HIDDEN):
        shown = pasted(BARE, place(2, 400)[:, :width], 0, 0)
        assert knowing(BARE).doubt(visit(shown, FACE), FACE) is doubt


def test_a_picture_cannot_tint_only_its_own_part_of_a_wall_without_marks():
    tinted = lit(BARE, (1.1, 1, 0.92))
    assert knowing(BARE).doubt(visit(tinted, FACE), FACE) is None
    assert knowing(BARE).doubt(*held_up(BARE, visit(tinted, FACE), FACE, 0.7)) is HIDDEN


def shaded(view, strength, at=0.5):
    """Brightest at that share of the width, and darker by `strength` half a width from there."""
    return lit(view, 1 - strength * (2 * (np.linspace(0, 1, 320) - at))[:, None] ** 2)


def plastered(seed):
    """A wall whose grain is too faint to count as detail."""
    grain = cv2.resize(np.random.default_rng(seed).normal(0, 1.5, (90, 120)), (320, 240))
    return (BARE + grain[..., None]).astype(np.uint8)


@pytest.mark.parametrize("light", [1, 0.5, CASTS["warm"]])
def test_a_studios_backdrop_is_not_shaded_like_the_bare_wall(light):
    wall, backdrop = shaded(BARE, 0.04, at=0.2), shaded(BARE, 0.2)
    assert knowing(wall).doubt(lit(visit(wall, FACE), light), FACE) is None
    assert knowing(wall).doubt(lit(visit(backdrop, FACE), light), FACE) is HIDDEN


def test_a_backdrop_of_another_tint_must_be_shaded_all_the_more_alike():
    backdrop = visit(shaded(BARE, 0.04), FACE)
    assert knowing(BARE).doubt(backdrop, FACE) is None
    assert knowing(BARE).doubt(lit(backdrop, (0.9, 1, 1)), FACE) is HIDDEN


def test_a_bare_wall_is_known_by_its_grain_under_a_new_lamp():
    camera = knowing(plastered(1))
    assert not camera.doorway.reference.detail.any()
    for seed, doubt in (1, None), (2, HIDDEN):
        lamplit = noisy(shaded(visit(plastered(seed), FACE), 0.15, at=0), 3, RANDOM)
        assert camera.doubt(lamplit, FACE) is doubt


@pytest.mark.parametrize("posters", [[], [face_at(30, 40, 14)]], ids=["bare", "with a poster"])
def test_daylight_may_drift_over_a_wall_without_grain(posters):
    camera = knowing(BARE)
    for strength in np.linspace(0, 0.3, 120):
        evening = shaded(BARE, strength)
        assert camera.doubt(visit(evening, FACE), FACE, *posters) is None
        camera.show(30, evening, *posters, fps=0.1)
    assert camera.doubt(visit(BARE, FACE), FACE) is HIDDEN


def test_a_sudden_shading_of_a_wall_without_grain_is_learned_but_not_at_once():
    camera, backdrop = knowing(BARE), shaded(BARE, 0.3)
    camera.show(SETTLE_SECONDS - 60, backdrop, fps=0.2)
    assert camera.doubt(visit(backdrop, FACE), FACE) is HIDDEN
    camera.show(SETTLE_SECONDS + 30, backdrop, fps=0.2)
    assert camera.doubt(visit(backdrop, FACE), FACE) is None
    assert not camera.ever_covered


def test_a_line_that_the_camera_draws_around_the_frame_is_no_grain():
    def framed(view):
        return pasted(lit(view, 0.98), view[2:-2, 2:-2], 2, 2)

    backdrop = shaded(BARE, 0.12, at=1)
    assert knowing(framed(BARE)).doubt(framed(visit(backdrop, FACE)), FACE) is HIDDEN


@pytest.mark.parametrize("paler", [1.08, (1.06, 1, 0.96)])
def test_a_pale_picture_shows_its_edge_on_a_pale_wall(paler):
    wall = pasted(BARE, PORCH[:20, :60], 10, 4)
    assert knowing(wall).doubt(visit(wall, FACE), FACE) is None
    assert knowing(wall).doubt(visit(pasted(wall, lit(BARE, paler), 0, 36), FACE), FACE) is HIDDEN


def test_a_door_post_alone_does_not_vouch_for_a_picture_that_has_one_too():
    def with_post(view):
        return pasted(view, np.full((240, 14, 3), 40, np.uint8), 25, 0)

    camera = knowing(with_post(BARE))
    assert camera.doubt(visit(with_post(BARE), FACE), FACE) is None
    assert camera.doubt(visit(with_post(lit(BARE, (0.3, 1, 1.4))), FACE), FACE) is HIDDEN


@pytest.mark.parametrize("view", [faded(PORCH, np.s_[20:200, 50:270]), BARE], ids=["porch", "wall"])
def test_a_dim_lamp_that_burns_all_night_shuts_nobody_out_then_or_at_dawn(view):
    def lamplit(frame):
        return shaded(lit(frame, 0.3), 0.06, at=0)

    camera = knowing(view).show(3 * SETTLE_SECONDS, lamplit(view), fps=0.1)
    assert camera.doubt(lamplit(visit(view, FACE)), FACE) is None
    for day in np.linspace(0, 1, 180):
        camera.show(10, cv2.addWeighted(view, day, lamplit(view), 1 - day, 0), fps=0.1)
        if day > 0.5 and round(day * 179) % 20 == 0:
            dawn = cv2.addWeighted(visit(view, FACE), day, lamplit(visit(view, FACE)), 1 - day, 0)
            assert camera.doubt(dawn, FACE) is None
