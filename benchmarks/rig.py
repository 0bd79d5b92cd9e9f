"""What the speed benchmarks share: the peers' files, and timing a whole process."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from benchmarks import peers
from export.pretrained.published import unpacked
from training.models import fetch

# An installed program starts from compiled modules.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    output: str


@dataclass(frozen=True)
class Rig:
    data: Path
    work: Path
    peer_python: Path

    def prepare_peers(self, residents: int) -> None:
        """OpenCV 5 refuses the published files, and is fastest on their plain float weights."""
        for job, name in (("detector", "yunet.onnx"), ("embedder", "sface.onnx")):
            onnx.save(unpacked(fetch(job, None)), self.work / name)
        np.save(self.work / "gallery.npy", np.zeros((residents, 128), np.float32))

    def peer(self, job: str) -> Cost:
        return timed(self.peer_python, peers.__file__, self.work, job)

    def peer_seconds(self, job: str) -> dict[str, float]:
        seconds: dict[str, float] = json.loads(self.peer(job).output)
        return seconds

    def ours(self, program: str, *arguments: str | Path) -> Cost:
        return timed(Path(sys.executable).with_name(program), *arguments)


def timed(*command: str | Path) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | _ENVIRONMENT
    ) as process:
        assert process.stdout
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, output)


def row(what: str, ours: float, theirs: float, whose: str, target: float, unit: str = "ms") -> None:
    """Print one comparison of times in seconds. It is met at `target` times less, or better."""
    scale, ratio = 1000 if unit == "ms" else 1, theirs / ours
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"| {what} | {ours * scale:.4g} {unit} | {whose}: {theirs * scale:.4g} {unit} "
        f"| {ratio:.2f}x | {target:g}x, {verdict} |",
        flush=True,
    )
