"""MiniFASNetV2, the liveness network, rebuilt in ONNX from its makers' weights."""

from collections.abc import Callable

import numpy as np

from edge_runtime.arrays import Array, Arrays
from edge_runtime.bundle.networks import Network
from export.graphs import GraphBuilder, require_agreement
from export.pretrained.layers import BatchNorm, Unit, float_unit
from export.pretrained.torch_file import read_state_dict

_STAGES = (("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2))
# Pruning left odd channel counts. Padded with zeros to this, they keep the fast memory layout.
_CHANNEL_BLOCK = 16
# What the makers' PyTorch code gives for two inputs.
_REFERENCE: tuple[tuple[Callable[[Array], Array], tuple[float, ...]], ...] = (
    (lambda ramp: np.full_like(ramp, 128), (-1.8929, 0.4073, 1.4856)),
    (lambda ramp: ramp % 251, (-4.3579, -2.3129, 6.6727)),
)


def export_minifasnet(published: bytes) -> bytes:
    weights = {k.removeprefix("module."): v for k, v in read_state_dict(published).items()}
    graph = GraphBuilder("liveness")

    def unit(x: str, name: str, stride: int = 1) -> str:
        return float_unit(graph, x, _unit(weights, name, stride))

    def block(x: str, name: str, stride: int = 1) -> str:
        return unit(unit(unit(x, f"{name}.conv"), f"{name}.conv_dw", stride), f"{name}.project")

    x = unit(unit(graph.input("crop", (1, 3, 80, 80)), "conv1", 2), "conv2_dw")
    for reduction, residuals, count in _STAGES:
        x = block(x, reduction, 2)
        for index in range(count):
            x = graph.node("Add", x, block(x, f"{residuals}.model.{index}"))
    x = graph.node("Flatten", unit(unit(x, "conv_6_sep"), "conv_6_dw"))
    norm, last = _norm(weights, "bn"), weights["prob.weight"]
    dense = last @ (weights["linear.weight"] * norm.scale[:, None])
    exported = graph.finish(
        {"logits": graph.node("Gemm", x, dense, last @ norm.shift, transB=1)},
        "crop: (1, 3, 80, 80) float32 BGR 0-255, 2.7 times the face box. logits: index 1 is live.",
    )
    network = Network(exported)
    ramp = np.arange(3 * 80 * 80, dtype=np.float32).reshape(1, 3, 80, 80)
    for make_input, logits in _REFERENCE:
        require_agreement(
            "liveness network", network(crop=make_input(ramp))[0][0], np.array(logits)
        )
    return exported


def _norm(weights: Arrays, name: str) -> BatchNorm:
    gamma, beta, mean, variance = (
        _padded(weights[f"{name}.{part}"])
        for part in ("weight", "bias", "running_mean", "running_var")
    )
    return BatchNorm(gamma, beta, mean, variance, epsilon=1e-5)


def _unit(weights: Arrays, name: str, stride: int) -> Unit:
    kernel, slope = _padded(weights[f"{name}.conv.weight"]), weights.get(f"{name}.prelu.weight")
    side = kernel.shape[-1]
    return Unit(
        _padded(kernel, axis=1) if side == 1 else kernel,
        _norm(weights, f"{name}.bn"),
        None if slope is None else _padded(slope),
        stride,
        padding=int(side == 3),
    )


def _padded(array: Array, axis: int = 0) -> Array:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % _CHANNEL_BLOCK)
    return np.pad(array, widths)
