"""Facelatch's CPU time beside two OpenCV pipelines.

python -m benchmarks.speed DATA PEER_PYTHON [door training]
"""

import argparse
import tempfile
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from benchmarks import door_speed, training_speed
from benchmarks.rig import Rig
from edge_runtime.host.memory import keep_heap_small


def main() -> None:
    reports = {"door": door_speed.report, "training": training_speed.report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python", type=Path, help="a Python that has OpenCV 5")
    parser.add_argument("only", nargs="*", default=list(reports))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    keep_heap_small()
    with tempfile.TemporaryDirectory() as work, threadpool_limits(1):
        rig = Rig(arguments.data, Path(work), arguments.peer_python)
        rig.prepare_peers(residents=60)
        print("| What | Facelatch | Against | Ratio | Target |\n" + "|---" * 5 + "|")
        for name in arguments.only:
            reports[name](rig)


if __name__ == "__main__":
    main()
