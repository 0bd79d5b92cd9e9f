"""Frames for benchmarks and tests, made from the data sets."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from edge_runtime.arrays import Array
from edge_runtime.camera.recordings import read_frames
from edge_runtime.decision.visit import Visit
from edge_runtime.pipeline.parts import Parts
from edge_runtime.pipeline.recognizer import Options, Recognizer
from edge_runtime.vision.doorway import Doorway
from edge_runtime.vision.face import Face


def frames_of(source: Path) -> list[Array]:
    return [frame for _, frame in read_frames(source)]


def swaying(photo: Array, count: int, seed: int = 0) -> list[Array]:
    """A visit made from one still, which shifts, turns and grows a little in each frame."""
    random, (height, width) = np.random.default_rng(seed), photo.shape[:2]
    frames = []
    for _ in range(count):
        roll, scale = random.uniform(-3, 3), random.uniform(0.97, 1.03)
        transform: Array = cv2.getRotationMatrix2D((width / 2, height / 2), roll, scale)
        transform[:, 2] += random.uniform(-3, 3, 2)
        frames.append(
            cv2.warpAffine(photo, transform, (width, height), borderMode=cv2.BORDER_REPLICATE)
        )
    return frames


def noisy(frame: Array, deviation: float, random: np.random.Generator) -> Array:
    noise = random.standard_normal(frame.shape, np.float32) * deviation
    pixels: Array = np.clip(frame + noise, 0, 255).astype(np.uint8)
    return pixels


def grey(frame: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def cropped(frame: Array, face: Face, times: float) -> Array:
    """The part of the frame that is `times` the face's box."""
    left, top = (face.centre - face.box[2:] * times / 2).astype(int).clip(0)
    right, bottom = (face.centre + face.box[2:] * times / 2).astype(int)
    return frame[top:bottom, left:right].copy()


def pasted(frame: Array, patch: Array, left: int, top: int) -> Array:
    result = frame.copy()
    place = result[top : top + patch.shape[0], left : left + patch.shape[1]]
    place[:] = patch[: place.shape[0], : place.shape[1]]
    return result


def watch(
    parts: Parts,
    frames: Iterable[Array],
    fps: float = 15,
    liveness: bool = True,
    doorway: Doorway | None = None,
) -> list[Visit]:
    """Every visit in one scene, at a door that all residents may use."""
    recognizer = Recognizer(parts, Options(liveness), lambda name: None, doorway=doorway)
    visits = [v for index, frame in enumerate(frames) for v in recognizer.feed(frame, index / fps)]
    return visits + recognizer.finish()


def granted(visits: Sequence[Visit]) -> list[str | None]:
    return [visit.person for visit in visits if visit.granted]
