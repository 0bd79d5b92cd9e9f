"""Whether one picture of a face shows a live person."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.bundle.networks import Network
from edge_runtime.reasons import Reason
from edge_runtime.vision.face import Face
from edge_runtime.vision.quality import SOFT, measure
from edge_runtime.vision.warp import align

# The network was trained on this many times the face's box, and judges by the surroundings.
_SURROUNDINGS = 2.7
_LEAST_SURROUNDINGS = 1.55
# With less of them in the frame, prints score higher: (surroundings, log-odds to take off).
_HANDICAP = ((1.9, 2.4), (1.0, 0.0))
# A print cut close to the face borrows its surroundings, but still fails in this tighter crop.
_TIGHT = 1.5
_TIGHT_ALLOWANCE = 0.5
_LEAST_COLOUR = 2.0
# In the dark or out of focus the network calls live faces fake, so the picture gets the blame.
_LEAST_BRIGHTNESS = 50


@dataclass(frozen=True)
class Sign:
    log_odds: float
    # Dark or blurred, which makes live faces look fake.
    poor: bool = False


class Liveness:
    def __init__(self, network: Network) -> None:
        self._network = network

    def sign(self, image: Array, face: Face) -> Sign | Reason:
        """What this frame shows, or why it cannot show a live face."""
        room = min(image.shape[1] / face.box[2], image.shape[0] / face.box[3], _SURROUNDINGS)
        if room < _LEAST_SURROUNDINGS:
            return Reason.TOO_CLOSE
        quality = measure(align(image, face.landmarks))
        poor = quality.brightness < _LEAST_BRIGHTNESS or quality.sharpness < SOFT
        if quality.colour < _LEAST_COLOUR:
            return Reason.POOR_IMAGE if quality.brightness < _LEAST_BRIGHTNESS else Reason.NO_COLOUR
        log_odds = self.log_odds(image, face, float(room)) - float(np.interp(room, *_HANDICAP))
        if log_odds > 0:
            log_odds = min(log_odds, self.log_odds(image, face, _TIGHT) + _TIGHT_ALLOWANCE)
        return Sign(log_odds, poor)

    def log_odds(self, image: Array, face: Face, room: float = _SURROUNDINGS) -> float:
        size = face.box[2:] * room
        corner = np.clip(face.centre - size / 2, 0, image.shape[1::-1] - size).clip(0)
        (left, top), (right, bottom) = corner.astype(int), np.ceil(corner + size).astype(int)
        crop = cv2.resize(image[top:bottom, left:right], (80, 80))
        logits = self._network(crop=crop.transpose(2, 0, 1)[None].astype(np.float32))[0][0]
        return float(logits[1] - np.logaddexp(logits[0], logits[2]))
