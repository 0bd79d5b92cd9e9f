"""Options that the commands which play recordings share."""

import argparse
import math
from collections.abc import Callable
from typing import get_args

from edge_runtime.bundle.manifest import Precision
from edge_runtime.camera.recordings import DEFAULT_FPS
from edge_runtime.pipeline.recognizer import Options


def positive(kind: Callable[[str], float], below: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < below:
            limit = f" and below {below:g}" if below < math.inf else ""
            raise argparse.ArgumentTypeError(f"{text} is not a number above 0{limit}")
        return value

    return number


def add_scene_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--fps", type=positive(float), default=DEFAULT_FPS, help="of a folder of frames (15)")
    add("--no-liveness", action="store_true", help="let in photos and frozen pictures too")
    add("--door", help="apply the rules of this door, not of any door")
    add("--precision", choices=get_args(Precision), default="int8", help="of the embedder (int8)")
    add(
        "--min-face",
        type=positive(float, below=1),
        default=Options.min_face,
        help="least width of a face at the door, as a share of the frame's shorter side (0.125)",
    )


def pipeline_options(arguments: argparse.Namespace) -> Options:
    return Options(liveness=not arguments.no_liveness, min_face=arguments.min_face)
