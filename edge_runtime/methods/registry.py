"""The methods that a bundle can name."""

from collections.abc import Callable

from edge_runtime.bundle.contents import Contents
from edge_runtime.bundle.networks import Networks
from edge_runtime.methods.method import Method
from edge_runtime.methods.sface import SFace
from edge_runtime.methods.subspace import BUILTIN_METHODS, Subspace

_METHODS: dict[str, Callable[[Contents, Networks], Method]] = {
    "sface": SFace,
    **dict.fromkeys(BUILTIN_METHODS, Subspace),
}


def load_method(contents: Contents, networks: Networks) -> Method:
    name = contents.recipe.method
    if name not in _METHODS:
        raise ValueError(f"there is no method {name!r}")
    return _METHODS[name](contents, networks)
