"""Bundles that version 0.1 wrote. They are never written again, and must always open.

Their people are drawings, and a random projection stands in for SFace.
"""

from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import pytest

from edge_runtime.bundle.archive import open_bundle
from edge_runtime.bundle.keys import load_public_key
from edge_runtime.bundle.networks import Networks
from edge_runtime.decision.access import Access
from edge_runtime.pipeline.parts import load_parts, self_test
from edge_runtime.reasons import Reason
from edge_runtime.vision.face import Face
from edge_runtime.vision.warp import STANDARD_LANDMARKS

FOLDER = Path(__file__).with_name("format-1")


@pytest.fixture(params=["sface", "pca"])
def bundle(request):
    return open_bundle(FOLDER / f"{request.param}.bundle", load_public_key(FOLDER / "key.pub"))


def test_it_still_recognizes(bundle):
    parts = load_parts(bundle, Networks())
    self_test(parts)
    drawing = cv2.imread(str(FOLDER / "drawing.png"))
    face = Face(np.array([20, 10, 72, 96], np.float32), STANDARD_LANDMARKS, 1)
    reading, ranking = parts.method.read(drawing, face), parts.new_ranking()
    ranking.add(parts.new_ranking.frame_posterior(drawing, face, reading))
    assert parts.names[ranking.posterior.argmax()] == "Zoë"
    assert parts.thresholds.decades(reading.match)[0] > 0


def test_its_roster_and_rules_still_hold(bundle):
    access = Access(bundle.recipe.people, bundle.recipe.rules, "front")
    times = [(2027, 1, 4, 9), (2027, 1, 4, 20), (2031, 1, 6, 9)]
    refusals = [access.refusal("Zoë", datetime(*time, tzinfo=UTC)) for time in times]
    assert refusals == [None, Reason.OUTSIDE_HOURS, Reason.EXPIRED]
