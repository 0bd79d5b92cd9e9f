"""Reading a state dict in PyTorch's old file format, without PyTorch."""

import io
import math
import pickle
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

from edge_runtime.arrays import Arrays


class _Tensor(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]


_ALLOWED_GLOBALS = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): lambda *fields: _Tensor(*fields[:3]),
    ("torch", "FloatStorage"): np.dtype("<f4"),
    ("torch", "LongStorage"): np.dtype("<i8"),
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, dtypes: dict[str, np.dtype[Any]]) -> None:
        super().__init__(file)
        self._dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a file of weights")
        return _ALLOWED_GLOBALS[module, name]

    def persistent_load(self, identity: Any) -> str:
        key: str = identity[2]
        self._dtypes[key] = identity[1]
        return key


def read_state_dict(data: bytes) -> Arrays:
    """Five pickles (three of header, the tensors, the storages' keys), then each storage."""
    file = io.BytesIO(data)
    dtypes: dict[str, np.dtype[Any]] = {}
    *_, tensors, keys = (_Unpickler(file, dtypes).load() for _ in range(5))
    storages = {}
    for key in keys:
        count = int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(count * dtypes[key].itemsize), dtypes[key])
    return {
        name: storages[key][offset : offset + math.prod(shape)].reshape(shape)
        for name, (key, offset, shape) in tensors.items()
    }
