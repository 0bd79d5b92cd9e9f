"""The OpenCV pipelines that we measure against. It runs in OpenCV 5's own environment.

    python peers.py WORK visits|embedding|start|training

WORK holds the two networks and the frames. It prints CPU seconds as JSON.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_MATCH_ABOVE = 0.363
_TUNED_EMBEDDINGS, _TUNED_ONCE_NAMED = 12, 6
_FRAMES_TO_GRANT = 2


class Peer:
    def __init__(self, work: Path) -> None:
        self._detector = cv2.FaceDetectorYN.create(str(work / "yunet.onnx"), "", (640, 480))
        self._recognizer = cv2.FaceRecognizerSF.create(str(work / "sface.onnx"), "")
        self._gallery = np.load(work / "gallery.npy")

    def faces(self, frame: Array, scale: float = 1) -> Iterator[Array]:
        small = frame if scale == 1 else cv2.resize(frame, None, fx=scale, fy=scale)
        if tuple(self._detector.getInputSize()) != small.shape[1::-1]:
            self._detector.setInputSize(small.shape[1::-1])
        found = self._detector.detect(small)[1]
        # Only the surest face, though ours follows bystanders too.
        yield from [] if found is None else found[:1] / scale

    def embed(self, aligned: Array) -> Array:
        return self._recognizer.feature(aligned).ravel()

    def is_known(self, frame: Array, face: Array) -> bool:
        embedding = self.embed(self._recognizer.alignCrop(frame, face))
        return bool((self._gallery @ embedding).max() > _MATCH_ABOVE * np.linalg.norm(embedding))

    def plain(self, frames: Array) -> None:
        for frame in frames:
            for face in self.faces(frame):
                self.is_known(frame, face)

    def tuned(self, frames: Array, resident: bool) -> None:
        embedded = 0
        for frame in frames:
            for face in self.faces(frame, 0.5):
                if embedded < (_TUNED_ONCE_NAMED if resident else _TUNED_EMBEDDINGS):
                    self.is_known(frame, face)
                    embedded += 1

    def stopping(self, frames: Array, resident: bool) -> None:
        """The tuned pipeline, which does no more work once it has decided."""
        self.tuned(frames[: _FRAMES_TO_GRANT if resident else _TUNED_EMBEDDINGS], resident)

    def enrol(self, photos: list[Path]) -> None:
        for path in photos:
            photo = cv2.imread(str(path))
            assert photo is not None
            for face in self.faces(photo, 640 / max(photo.shape)):
                self.is_known(photo, face)


def least_cpu(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a few runs, which leaves out warming up and other programs."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def main(work: Path, job: str) -> dict[str, float]:
    cv2.setNumThreads(1)
    peer = Peer(work)
    if job == "start":
        peer.plain(np.array([cv2.imread(str(work / "first" / "0.png"))]))
        return {}
    if job == "training":
        peer.enrol(sorted((work / "large").glob("*/*")))
        return {}
    if job == "embedding":
        face = np.zeros((112, 112, 3), np.uint8)
        return {"embedding": least_cpu(lambda: peer.embed(face), 50)}
    seconds = {}
    for path in sorted((work / "visits").iterdir()):
        frames = np.load(path)
        # The peer is credited with naming every resident, which is its cheapest case.
        resident = path.stem.startswith("resident")
        seconds[f"{path.stem} plain"] = least_cpu(partial(peer.plain, frames))
        seconds[f"{path.stem} tuned"] = least_cpu(partial(peer.tuned, frames, resident))
        seconds[f"{path.stem} stopping"] = least_cpu(partial(peer.stopping, frames, resident))
    return seconds


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]), sys.argv[2])))
