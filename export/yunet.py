"""YuNet for any image size."""

import numpy as np
import onnx

from edge_runtime.networks import Network
from export.graphs import require_agreement


def export_yunet(published: bytes) -> bytes:
    model = onnx.load_from_string(published)
    sides = model.graph.input[0].type.tensor_type.shape.dim
    sides[2].dim_param, sides[3].dim_param = "height", "width"
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    model.doc_string = (
        "input: (1, 3, H, W) float32 BGR 0-255, sides multiples of 32. "
        "Outputs: cls, obj, bbox and kps for strides 8, 16 and 32, cells in row order."
    )
    exported: bytes = model.SerializeToString()
    probe = np.random.default_rng(0).uniform(0, 255, (1, 3, 640, 640)).astype(np.float32)
    outputs = Network(exported)(input=probe), Network(published)(input=probe)
    for ours, theirs in zip(*outputs, strict=True):
        require_agreement("detector", ours, theirs)
    return exported
