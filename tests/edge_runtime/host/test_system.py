import subprocess
import sys

SCRIPT = """
import cv2, numpy as np
from edge_runtime.host import system
image = np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8)
blurred, before = cv2.blur(image, (5, 5)), system.memory_mib()
system.release_start_up_code()
assert system.memory_mib() < before - 5
assert (cv2.blur(image, (5, 5)) == blurred).all()
"""


def test_libraries_work_on_after_their_pages_are_released():
    assert subprocess.run([sys.executable, "-c", SCRIPT]).returncode == 0
