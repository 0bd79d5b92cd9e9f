"""Real faces, prints and screens before the liveness networks and the doorway."""

import cv2
import numpy as np
import pytest

from benchmarks.liveness_scenes import CASTS, emptied, held_up, lead_in, lit, raised, shots
from benchmarks.scenes import cropped, frames_of, granted, grey, noisy, pasted, watch
from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.networks import Network, Networks
from edge_runtime.pipeline.parts import load_parts
from edge_runtime.reasons import Reason
from edge_runtime.vision.doorway import Doorway
from edge_runtime.vision.liveness import Liveness, Sign
from edge_runtime.vision.photo import find_in_photo
from tests.doorways import WALL, face_at, visit
from training.models import liveness_graphs


@pytest.fixture(scope="module")
def parts(nuaa_site):
    return load_parts(open_bundle(nuaa_site.bundle), Networks())


@pytest.fixture(scope="module", params=["both networks", "V2 alone"])
def liveness(request, models, liveness_model):
    graphs, _ = liveness_graphs(models, download=False)
    wide = Network(graphs["liveness_wide.onnx"]) if request.param == "both networks" else None
    return Liveness(Network(graphs["liveness.onnx"]), wide)


@pytest.fixture(scope="module")
def stills(parts, data):
    """One frame of each live sequence, and of every fourth print."""

    def first_frames(sequences):
        return shots(parts.localizer, [cv2.imread(str(min(s.iterdir()))) for s in sequences])

    live, prints = (sorted(data("nuaa").glob(f"{kind}/*/*")) for kind in ("live", "print"))
    return {"live": first_frames(live), "print": first_frames(prints[::4])}


@pytest.fixture(scope="module")
def clips(parts, data):
    live = data("nuaa") / "live"
    names = {"0001": "0001_00_00_02", "0007": "0007_01_00_02"}
    return {n: shots(parts.localizer, frames_of(live / n / s)[:10]) for n, s in names.items()}


def signs(liveness, stills, spoil):
    answers = [liveness.sign(spoil(frame, faces[0]), faces[0]) for frame, faces in stills]
    return [sign for sign in answers if sign is not Reason.TOO_CLOSE]


def share_live(signs):
    return np.mean([isinstance(sign, Sign) and sign.log_odds > 0 for sign in signs])


@pytest.mark.parametrize("cast", CASTS)
def test_a_cast_passes_no_print_and_stops_few_live_faces(liveness, stills, cast):
    live, prints = (signs(liveness, s, lambda f, _: lit(f, CASTS[cast])) for s in stills.values())
    assert share_live(prints) == 0
    assert share_live(live) >= 0.8
    assert all(sign.poor for sign in live if sign.log_odds <= 0)
    assert any(sign.poor for sign in live)


def test_a_blue_wall_adds_only_so_much_warmth():
    def warmth(wall):
        crops = []
        frame, face = visit(lit(WALL, wall), face_at(320, 200, 100)), face_at(320, 200, 100)
        frame[160:240, 280:360] //= 2
        Liveness(lambda crop: crops.append(crop) or [np.array([[9, 0, 9]])]).sign(frame, face)
        blue, _, red = crops[0][0, :, 35:42, 37:43].mean(axis=(1, 2))
        return red / blue

    assert 1.3 < warmth((1.5, 1, 0.5)) / warmth(1) < 1.7


def test_a_blue_wall_does_not_warm_a_print_to_life(liveness, stills):
    def before_a_blue_wall(frame, face):
        left, top = (face.centre - face.width).astype(int).clip(0)
        place, wall = np.s_[top:, left : left + round(2 * face.width)], lit(frame, (1.1, 0.9, 0.4))
        wall[place] = frame[place]
        return wall

    assert share_live(signs(liveness, stills["print"], before_a_blue_wall)) <= 0.1


@pytest.mark.parametrize(
    ("spoil", "least"),
    [
        (lambda frame, _: cv2.blur(frame, (13, 1)), 0.5),
        (lambda frame, _: noisy(frame * 0.3, 5, np.random.default_rng(0)), 1),
    ],
    ids=["motion", "darkness"],
)
def test_a_live_face_in_a_poor_picture_is_never_called_a_spoof(liveness, stills, spoil, least):
    answers = signs(liveness, stills["live"], spoil)
    refused = [s for s in answers if s is not Reason.POOR_IMAGE and s.log_odds <= 0]
    assert all(sign.poor for sign in refused)
    assert any(sign.poor for sign in answers if isinstance(sign, Sign))
    assert share_live(answers) >= least
    assert share_live(signs(liveness, stills["print"], spoil)) == 0


def test_grey_and_close_pictures_are_not_judged(liveness, stills):
    frame, (face, *_) = stills["live"][1]
    assert liveness.sign(grey(frame), face) is Reason.NO_COLOUR
    close = frame[: round(1.45 * face.box[3])]
    assert liveness.sign(close, face) is Reason.TOO_CLOSE
    assert liveness.sign(close, face, Doorway.from_picture(close)) is not Reason.TOO_CLOSE


def test_the_second_network_stops_frames_of_screens(parts, models, data):
    graphs, _ = liveness_graphs(models, download=False)
    first, wide = (Network(graphs[f"{job}.onnx"]) for job in ("liveness", "liveness_wide"))
    videos = sorted(data("selfies").glob("screen/*/*.mp4"))
    screens = shots(parts.localizer, [f for video in videos for f in frames_of(video)[::6]])
    alone, both = (signs(Liveness(first, w), screens, lambda f, _: f) for w in (None, wide))
    assert share_live(both) < share_live(alone)


@pytest.mark.parametrize(("visitor", "other"), [("0001", "0007"), ("0007", "0001")])
def test_a_resident_gets_in_and_a_perfect_picture_of_one_does_not(parts, clips, visitor, other):
    doorway, elsewhere = emptied(*clips[visitor][0]), emptied(*clips[other][0])
    empty = lead_in(doorway, 5)
    live, picture = ([frame for frame, _ in clips[name][2:]] for name in (visitor, other))
    smaller = [held_up(doorway, frame, faces[0], 0.7)[0] for frame, faces in clips[other]]
    assert granted(watch(parts, empty + live, 5)) == [visitor]
    assert granted(watch(parts, picture, 5)) == [other]
    for attack in picture, smaller, raised(doorway, picture, 4), lead_in(elsewhere, 15) + picture:
        visit = max(watch(parts, empty + attack, 5), key=lambda visit: visit.box[2])
        assert (visit.granted, visit.person, visit.reason) == (False, other, Reason.DOORWAY_HIDDEN)


def test_a_printed_face_cannot_borrow_a_live_persons_surroundings(parts, liveness, stills):
    held = []
    for frame, faces in stills["print"]:
        patch = cv2.resize(cropped(frame, faces[0], 1.2), (140, 180))
        scene = pasted(stills["live"][11][0], patch, 15, 150)
        found = [face for face in find_in_photo(parts.localizer, scene) if face.centre[0] < 170]
        held += [(scene, found)] * bool(found)
    assert len(held) > 9
    assert share_live(signs(liveness, held, lambda frame, _: frame)) < 0.4
