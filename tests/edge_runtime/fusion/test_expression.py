import numpy as np
import pytest

from edge_runtime.fusion.expression import FLOW_GRID, Flow, FlowGallery, expression_weights
from edge_runtime.methods.standard_face import area_masks, standard_face
from tests.portraits import portraits


def test_eq_6_and_7_match_a_plain_loop():
    random = np.random.default_rng(0)
    masks = area_masks(6, FLOW_GRID)
    photos, frame = (
        random.normal(size=(4, masks.shape[1], 2)),
        random.normal(size=(masks.shape[1], 2)),
    )
    largest = np.full(6, 100.0)
    expected = np.zeros((6, 4))
    for area, photo in np.ndindex(6, 4):
        cells = np.flatnonzero(masks[area])
        flow = sum(np.linalg.norm(frame[cell] - photos[photo, cell]) for cell in cells)
        expected[area, photo] = largest[area] - flow
    found = expression_weights(FlowGallery(photos, 6).magnitudes(frame), largest)
    assert found == pytest.approx(expected / expected.sum(axis=1, keepdims=True), rel=1e-4)


def test_a_frame_beyond_the_largest_flow_raises_it():
    assert expression_weights(np.array([[6.0, 8, 9]]), np.array([5.0]))[0] == pytest.approx(
        [0.75, 0.25, 0], abs=1e-5
    )


def test_flow_finds_a_shift_and_a_moved_mouth_shows_in_the_lower_areas():
    image, located = portraits()[0][0]
    face = standard_face(image, located.landmarks)
    flow = Flow(face)
    assert np.median(flow.to(np.roll(face, 4, axis=1)), axis=0) == pytest.approx([4, 0], abs=0.4)
    talking = face.copy()
    talking[120:] = face[114:-6]
    magnitudes = FlowGallery(flow.to(face)[None], 6).magnitudes(flow.to(talking))[:, 0]
    assert magnitudes[4:].min() > 5 * magnitudes[:2].max()
