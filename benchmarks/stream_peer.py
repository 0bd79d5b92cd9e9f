"""The tuned OpenCV pipeline on a live stream. It runs in OpenCV 5's own environment.

    python -m benchmarks.stream_peer WORK ADDRESS SCALE

It converts 15 frames a second, searches them at SCALE, and embeds a visitor's face six times.
With a SCALE of 0 it only decodes, which is the least that any reader of every frame can do.
"""

import os
import sys
import time
from pathlib import Path

import cv2

from benchmarks.peers import Peer

_FPS = 15
_EMBEDDINGS = 6


def main(work: Path, address: str, scale: float) -> None:
    cv2.setNumThreads(1)
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp"
    peer = Peer(work)
    capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    due, embedded = time.monotonic(), 0
    while capture.grab():
        if not scale or (now := time.monotonic()) < due:
            continue
        due, frame = max(due + 1 / _FPS, now), capture.retrieve()[1]
        face = next(peer.faces(frame, scale), None)
        if face is not None and embedded < _EMBEDDINGS:
            peer.is_known(frame, face)
        embedded = 0 if face is None else embedded + 1


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
