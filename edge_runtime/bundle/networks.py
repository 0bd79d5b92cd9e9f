"""ONNX Runtime sessions, each loaded once however many bundles hold its graph."""

import math
import os
from collections.abc import Mapping
from functools import cache
from typing import get_args
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from onnxruntime.datasets import get_example

from edge_runtime.arrays import Array, Arrays
from edge_runtime.bundle.archive import Bundle
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import Precision


class Network:
    """One graph, or its file. Call it with its inputs by name."""

    def __init__(self, graph: bytes | str, threads: int = 1, *, in_arena: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.log_severity_level = 4
        if in_arena:
            _make_arena()
            options.add_session_config_entry("session.use_env_allocators", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._session.disable_fallback()

    def __call__(
        self, how: onnxruntime.RunOptions | None = None, /, **inputs: Array
    ) -> list[Array]:
        outputs: list[Array] = self._session.run(None, inputs, how)
        return outputs

    def example_inputs(self) -> Arrays:
        """Made-up pixels, for a graph whose inputs have fixed shapes."""
        kinds = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}
        return {
            each.name: np.resize(np.arange(251), each.shape).astype(kinds[each.type])
            for each in self._session.get_inputs()
        }


@cache
def _make_arena() -> None:
    """One working memory for a door's networks, which run in turn.

    On the heap their aligned buffers would scatter over four times as much.
    """
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    # It grows by just what is asked for, so that each piece can be given back.
    growth = onnxruntime.OrtArenaCfg({"arena_extend_strategy": 1})
    onnxruntime.create_and_register_allocator(memory, growth)


def shrink_arena() -> None:
    """Give back what no network is using. Only a run can do that, and any graph's will do."""
    how = onnxruntime.RunOptions()
    how.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    smallest = Network(get_example("sigmoid.onnx"), in_arena=True)
    smallest(how, **smallest.example_inputs())


def load_network(contents: Contents, name: str, threads: int) -> Network:
    """A session keeps the bytes that it is given, but of a file only the name.

    The file is in memory, since a graph may hold templates. A desktop that has no such files can
    spare the second copy.
    """
    if not hasattr(os, "memfd_create"):
        return Network(contents.read(name), threads, in_arena=True)
    with os.fdopen(os.memfd_create("graph"), "wb") as file:
        file.write(contents.read(name))
        file.flush()
        return Network(f"/proc/self/fd/{file.fileno()}", threads, in_arena=True)


def forms(contents: Contents) -> dict[str, list[str]]:
    """Each job's graphs: `JOB.onnx` and any `JOB.FORM.onnx`. They differ only in speed and size."""
    jobs: dict[str, list[str]] = {}
    for name in contents.members:
        if name.endswith(".onnx"):
            jobs.setdefault(name.partition(".")[0], []).append(name)
    return jobs


class Networks:
    """Hands out a bundle's graphs. Keep one for the life of the process.

    Of a job's forms it takes the fastest by `timings`, in milliseconds by member name. `precision`
    rules out the other precision. Without one, a precision must fit `memory_mib`.
    """

    def __init__(
        self,
        threads: int = 1,
        precision: Precision | None = None,
        timings: Mapping[str, float] = {},
        memory_mib: float = math.inf,
    ) -> None:
        self.threads = threads
        self._precision = precision
        self._timings = timings
        self._memory_mib = memory_mib
        self._loaded: WeakValueDictionary[str, Network] = WeakValueDictionary()

    def get(self, contents: Contents, job: str) -> Network:
        name = self.form(contents, job)
        digest = contents.members[name].sha256
        network = self._loaded.get(digest)
        if network is None:
            network = self._loaded[digest] = load_network(contents, name, self.threads)
        return network

    def form(self, contents: Contents, job: str) -> str:
        """The name of the member to run."""
        usual = f"{job}.{self._precision or 'int8'}.onnx"
        usual = usual if usual in contents.members else f"{job}.onnx"
        unfit = tuple(
            f".{each}.onnx" for each in get_args(Precision) if not self._may(contents, each)
        )
        others = [name for name in forms(contents).get(job, []) if not name.endswith(unfit)]
        return min([usual, *others], key=lambda name: self._timings.get(name, math.inf))

    def _may(self, contents: Contents, precision: Precision) -> bool:
        if self._precision:
            return precision == self._precision
        needs = contents.manifest.memory_mib if isinstance(contents, Bundle) else {}
        return needs.get(precision, math.inf) <= self._memory_mib
