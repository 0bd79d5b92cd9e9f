"""Visits to the bare wall that the stand-in camera shows when nobody is there."""

import cv2
import numpy as np

from benchmarks.liveness_scenes import shots, standing_in
from benchmarks.scenes import frames_of
from edge_runtime.vision.doorway import Doorway
from edge_runtime.vision.doorway_file import DOORWAY_FILE

WALL = np.full((480, 640, 3), 110, np.uint8)


def before_the_wall(localizer, source, folder):
    """Fill `folder` with frames in which the visitor of `source` stands before the wall."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, (frame, faces) in enumerate(shots(localizer, frames_of(source))):
        cv2.imwrite(str(folder / f"{index:03}.jpg"), standing_in(WALL, frame, faces[0]))
    return folder


def remember(state_dir, view=WALL):
    """Leave the state of a door that has already seen its empty doorway."""
    doorway = Doorway(live=True, file=state_dir / DOORWAY_FILE)
    for seconds in (0, 1):
        doorway.observe(view, [], seconds, near=60)
    doorway.close()
