"""ONNX Runtime sessions, each loaded once however many bundles hold its graph."""

from weakref import WeakValueDictionary

import onnxruntime

from edge_runtime.arrays import Array
from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.manifest import Precision


class Network:
    """One graph. Call it with its inputs by name."""

    def __init__(self, graph: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        # The session keeps the file only to change provider, which would double its memory.
        self._session.disable_fallback()
        self._session._model_bytes = None

    def __call__(self, **inputs: Array) -> list[Array]:
        outputs: list[Array] = self._session.run(None, inputs)
        return outputs


class Networks:
    """Hands out a bundle's graphs. Keep one for the life of the process."""

    def __init__(self, threads: int = 1, precision: Precision = "int8") -> None:
        self.threads = threads
        self.precision = precision
        self._loaded: WeakValueDictionary[str, Network] = WeakValueDictionary()

    def get(self, contents: Contents, job: str) -> Network:
        """The graph `JOB.PRECISION.onnx`, or `JOB.onnx` where there is no choice."""
        name = f"{job}.{self.precision}.onnx"
        if name not in contents.members:
            name = f"{job}.onnx"
        digest = contents.members[name].sha256
        network = self._loaded.get(digest)
        if network is None:
            network = self._loaded[digest] = Network(contents.read(name), self.threads)
        return network
