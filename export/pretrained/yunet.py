"""YuNet for any image size."""

import numpy as np
import onnx
from onnx import numpy_helper

from edge_runtime.networks import Network
from edge_runtime.vision.warp import STANDARD_LANDMARKS
from edge_runtime.vision.yunet import YuNet
from export.drawn_face import drawn_face
from export.graphs import require_agreement
from export.pretrained.published import float_weights


def export_yunet(published: bytes) -> bytes:
    model = onnx.load_from_string(published)
    graph = model.graph
    weights, nodes = float_weights(model)
    # ONNX Runtime refuses the published file's blocks of one, so the weights go in unpacked.
    del graph.node[:], graph.initializer[:], graph.value_info[:], graph.input[1:]
    graph.node.extend(nodes)
    graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in weights.items())
    sides = graph.input[0].type.tensor_type.shape.dim
    sides[2].dim_param, sides[3].dim_param = "height", "width"
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    model.doc_string = (
        "input: (1, 3, H, W) float32 BGR 0-255, sides multiples of 32. "
        "Outputs: cls, obj, bbox and kps for strides 8, 16 and 32, cells in row order."
    )
    exported: bytes = model.SerializeToString()
    faces = YuNet(Network(exported)).detect(
        np.pad(drawn_face(), ((24, 24), (24, 24), (0, 0)), "edge")
    )
    found = faces[0].landmarks - 24 if faces else np.zeros(0)
    require_agreement("detector", found, STANDARD_LANDMARKS, tolerance=0.1)
    return exported
